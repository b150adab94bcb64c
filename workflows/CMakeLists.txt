stepwell_library(workflows INTERNAL condition)
target_link_libraries(stepwell_workflows
  PUBLIC stepwell::base
  PRIVATE PkgConfig::stepwell_re2 PkgConfig::stepwell_yaml PkgConfig::stepwell_utf8proc)
