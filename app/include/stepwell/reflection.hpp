// <stepwell/stepwell.hpp> with C++26 reflection: plain structs, enums and annotated functions, with no macro.
// Link to stepwell::reflection, which needs GCC 16. base/annotations.hpp lists the annotations.
#pragma once

#include <expected>

#include <stepwell/stepwell.hpp>

#ifdef __cpp_impl_reflection
#include <stepwell/tools/reflected_tools.hpp>
#else
#error "Stepwell's reflection needs GCC 16 with -std=c++26 -freflection: link to stepwell::reflection."
#endif
