// The keys of the file format. The compiler and the editor schema both read these tables.
#pragma once

#include <span>
#include <string_view>

namespace stepwell::workflows {

struct Key {
  std::string_view name;
  /// The name of a table or of a definition in the editor schema, prefixed with `[]` for a list or `{}` for a map; or
  /// the choices of an enum, separated by `|`.
  std::string_view value_type;
  std::string_view description;
};
using KeyTable = std::span<const Key>;

/// The keys of one kind of map, such as `workflow`, `step` or `limits`.
KeyTable get_key_table(std::string_view table);

}  // namespace stepwell::workflows
