# Each source here is a program, bench_NAME. README.md says how to run them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(bench_${name} ${source})
  stepwell_defaults(bench_${name})
  set_target_properties(bench_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  if(name STREQUAL mock)
    target_link_libraries(bench_mock PRIVATE Boost::headers OpenSSL::SSL)
  elseif(name STREQUAL floor)
    target_link_libraries(bench_floor PRIVATE Boost::headers SQLite3::SQLite3 Threads::Threads)
    target_include_directories(bench_floor SYSTEM PRIVATE ${RapidJSON_INCLUDE_DIRS} ${RAPIDJSON_INCLUDE_DIRS})
    # rapidjson/document.h has an ill-formed template member that nothing instantiates.
    target_compile_options(bench_floor PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-template-body>
      "$<$<CXX_COMPILER_ID:Clang>:-fdelayed-template-parsing;-Wno-delayed-template-parsing-in-cxx20>")
  else()
    target_link_libraries(bench_${name} PRIVATE stepwell::stepwell)
  endif()
endforeach()
