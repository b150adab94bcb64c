// Reads JSON text.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include <boost/container/small_vector.hpp>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <stepwell/base/json.hpp>
#include <stepwell/base/json_limits.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell {

/// Builds a value from RapidJSON's events. It parses a copy of the text in place, so that strings need no buffer.
class JsonReader : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonReader> {
 public:
  JsonReader(std::string_view text, int depth_limit, std::vector<Json::Span>* spans)
      : text_(text), copy_(text), stream_(copy_.data()), depth_limit_(depth_limit), spans_(spans) {}

  /// Returns nothing on failure; see `get_error`.
  std::optional<Json> read() {
    if (const std::size_t valid = get_valid_utf8_length(text_); valid != text_.size())
      return set_error("the text is not UTF-8", valid);
    // RapidJSON's own conversion of numbers is inexact in one mode and unsafe in the other.
    constexpr unsigned flags = rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag;
    rapidjson::Reader reader;
    const auto parsed = reader.Parse<flags>(stream_, *this);
    if (!error_message_.empty()) return set_error(error_message_, parsed.Offset());
    if (parsed.IsError()) return set_error(format_parse_error(parsed.Code()), parsed.Offset());
    if (stream_.Tell() != text_.size()) return set_error("there is a NUL byte after the value", stream_.Tell());
    return std::move(items_.back());
  }

  JsonError get_error() const { return {error_message_, offset_}; }

  bool Null() { return add_scalar(nullptr); }
  bool Bool(bool value) { return add_scalar(value); }

  bool RawNumber(const char* first, rapidjson::SizeType size, bool /*copy*/) {
    const char* last = first + size;
    if (std::none_of(first, last, [](char c) { return c == '.' || c == 'e' || c == 'E'; })) {
      if (std::int64_t value = 0; std::from_chars(first, last, value).ec == std::errc()) return add_scalar(value);
      if (std::uint64_t value = 0; std::from_chars(first, last, value).ec == std::errc()) return add_scalar(value);
      return reject_value("an integer does not fit in 64 bits");
    }
    if (double value = 0; std::from_chars(first, last, value).ec == std::errc()) return add_scalar(value);
    if (long double wide = 0; std::from_chars(first, last, wide).ec == std::errc() && std::abs(wide) < 1) {
      return add_scalar(static_cast<double>(wide));
    }
    return reject_value("a number is out of range");
  }

  bool String(const char* first, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view text(first, size);
    return check_surrogates(text) && add_scalar(Json::from_valid_text(text));
  }

  bool Key(const char* first, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view text(first, size);
    record_span();
    members_.push_back({std::string(text)});
    return check_surrogates(text);
  }

  bool StartObject() { return open_container(true); }
  bool StartArray() { return open_container(false); }

  bool EndObject(rapidjson::SizeType size) {
    try {
      Json object = Json::move_into_object({members_.data() + members_.size() - size, size});
      members_.erase(members_.end() - size, members_.end());
      return close_container(std::move(object));
    } catch (const Error& duplicate) {
      return reject_value(duplicate.what());
    }
  }

  bool EndArray(rapidjson::SizeType size) {
    Json array = Json::move_into_array({items_.data() + items_.size() - size, size});
    items_.erase(items_.end() - size, items_.end());
    return close_container(std::move(array));
  }

 private:
  struct OpenContainer {
    bool object;
    std::size_t span;
  };

  static std::string format_parse_error(rapidjson::ParseErrorCode code) {
    std::string message = rapidjson::GetParseError_En(code);
    message.front() = static_cast<char>(std::tolower(message.front()));
    message.pop_back();
    return message;
  }

  std::nullopt_t set_error(std::string error_message, std::size_t offset) {
    error_message_ = std::move(error_message);
    offset_ = offset;
    return std::nullopt;
  }

  bool reject_value(std::string error_message) {
    error_message_ = std::move(error_message);
    return false;
  }

  /// RapidJSON lets the escape of a lone low surrogate through, as three bytes that start with 0xED.
  bool check_surrogates(std::string_view text) {
    return !has_escapes_ || !text.contains('\xED') || is_utf8(text) ||
           reject_value("a string holds half a surrogate pair");
  }

