find_package(Catch2 REQUIRED)

# One Catch2 program, test_NAME, from every source in the calling directory.
function(stepwell_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  stepwell_defaults(test_${name})
  # Tests run quickly as they are; optimising them would only slow the build.
  target_compile_options(test_${name} PRIVATE -O0)
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(test_${name} PRIVATE STEPWELL_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                             STEPWELL_BIN="${PROJECT_BINARY_DIR}/bin")
  target_link_libraries(test_${name} PRIVATE test_main ${ARGN})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

# The pytest files of the calling directory, for tests of a running program. Any further arguments come before pytest's
# command, to wrap it.
function(stepwell_pytest name)
  add_test(NAME ${name} COMMAND ${ARGN} sh -c [[
    test -n "$STEPWELL_TEST_PYTHON" || { echo 'skipped: STEPWELL_TEST_PYTHON is not set'; exit 77; }
    exec "$STEPWELL_TEST_PYTHON" -B -m pytest -p no:cacheprovider -q -rs "$0"
  ]] ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "STEPWELL_BIN=${PROJECT_BINARY_DIR}/bin;STEPWELL_SOURCE_DIR=${PROJECT_SOURCE_DIR}")
endfunction()

# Adds every subdirectory that has a CMakeLists.txt, so that a new or renamed one cannot be left out.
function(stepwell_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH directory)
    add_subdirectory(${directory})
  endforeach()
endfunction()

stepwell_add_subdirectories()
