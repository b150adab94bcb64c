find_package(SQLite3 REQUIRED)
stepwell_test(storage stepwell::engine stepwell::models stepwell::storage test_postgres SQLite3::SQLite3)
add_dependencies(test_storage stepwell)

# It stops the server, so it has a cluster of its own.
add_test(NAME storage_restart COMMAND ${PROJECT_SOURCE_DIR}/scripts/with-postgres $<TARGET_FILE:test_storage> [restart])
set_tests_properties(storage_restart PROPERTIES SKIP_REGULAR_EXPRESSION "PostgreSQL is not installed" TIMEOUT 900)