  /// Records the span of the next token. RapidJSON's offset is stale during an event, so `cursor_` tracks it.
  void record_span() {
    if (spans_ != nullptr) add_span();
  }

  void add_span() {
    const std::size_t begin = text_.find_first_not_of(" \t\r\n,:", cursor_);
    cursor_ = begin + 1;
    if (text_[begin] == '"') {
      while (text_[cursor_] != '"') cursor_ += text_[cursor_] == '\\' ? 2 : 1;
      ++cursor_;
    } else if (text_[begin] != '{' && text_[begin] != '[') {
      cursor_ = std::min(text_.find_first_of(" \t\r\n,]}", begin), text_.size());
    }
    spans_->push_back({begin, cursor_});
  }

  bool open_container(bool object) {
    if (std::cmp_greater_equal(open_containers_.size(), depth_limit_)) {
      return reject_value("it is nested more than " + std::to_string(depth_limit_) + " levels deep");
    }
    open_containers_.push_back({object, spans_ != nullptr ? spans_->size() : 0});
    record_span();
    return true;
  }

  bool close_container(Json container) {
    if (spans_ != nullptr)
      (*spans_)[open_containers_.back().span].end = cursor_ = text_.find_first_of("]}", cursor_) + 1;
    open_containers_.pop_back();
    return add_value(std::move(container));
  }

  bool add_scalar(Json value) {
    record_span();
    return add_value(std::move(value));
  }

  bool add_value(Json&& value) {
    if (!open_containers_.empty() && open_containers_.back().object) {
      members_.back().value = std::move(value);
    } else {
      items_.push_back(std::move(value));
    }
    return true;
  }

  std::string_view text_;
  bool has_escapes_ = text_.contains("\\u");
  std::string copy_;
  rapidjson::InsituStringStream stream_;
  int depth_limit_;
  std::vector<Json::Span>* spans_;
  std::size_t cursor_ = 0;
  boost::container::small_vector<OpenContainer, 16> open_containers_;
  boost::container::small_vector<Json, 32> items_;
  boost::container::small_vector<Json::Member, 32> members_;
  std::string error_message_;
  std::size_t offset_ = 0;
};

namespace {

Json read_or_throw(std::string_view text, int depth_limit, std::vector<Json::Span>* spans) {
  if (depth_limit <= Json::max_depth && exceeds_json_value_limit(text))
    throw JsonError(format_json_value_limit_error("it"), 0);
  JsonReader reader(text, depth_limit, spans);
  auto value = reader.read();
  if (!value) throw reader.get_error();
  return std::move(*value);
}

}  // namespace

bool exceeds_json_value_limit(std::string_view text) noexcept {
  // Each value but the first takes at least two bytes.
  if (text.size() <= 2 * max_json_value_count) return false;
  // A value is the root, follows a comma, or is the first in its container.
  std::size_t value_count = 1;
  bool follows_opening = false;
  for (std::size_t offset = 0; offset < text.size() && value_count <= max_json_value_count; ++offset) {
    const char c = text[offset];
    if (c == ' ' || c == '\n' || c == '\t' || c == '\r') continue;
    if (c == ',' || (follows_opening && c != ']' && c != '}')) ++value_count;
    follows_opening = c == '[' || c == '{';
    if (c != '"') continue;
    for (++offset; offset < text.size() && text[offset] != '"';) offset += text[offset] == '\\' ? 2 : 1;
  }
  return value_count > max_json_value_count;
}

std::string format_json_value_limit_error(std::string_view subject) {
  return std::string(subject) + " has more than " + std::to_string(max_json_value_count) +
         " JSON values, which is the limit";
}

Json Json::parse(std::string_view text, int depth_limit) { return read_or_throw(text, depth_limit, nullptr); }

Json Json::parse(std::string_view text, std::vector<Span>& spans) { return read_or_throw(text, max_depth, &spans); }

std::optional<Json> Json::try_parse(std::string_view text) {
  if (exceeds_json_value_limit(text)) return std::nullopt;
  return JsonReader(text, max_depth, nullptr).read();
}

}  // namespace stepwell
