// One fuzz target for each of Stepwell's parsers. A target accepts any bytes, and throws if an invariant is violated.
#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace stepwell::fuzz {

using Targets = std::map<std::string, std::function<void(std::string_view)>>;

Targets make_parser_targets();
Targets make_protocol_targets();

inline Targets make_all_targets() {
  Targets targets = make_parser_targets();
  targets.merge(make_protocol_targets());
  return targets;
}

inline void check_invariant(bool condition, const char* description) {
  if (!condition) throw std::logic_error(description);
}

}  // namespace stepwell::fuzz
