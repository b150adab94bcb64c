stepwell_pytest(cli)

# For `Project.make_preload_env`. A preloaded library comes before a sanitizer's runtime, so it is not instrumented.
foreach(library checkpoint_delay clock_step)
  add_library(${library} MODULE ${library}.cpp)
  stepwell_defaults(${library})
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_compile_options(${library} PRIVATE -fno-sanitize=all)
  target_link_options(${library} PRIVATE -fno-sanitize=all)
endforeach()
target_link_libraries(checkpoint_delay PRIVATE SQLite3::SQLite3 ${CMAKE_DL_LIBS})
