stepwell_test(http stepwell::base test_server)
