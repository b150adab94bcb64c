stepwell_pytest(docs)
set_tests_properties(docs PROPERTIES LABELS toolchain)
