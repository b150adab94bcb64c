# The examples that have C++ tools. The others run on the plain stepwell program.

# The program NAME, from NAME/main.cpp. Further arguments are its dependencies.
function(stepwell_example name)
  add_executable(${name} ${name}/main.cpp)
  stepwell_defaults(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

add_subdirectory(ledger)
if(STEPWELL_HAS_REFLECTION)
  stepwell_example(support stepwell::reflection)
  stepwell_example(sales stepwell::reflection SQLite3::SQLite3)
else()
  message(STATUS "The support and sales examples need C++26 reflection, which this compiler lacks.")
endif()
