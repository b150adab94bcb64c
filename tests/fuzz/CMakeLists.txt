add_library(fuzz_targets STATIC targets/parsers.cpp targets/protocols.cpp ../workflows/compiler_fixture.cpp)
stepwell_defaults(fuzz_targets)
target_include_directories(fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/models
                           ${PROJECT_SOURCE_DIR}/app ${PROJECT_SOURCE_DIR}/tools)
target_compile_definitions(fuzz_targets PRIVATE STEPWELL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(fuzz_targets PUBLIC stepwell::stepwell PRIVATE stepwell::models)
if(NOT STEPWELL_FUZZ)
  target_compile_options(fuzz_targets PRIVATE -O0)
endif()

stepwell_test(fuzz fuzz_targets)

# For scripts/fuzz.
if(STEPWELL_FUZZ)
  target_compile_options(stepwell_base PRIVATE -fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/libfuzzer/ignored.txt)
  add_executable(fuzzer libfuzzer/entry.cpp)
  stepwell_defaults(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
