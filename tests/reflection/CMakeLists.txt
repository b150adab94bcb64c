# The sources in this directory use C++26 reflection. cxx23/ has the tests that any compiler can build.
add_subdirectory(cxx23)
if(STEPWELL_HAS_REFLECTION)
  stepwell_test(reflection stepwell::reflection)
  add_subdirectory(diagnostics)
else()
  add_test(NAME reflection COMMAND sh -c "echo 'skipped: this compiler has no C++26 reflection'; exit 77")
  set_tests_properties(reflection PROPERTIES SKIP_RETURN_CODE 77)
endif()
