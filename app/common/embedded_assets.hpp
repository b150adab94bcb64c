#pragma once

#include <span>
#include <string_view>

namespace stepwell::app {

struct Asset {
  std::string_view name;  ///< relative to assets/
  std::string_view text;
};

/// Returns the files under assets/, which the build embeds in the library.
std::span<const Asset> get_assets();

}  // namespace stepwell::app
