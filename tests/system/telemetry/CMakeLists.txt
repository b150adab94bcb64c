add_executable(traced_program traced_program.cpp)
stepwell_defaults(traced_program)
target_compile_options(traced_program PRIVATE -O0)
set_target_properties(traced_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(traced_program PRIVATE stepwell::stepwell)

stepwell_pytest(telemetry)
