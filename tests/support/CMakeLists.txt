add_library(test_server STATIC http_test_server.cpp)
stepwell_defaults(test_server)
target_compile_options(test_server PRIVATE -O0)
target_link_libraries(test_server PRIVATE OpenSSL::SSL OpenSSL::Crypto Threads::Threads)

# For postgres_schema.hpp.
find_package(PostgreSQL REQUIRED)
add_library(test_postgres INTERFACE)
target_include_directories(test_postgres SYSTEM INTERFACE ${PostgreSQL_INCLUDE_DIRS})
target_link_libraries(test_postgres INTERFACE ${PostgreSQL_LIBRARIES})

add_library(test_main STATIC main.cpp)
stepwell_defaults(test_main)
target_compile_options(test_main PRIVATE -O0)
target_link_libraries(test_main PUBLIC Catch2::Catch2)
