// Builds a document from libyaml's events. The only file that uses libyaml.
#include <algorithm>
#include <format>
#include <unordered_map>

#include <re2/re2.h>
#include <yaml.h>

#include <stepwell/base/text.hpp>

#include "source/document.hpp"

namespace stepwell::workflows {
namespace {

/// The maximum size of the text that a document's aliases expand to.
constexpr std::size_t max_alias_bytes = std::size_t{16} << 20;

using Form = Element::Form;

/// Thrown to stop parsing, after the error has been reported.
struct ParseAborted {};

std::string_view to_string_view(const yaml_char_t* text) {
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

/// The likely fix for a libyaml syntax error at `range`.
std::string make_syntax_hint(const SourceRange& range) {
  static const RE2 no_break_space(R"((?m)(^ *-?|:)\x{A0})");
  static const RE2 tab(R"(^ *\t)");
  static const RE2 list_type(R"([\[{].*\w\??\[\])");
  static const RE2 expression(R"(\$\{\{|\b(if|until|that|approve|for_each): )");
  static const RE2 second_colon(R"(^[^\[{]*: .*:( |$))");
  const re2::StringPiece text(range.get_line().data(), range.get_line().size());
  const re2::StringPiece preceding_text(range.source->text.data(), range.get_line_start() + text.size());
  if (RE2::PartialMatch(preceding_text, no_break_space))
    return "this line or one above has a no-break space; use plain ones";
  if (RE2::PartialMatch(text, tab)) return "indent with spaces, not tabs";
  if (RE2::PartialMatch(text, list_type)) return "inside { } or [ ], quote a list type: \"string[]\"";
  if (RE2::PartialMatch(text, expression)) return std::string("YAML cannot parse the expression: ") + quoting_hint;
  if (RE2::PartialMatch(text, second_colon)) return std::string("YAML reads `: ` as the end of a key: ") + quoting_hint;
  return "check the indentation, and that each quote and bracket is closed";
}

class YamlParser {
 public:
  YamlParser(const Source& source, std::deque<Element>& elements, DiagnosticCollector& diagnostics)
      : source_(source), elements_(elements), diagnostics_(diagnostics) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(source.text.data()),
                                 source.text.size());
  }
  YamlParser(const YamlParser&) = delete;
  YamlParser& operator=(const YamlParser&) = delete;
  ~YamlParser() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  const Element* parse_document() {
    const Element* root = nullptr;
    while (read_event() != YAML_STREAM_END_EVENT) {
      if (event_.type != YAML_DOCUMENT_START_EVENT) continue;
      const SourceRange start = get_event_range();
      read_event();
      const Element* element = read_element(0);
      if (element->is_null() && element->text.empty()) continue;
      if (root != nullptr) abort_parse(start, "the file has more than one document", "give each its own file");
      root = element;
    }
    if (root == nullptr) abort_parse({&source_}, "the file is empty");
    return root;
  }

 private:
  /// The size of a document or a subtree, after alias expansion.
  struct ExpandedSize {
    std::size_t elements = 0;
    std::size_t bytes = 0;
    int depth = 0;
  };
  struct Anchor {
    const Element* element;
    ExpandedSize size;
  };

  [[noreturn]] void abort_parse(SourceRange range, std::string message, std::string hint = {}) {
    diagnostics_.report_error(range, std::move(message), std::move(hint));
    throw ParseAborted();
  }

  /// libyaml counts characters. Successive marks are close together, so a cursor converts them to byte offsets.
  std::uint32_t to_byte_offset(const yaml_mark_t& mark) {
    const std::string& text = source_.text;
    const auto inside_character = [&] { return (static_cast<unsigned char>(text[byte_offset_]) & 0xC0) == 0x80; };
    for (; character_index_ < mark.index && byte_offset_ < text.size(); ++character_index_) {
      for (++byte_offset_; inside_character();) ++byte_offset_;
    }
    for (; character_index_ > mark.index; --character_index_) {
      for (--byte_offset_; inside_character();) --byte_offset_;
    }
    return byte_offset_;
  }

