stepwell_test(embedding stepwell::stepwell SQLite3::SQLite3)
