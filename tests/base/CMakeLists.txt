stepwell_test(base stepwell::base)
add_subdirectory(http)
add_subdirectory(schema)
