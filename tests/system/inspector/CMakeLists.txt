add_test(NAME inspector WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND sh -c [[
  command -v chromium >/dev/null || { echo 'skipped: chromium is not on PATH'; exit 77; }
  command -v npm >/dev/null || { echo 'skipped: npm is not on PATH'; exit 77; }
  test -d node_modules || { echo 'skipped: run npm install in tests/system/inspector'; exit 77; }
  exec npm test --silent
]])
set_tests_properties(inspector PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
  ENVIRONMENT "STEPWELL_BIN=${PROJECT_BINARY_DIR}/bin")
