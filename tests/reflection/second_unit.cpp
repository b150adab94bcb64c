// Reopens a namespace of tool_test.cpp in another translation unit.
#include <stepwell/tools/reflected_tools.hpp>

namespace annotated::library {

[[= stepwell::tool()]] int get_unit_number() { return 2; }

}  // namespace annotated::library

void add_second_unit_tools(stepwell::Tools& tools) { tools.add<^^annotated::library>(); }
