stepwell_library(tools INTERNAL command functions mcp request)
target_link_libraries(stepwell_tools PUBLIC stepwell::base PRIVATE Boost::url OpenSSL::Crypto PkgConfig::stepwell_seccomp)
target_compile_definitions(stepwell_tools PRIVATE STEPWELL_VERSION="${PROJECT_VERSION}")
