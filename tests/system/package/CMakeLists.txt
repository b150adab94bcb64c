stepwell_pytest(package)
set_tests_properties(package PROPERTIES LABELS toolchain)
