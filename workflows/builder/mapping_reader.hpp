// Reads the parts of the format that take no expression: maps with known keys, names, numbers and durations.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <stepwell/base/time.hpp>

#include "builder/workflow_format.hpp"
#include "source/document.hpp"

namespace stepwell::workflows {

/// The source text of `element`. Reports a null or a collection, and returns `nullopt`.
std::optional<std::string> read_scalar_text(const Element& element, DiagnosticCollector& diagnostics);
/// Whether `name` is valid for a step, tool, agent, server, provider or type. Reports it if not.
bool check_name(const Element& name, DiagnosticCollector& diagnostics);
std::optional<std::int64_t> read_scalar_integer(const Element& element, std::int64_t minimum, std::int64_t maximum,
                                                DiagnosticCollector& diagnostics);
std::optional<Duration> read_scalar_duration(const Element& element, DiagnosticCollector& diagnostics);

/// Reads a map with known keys. A value of the wrong kind is reported, and then treated as absent.
class MappingReader {
 public:
  /// Reports keys that are not in `table`, and reads a misspelled key as the closest known one. A missing key is
  /// reported at `owner_range`. A null `map` has no keys.
  MappingReader(const Element* map, SourceRange owner_range, std::string_view table, DiagnosticCollector& diagnostics);

  /// Reports and removes the keys that are not in `table`.
  void restrict_to(std::string_view table, std::string_view reason);
  /// If false, a key that seems to be missing may be present under a wrong name.
  bool has_only_known_keys() const { return has_only_known_keys_; }

  const Element* operator[](std::string_view key) const;
  /// The range of `key`, or `owner_range` if it is absent.
  SourceRange get_key_range(std::string_view key) const;
  SourceRange get_owner_range() const { return owner_range_; }
  /// Reports the key if it is missing.
  const Element* require_key(std::string_view key, std::string hint = {}) const;

  MappingReader read_nested(std::string_view key) const;
  /// A single value is read as a list of one.
  std::vector<const Element*> read_items(std::string_view key) const;
  std::vector<std::string> read_texts(std::string_view key) const;
  /// Includes the `x-` keys.
  std::span<const Entry> read_entries(std::string_view key) const;
  /// Excludes the `x-` keys.
  std::vector<Entry> read_named_entries(std::string_view key) const;

  std::optional<std::string> read_text(std::string_view key) const;
  /// One of the choices in the key's `Key::value_type`.
  std::optional<std::string> read_enum(std::string_view key) const;
  std::optional<bool> read_boolean(std::string_view key) const;
  std::optional<std::int64_t> read_integer(std::string_view key, std::int64_t minimum = 1,
                                           std::int64_t maximum = INT64_MAX) const;
  std::optional<double> read_number(std::string_view key) const;
  /// Rejects zero.
  std::optional<Duration> read_duration(std::string_view key) const;
  /// A positive number of bytes, written as a number or with one of the units KB, MB, GB, KiB, MiB and GiB.
  std::optional<std::int64_t> read_byte_size(std::string_view key) const;

 private:
  struct KnownEntry {
    const Key* key;
    Entry entry;
  };

  const KnownEntry* find(std::string_view key) const;
  void report_unknown_key(const Entry& entry, KeyTable table);

  SourceRange owner_range_;
  DiagnosticCollector* diagnostics_;
  std::vector<KnownEntry> known_entries_;
  bool has_only_known_keys_ = true;
};

}  // namespace stepwell::workflows
