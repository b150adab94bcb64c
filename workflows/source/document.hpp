// The syntax tree of a YAML or JSON file, with the source range of every element.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <stepwell/base/json.hpp>

#include "source/diagnostics.hpp"

namespace stepwell::workflows {

/// The maximum number of keys and values in a document, after alias expansion.
inline constexpr std::size_t max_elements = 1'000'000;

struct Element;

struct Entry {
  const Element* key;  ///< a scalar
  const Element* value;

  const std::string& get_name() const;
  /// Whether the key starts with `x-`.
  bool is_extension() const { return get_name().starts_with("x-"); }
};

/// A scalar, list or map. An alias is the element that it names, and merge keys are already merged.
struct Element {
  enum class Form : std::uint8_t {
    plain,    ///< unquoted YAML: a string where one is expected, else typed by the core schema
    literal,  ///< a JSON number, boolean or null, or a scalar tagged as one
    string,
    block,  ///< a string after `|` or `>`
    list,
    map,
  };

  Form form = Form::plain;
  SourceRange range;
  std::string text;
  std::vector<const Element*> items;
  std::vector<Entry> entries;

  bool is_list() const { return form == Form::list; }
  bool is_map() const { return form == Form::map; }
  bool is_scalar() const { return !is_list() && !is_map(); }
  bool is_null() const;
  /// Returns `nullopt` for a number that JSON cannot represent.
  std::optional<Json> parse_scalar() const;
  const Element* find(std::string_view key) const;
  /// For a message: "a list", "a map", "nothing" or the scalar in quotes.
  std::string describe() const;
};

inline const std::string& Entry::get_name() const { return key->text; }

/// Maps offsets in a scalar's text to source ranges, through quotes, escapes, folding and indentation.
class ScalarSourceMap {
 public:
  explicit ScalarSourceMap(const Element& scalar);
  SourceRange get_range(std::size_t begin, std::size_t end) const;

 private:
  SourceRange content_range_;
  std::vector<std::uint32_t> offsets_;  ///< empty if the source has the text verbatim
};

/// Removes a byte order mark and converts UTF-16 to UTF-8.
std::shared_ptr<const Source> decode_source(std::string_view bytes, std::string name);

class Document {
 public:
  /// Reads JSON if the name ends in `.json`, and else YAML or JSON.
  Document(std::shared_ptr<const Source> source, DiagnosticCollector& diagnostics);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  /// Null if parsing failed, which has been reported.
  const Element* get_root() const { return root_; }

 private:
  std::shared_ptr<const Source> source_;
  std::deque<Element> elements_;
  const Element* root_ = nullptr;
};

/// Parses `source` into `elements`. Returns the root, or null after an error.
const Element* parse_yaml(const Source& source, std::deque<Element>& elements, DiagnosticCollector& diagnostics);

/// How to keep YAML from reading an expression as its own syntax.
inline constexpr const char* quoting_hint = "put the whole value in double quotes, or on its own line after `>-`";

}  // namespace stepwell::workflows
