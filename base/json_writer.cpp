// Writes JSON text.
#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <format>

#include <rapidjson/prettywriter.h>
#include <rapidjson/writer.h>

#include <stepwell/base/json.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell {
namespace {

/// Lets RapidJSON write straight into a string.
struct StringSink {
  using Ch = char;
  void Put(char c) { out.push_back(c); }
  void Flush() {}
  std::string& out;
};

/// The length of the start of `text` that needs no escape.
std::size_t get_unescaped_length(std::string_view text) {
  using Block = unsigned char __attribute__((vector_size(16)));
  const auto needs_escape = [](auto bytes) { return (bytes < 0x20) | (bytes == '"') | (bytes == '\\'); };
  std::size_t size = 0;
  for (Block block; size + sizeof block <= text.size(); size += sizeof block) {
    std::memcpy(&block, text.data() + size, sizeof block);
    const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(needs_escape(block));
    if ((halves[0] | halves[1]) != 0) break;
  }
  while (size < text.size() && needs_escape(static_cast<unsigned char>(text[size])) == 0) ++size;
  return size;
}

/// RapidJSON would copy long text a byte at a time.
void append_quoted(std::string& out, std::string_view text) {
  constexpr std::string_view special = "\"\\\n\r\t\b\f";
  constexpr std::string_view escape_characters = "\"\\nrtbf";
  out += '"';
  for (std::size_t plain = 0; (plain = get_unescaped_length(text)) < text.size(); text.remove_prefix(plain + 1)) {
    out.append(text.data(), plain) += '\\';
    if (const auto known = std::ranges::find(special, text[plain]); known != special.end()) {
      out += escape_characters[known - special.begin()];
    } else {
      out += std::format("u{:04X}", static_cast<int>(text[plain]));
    }
  }
  out.append(text) += '"';
}

template <class Writer>
void write_string(Writer& writer, StringSink& sink, std::string_view text) {
  writer.RawValue("", 0, rapidjson::kStringType);
  append_quoted(sink.out, text);
}

template <class Writer>
void write_number(Writer& writer, const Json& number, bool canonical) {
  if (number.is_integer() || canonical) {
    if (const auto value = number.to_int()) return void(writer.Int64(*value));
    if (const auto value = number.to_uint()) return void(writer.Uint64(*value));
  }
  char digits[32];
  char* end = std::to_chars(digits, digits + sizeof digits - 2, number.as_number()).ptr;
  // A real stays a real when it is read back.
  if (std::none_of(digits, end, [](char c) { return c == '.' || c == 'e'; })) end = std::copy_n(".0", 2, end);
  writer.RawValue(digits, end - digits, rapidjson::kNumberType);
}

template <class Writer>
void write_value(Writer& writer, StringSink& sink, const Json& value, bool canonical) {
  const auto write_member = [&](const Json::Member& member) {
    write_string(writer, sink, member.key);
    write_value(writer, sink, member.value, canonical);
  };
  switch (value.kind()) {
    case Json::Kind::null:
      return void(writer.Null());
    case Json::Kind::boolean:
      return void(writer.Bool(value.as_bool()));
    case Json::Kind::integer:
    case Json::Kind::real:
      return write_number(writer, value, canonical);
    case Json::Kind::string:
      return write_string(writer, sink, value.as_string());
    case Json::Kind::array:
      writer.StartArray();
      for (const Json& item : value.items()) write_value(writer, sink, item, canonical);
      return void(writer.EndArray());
    case Json::Kind::object:
      writer.StartObject();
      if (canonical) {
        std::vector<const Json::Member*> sorted;
        sorted.reserve(value.size());
        for (const auto& member : value.members()) sorted.push_back(&member);
        std::ranges::sort(sorted, {}, &Json::Member::key);
        for (const auto* member : sorted) write_member(*member);
      } else {
        for (const auto& member : value.members()) write_member(member);
      }
      return void(writer.EndObject());
  }
}

void write_compact(std::string& out, const Json& value, bool canonical) {
  StringSink sink{out};
  // The writer keeps its stack here, unless the value is unusually deep.
  alignas(std::max_align_t) char stack_buffer[1024];
  rapidjson::MemoryPoolAllocator<> allocator(stack_buffer, sizeof stack_buffer);
  rapidjson::Writer<StringSink, rapidjson::UTF8<>, rapidjson::UTF8<>, decltype(allocator)> writer(sink, &allocator);
  write_value(writer, sink, value, canonical);
}

/// Estimates the serialized length of `value`, to avoid reallocation.
std::size_t estimate_size(const Json& value) {
  std::size_t size = value.string_or("").size() + 8;
  for (const Json& item : value.items()) size += estimate_size(item);
  for (const auto& member : value.members()) size += member.key.size() + estimate_size(member.value);
  return size;
}

}  // namespace

void Json::dump_to(std::string& out) const { write_compact(out, *this, false); }

std::string Json::dump() const {
  std::string out;
  out.reserve(estimate_size(*this));
  dump_to(out);
  return out;
}

std::string Json::text() const {
  if (is_string()) return std::string(as_string());
  if (kind_ != Kind::real || std::abs(data_.real) < 1e-6 || std::abs(data_.real) >= 1e21) return dump();
  char digits[32];
  const std::string decimal(digits, std::to_chars(digits, std::end(digits), data_.real, std::chars_format::fixed).ptr);
  return decimal.contains('.') ? decimal : decimal + ".0";
}

std::string Json::canonical() const {
  std::string out;
  write_compact(out, *this, true);
  return out;
}

std::string Json::pretty() const {
  std::string out;
  StringSink sink{out};
  rapidjson::PrettyWriter writer(sink);
  writer.SetIndent(' ', 2);
  write_value(writer, sink, *this, false);
  return out;
}

void Json::quote_to(std::string& out, std::string_view text) {
  is_utf8(text) ? append_quoted(out, text) : append_quoted(out, to_valid_utf8(text));
}

}  // namespace stepwell
