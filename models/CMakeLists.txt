stepwell_library(models INTERNAL providers secrets)
target_link_libraries(stepwell_models PUBLIC stepwell::base)
