add_executable(ledger main.cpp)
stepwell_defaults(ledger)
set_target_properties(ledger PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(ledger PRIVATE stepwell::stepwell SQLite3::SQLite3)
