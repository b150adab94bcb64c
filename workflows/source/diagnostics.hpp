// Creates and collects load errors, and their hints.
#pragma once

#include <cstdint>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <stepwell/workflows/compile.hpp>

#include "source/source_range.hpp"

namespace stepwell::workflows {

Diagnostic make_diagnostic(SourceRange range, std::string message, std::string hint = {});

/// The message of `error`, prefixed with its path if it has one.
std::string format_validation_error(const Fault& error);

/// A hint for an unknown `name`: the closest of `choices`, or else a list of them.
std::string suggest_choice(std::string_view name, std::span<const std::string> choices);

/// Splits `choices` at each `|`.
std::vector<std::string> split_choices(std::string_view choices);

/// The keys of a map, as choices.
template <class Map>
std::vector<std::string> list_keys(const Map& map) {
  return {std::from_range, std::views::keys(map)};
}

/// Collects the errors of one compilation. A duplicate, as through a YAML alias, is dropped.
class DiagnosticCollector {
 public:
  static constexpr std::size_t max_diagnostics = 100;

  explicit DiagnosticCollector(std::string code) : code_(std::move(code)) {}

  /// Throws `LoadError` after `max_diagnostics` errors.
  void report_error(SourceRange range, std::string message, std::string hint = {});
  /// Throws `LoadError` with this error and all earlier ones.
  [[noreturn]] void throw_fatal_error(SourceRange range, std::string message, std::string hint = {});
  /// Suppresses follow-on errors that start at `range`.
  void suppress_at(SourceRange range) { suppressed_.emplace(range.source, range.begin); }

  /// Includes dropped errors, so that a caller can detect whether an operation reported any.
  std::size_t get_error_count() const { return error_count_; }
  void throw_if_any();
  /// All errors, sorted by file, line and column.
  LoadError make_load_error();

  std::string version;
  bool is_muted = false;  ///< errors are counted but not recorded

 private:
  std::string code_;
  std::vector<Diagnostic> diagnostics_;
  std::set<std::pair<const Source*, std::uint32_t>> suppressed_;
  std::set<std::tuple<std::string, std::uint32_t, std::string>> reported_;
  std::size_t error_count_ = 0;
};

}  // namespace stepwell::workflows
