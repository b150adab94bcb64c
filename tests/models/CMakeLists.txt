stepwell_test(models stepwell::models test_server)
# The dialects are tested as the pure functions that they are.
target_include_directories(test_models PRIVATE ${PROJECT_SOURCE_DIR}/models)

# Needs an interpreter with the packages of requirements.txt.
add_test(NAME model_requests COMMAND sh -c [[
  test -n "$STEPWELL_TEST_PYTHON" || { echo 'skipped: STEPWELL_TEST_PYTHON is not set'; exit 77; }
  exec "$STEPWELL_TEST_PYTHON" "$0" "$1"
]] ${CMAKE_CURRENT_SOURCE_DIR}/validate_requests_with_sdks.py $<TARGET_FILE:test_models>)
set_tests_properties(model_requests PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