  SourceRange get_event_range() {
    return {&source_, to_byte_offset(event_.start_mark), to_byte_offset(event_.end_mark)};
  }
  SourceRange make_empty_range(const yaml_mark_t& mark) {
    return {&source_, to_byte_offset(mark), to_byte_offset(mark)};
  }

  yaml_event_type_t read_event() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) throw_syntax_error();
    return event_.type;
  }

  [[noreturn]] void throw_syntax_error() {
    if (parser_.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
    std::string message = std::format("this is not YAML: {}", parser_.problem);
    if (parser_.error == YAML_READER_ERROR) {
      const auto offset = static_cast<std::uint32_t>(std::min(parser_.problem_offset, source_.text.size()));
      abort_parse({&source_, offset, offset}, message, "save the file as UTF-8 text");
    }
    SourceRange range = make_empty_range(parser_.problem_mark);
    if (parser_.context != nullptr) {
      const SourceRange start = make_empty_range(parser_.context_mark);
      // Report an unterminated construct, or a key without a colon, at its start.
      if (range.begin == source_.text.size() || std::string_view(parser_.context).ends_with("simple key"))
        range = start;
      message += std::format(" {}", parser_.context);
      if (start.get_line_start() != range.get_line_start())
        message += std::format(" from line {}", start.get_line_number());
    }
    abort_parse(range, message, make_syntax_hint(range));
  }

  void add_size(ExpandedSize increment) {
    size_.elements += increment.elements;
    size_.bytes += increment.bytes;
    size_.depth = std::max(size_.depth, increment.depth);
    if (size_.depth > Json::max_depth) {
      abort_parse(get_event_range(), std::format("the file is nested more than {} levels deep", Json::max_depth));
    }
    if (size_.elements > max_elements) {
      abort_parse(get_event_range(),
                  std::format("the file has more than {} keys and values, with its aliases expanded", max_elements));
    }
    if (size_.bytes > source_.text.size() + max_alias_bytes) {
      abort_parse(get_event_range(), std::format("aliases repeat more than {} MiB of text", max_alias_bytes >> 20));
    }
  }

  const Element* read_alias(int depth) {
    const std::string name(to_string_view(event_.data.alias.anchor));
    const auto found = anchors_.find(name);
    if (found == anchors_.end()) {
      abort_parse(get_event_range(), "no anchor " + quote(name) + " is complete before this alias",
                  suggest_choice(name, list_keys(anchors_)));
    }
    const ExpandedSize& size = found->second.size;
    add_size({size.elements, size.bytes, depth + size.depth});
    return found->second.element;
  }

  const Element* read_element(int depth) {
    if (event_.type == YAML_ALIAS_EVENT) return read_alias(depth);
    Element& element = elements_.emplace_back();
    element.range = get_event_range();
    // Scalars, sequences and mappings all start with these two members.
    const std::string anchor(to_string_view(event_.data.scalar.anchor));
    const std::string tag(to_string_view(event_.data.scalar.tag));
    const ExpandedSize before = size_;
    size_.depth = depth;
    if (event_.type == YAML_SCALAR_EVENT) {
      read_scalar(element);
    } else {
      read_collection(element, depth + 1);
    }
    if (!tag.empty()) apply_tag(element, tag);
    if (!anchor.empty()) {
      anchors_[anchor] = {&element,
                          {size_.elements - before.elements, size_.bytes - before.bytes, size_.depth - depth}};
    }
    size_.depth = std::max(size_.depth, before.depth);
    return &element;
  }

  void read_scalar(Element& element) {
    const auto& scalar = event_.data.scalar;
    add_size({1, scalar.length});
    element.text.assign(reinterpret_cast<const char*>(scalar.value), scalar.length);
    const bool is_block = scalar.style == YAML_LITERAL_SCALAR_STYLE || scalar.style == YAML_FOLDED_SCALAR_STYLE;
    element.form = is_block ? Form::block : scalar.style == YAML_PLAIN_SCALAR_STYLE ? Form::plain : Form::string;
  }

  void read_collection(Element& element, int depth) {
    add_size({1, 0, depth});
    element.form = event_.type == YAML_SEQUENCE_START_EVENT ? Form::list : Form::map;
    while (read_event() != YAML_SEQUENCE_END_EVENT && event_.type != YAML_MAPPING_END_EVENT) {
      const Element* first = read_element(depth);
      if (element.is_list()) {
        element.items.push_back(first);
        continue;
      }
      if (!first->is_scalar()) {
        abort_parse(element.range, "a key must be text, not " + first->describe(), "an expression is written ${{ … }}");
      }
      read_event();
      element.entries.push_back({first, read_element(depth)});
    }
    element.range.end = std::max(element.range.begin, to_byte_offset(event_.end_mark));
    if (element.is_map()) resolve_keys(element);
  }

  static bool is_merge(const Entry& entry) { return entry.key->form == Form::plain && entry.get_name() == "<<"; }

  /// Reports and removes duplicate keys, and expands merge keys.
  void resolve_keys(Element& map) {
    std::unordered_map<std::string_view, const Element*> keys;
    const std::vector<Entry> source_entries = std::exchange(map.entries, {});
    for (const Entry& entry : source_entries) keys.emplace(entry.get_name(), entry.key);
    for (const Entry& entry : source_entries) {
      if (is_merge(entry)) {
        merge_entries(map, *entry.value, keys);
      } else if (const Element* first = std::exchange(keys[entry.get_name()], nullptr); first != nullptr) {
        map.entries.push_back(entry);
      } else {
        const SourceRange original = std::ranges::find(source_entries, entry.get_name(), &Entry::get_name)->key->range;
        diagnostics_.report_error(entry.key->range, "the key " + quote(entry.get_name()) + " appears twice",
                                  std::format("the first is on line {}", original.get_line_number()));
      }
    }
  }

  void merge_entries(Element& map, const Element& from, std::unordered_map<std::string_view, const Element*>& keys) {
    for (const Element* part : from.is_list() ? from.items : std::vector{&from}) {
      if (!part->is_map()) diagnostics_.report_error(part->range, "'<<' merges maps, not " + part->describe());
      for (const Entry& entry : part->entries) {
        if (keys.emplace(entry.get_name(), nullptr).second) map.entries.push_back(entry);
      }
    }
  }

  void apply_tag(Element& element, std::string_view tag) {
    constexpr std::string_view core = "tag:yaml.org,2002:";
    const std::string_view name = tag.starts_with(core) ? tag.substr(core.size()) : "";
    if (!element.is_scalar()) {
      if (name == (element.is_list() ? "seq" : "map")) return;
    } else if (name == "str") {
      if (element.form == Form::plain) element.form = Form::string;
      return;
    } else {
      element.form = Form::literal;
      const Json value = element.parse_scalar().value_or("");
      if ((name == "int" && value.is_integer()) || (name == "float" && value.is_number()) ||
          (name == "bool" && value.is_bool()) || (name == "null" && value.is_null())) {
        return;
      }
    }
    diagnostics_.report_error(element.range, "YAML reads a leading '!' as a tag, and this one means nothing here",
                              quoting_hint);
    diagnostics_.suppress_at(element.range);
    element = {.form = Form::literal, .range = element.range, .text = "null"};
  }

  const Source& source_;
  std::deque<Element>& elements_;
  DiagnosticCollector& diagnostics_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::size_t character_index_ = 0;
  std::uint32_t byte_offset_ = 0;
  ExpandedSize size_;
  std::unordered_map<std::string, Anchor> anchors_;
};

}  // namespace

const Element* parse_yaml(const Source& source, std::deque<Element>& elements, DiagnosticCollector& diagnostics) {
  try {
    return YamlParser(source, elements, diagnostics).parse_document();
  } catch (const ParseAborted&) {
    return nullptr;
  }
}

}  // namespace stepwell::workflows
