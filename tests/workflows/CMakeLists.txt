stepwell_test(workflows stepwell::workflows)
