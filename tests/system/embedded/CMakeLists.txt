# For these tests, and for those of HTTP and MCP.
add_executable(embedded_program embedded_program.cpp)
stepwell_defaults(embedded_program)
target_compile_options(embedded_program PRIVATE -O0)
set_target_properties(embedded_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(embedded_program PRIVATE stepwell::stepwell)

stepwell_pytest(embedded)
