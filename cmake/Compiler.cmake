# Stops with one message if the compiler is too old. The installed package reads this file too.
if(NOT (CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 16) AND
   NOT (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
  message(FATAL_ERROR
    "Stepwell needs GCC 16 or Clang 22, or later, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} "
    "${CMAKE_CXX_COMPILER_VERSION}. Set CXX to a newer compiler and configure a new build directory.")
endif()

# Clang cannot compile <stepwell/reflection.hpp>, nor the examples and tests that include it.
string(COMPARE EQUAL "${CMAKE_CXX_COMPILER_ID}" GNU STEPWELL_HAS_REFLECTION)
