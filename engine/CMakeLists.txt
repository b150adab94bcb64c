stepwell_library(engine INTERNAL event_payloads path run_projection)
target_link_libraries(stepwell_engine
  PUBLIC stepwell::base stepwell::models stepwell::tools stepwell::workflows
  PRIVATE stepwell::storage spdlog::spdlog)
