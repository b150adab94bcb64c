# Only libpq's header is needed here: the library is loaded when a PostgreSQL store is opened.
find_package(PostgreSQL 14 REQUIRED)

stepwell_library(storage)
target_include_directories(stepwell_storage SYSTEM PRIVATE ${PostgreSQL_INCLUDE_DIRS})
target_link_libraries(stepwell_storage PUBLIC stepwell::base PRIVATE SQLite3::SQLite3 ${CMAKE_DL_LIBS})
