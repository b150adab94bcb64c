#pragma once

#include <cstdint>
#include <string>

namespace bench {

/// What the benchmark's tool returns: 1 KB of text.
inline std::string make_page(std::int64_t number) {
  std::string text = "Page " + std::to_string(number) + '.';
  while (text.size() < 1024) text += " The tide comes in twice a day, and a little later each time.";
  text.resize(1024);
  return text;
}

}  // namespace bench
