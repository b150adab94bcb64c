stepwell_test(simulation stepwell::engine stepwell::models stepwell::storage)
# Long campaigns use this program too.
target_compile_options(test_simulation PRIVATE $<$<CONFIG:Release>:-O1>)
