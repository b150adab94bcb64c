// The simulation's only source of randomness.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

#include <stepwell/base/time.hpp>

namespace stepwell::simulation {

/// Optional fault classes. A disabled feature draws no random number, so a seed that was recorded without it generates
/// the same workflow.
struct Features {
  bool faulty_decisions = true;  ///< repeated, late or stale decisions, and edits that a check rejects
  bool item_errors = true;
  bool service_faults = true;  ///< a 429 or a 5xx from a tool, and a 429 without Retry-After from a model
};

/// Uses no standard distribution, because their output differs between standard libraries. Ranges are inclusive.
class SeededRandom {
 public:
  explicit SeededRandom(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t draw_bits() { return engine_(); }
  int draw_int(int min, int max) { return min + static_cast<int>(draw_bits() % (max - min + 1)); }
  bool draw_bool(int percent_true) { return draw_int(1, 100) <= percent_true; }
  Duration draw_duration_ms(int min, int max) { return Duration(draw_int(min, max)); }
  template <class T>
  T draw_choice(std::initializer_list<T> choices) {
    return choices.begin()[draw_bits() % choices.size()];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace stepwell::simulation
