stepwell_test(engine stepwell::engine stepwell::models stepwell::storage test_server test_postgres SQLite3::SQLite3)
target_include_directories(test_engine PRIVATE ${PROJECT_SOURCE_DIR}/engine)
