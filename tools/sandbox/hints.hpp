#pragma once

#include <string>
#include <string_view>

namespace stepwell::tools {

/// Returns a line that names the `sandbox` key to change, if `stderr_text` shows an error that a sandbox typically
/// causes. It starts with a line break. Otherwise returns an empty string.
std::string find_sandbox_hint(std::string_view stderr_text);

}  // namespace stepwell::tools
