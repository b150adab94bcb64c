stepwell_test(tools stepwell::engine test_server)
