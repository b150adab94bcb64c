find_package(nlohmann_json REQUIRED)
stepwell_test(function_adapter stepwell::tools nlohmann_json::nlohmann_json)
# support/matchers.hpp defines its own _json literal.
target_compile_definitions(test_function_adapter PRIVATE JSON_USE_GLOBAL_UDLS=0)
