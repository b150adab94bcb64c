// The field numbers are those of opentelemetry/proto/trace/v1/trace.proto and the files that it imports.
#include <bit>

#include <boost/endian/conversion.hpp>

#include "telemetry/tracing/otlp.hpp"

namespace stepwell::telemetry {
namespace {

class ProtobufWriter {
 public:
  explicit ProtobufWriter(std::string& out) : out_(out) {}

  void write_integer(unsigned field, std::uint64_t value) {
    write_tag(field, 0);
    append_varint(out_, value);
  }

  void write_fixed64(unsigned field, std::uint64_t value) {
    write_tag(field, 1);
    write_word(boost::endian::native_to_little(value));
  }

  void write_string(unsigned field, std::string_view value) {
    write_tag(field, 2);
    append_varint(out_, value.size());
    out_ += value;
  }

  void write_id(unsigned field, std::initializer_list<std::uint64_t> words) {
    write_tag(field, 2);
    append_varint(out_, 8 * words.size());
    for (const std::uint64_t item : words) write_word(boost::endian::native_to_big(item));
  }

  /// Writes an embedded message. Most are short, so one byte is reserved for the length and widened if necessary.
  template <class WriteFields>
  void write_message(unsigned field, const WriteFields& write_fields) {
    write_tag(field, 2);
    const std::size_t length_offset = out_.size();
    out_ += '\0';
    write_fields();
    const std::size_t size = out_.size() - length_offset - 1;
    if (size < 0x80) {
      out_[length_offset] = static_cast<char>(size);
    } else {
      std::string length;
      append_varint(length, size);
      out_.replace(length_offset, 1, length);
    }
  }

  void write_attribute(unsigned field, const Attribute& attribute) {
    const auto* value = std::get_if<std::string_view>(&attribute.value);
    if (value != nullptr && attribute.key.size() + value->size() + 6 < 0x80)
      return write_short_attribute(field, attribute.key, *value);
    write_message(field, [&] {
      write_string(1, attribute.key);
      write_message(2, [&] { std::visit([this](auto item) { write_any_value(item); }, attribute.value); });
    });
  }

 private:
  /// The fast path for most attributes: a string value, with every tag and length in one byte.
  void write_short_attribute(unsigned field, std::string_view key, std::string_view value) {
    char bytes[0x82];
    char* cursor = bytes;
    const auto write_header = [&cursor](unsigned field_number, std::size_t size) {
      *cursor++ = static_cast<char>(field_number << 3U | 2U);
      *cursor++ = static_cast<char>(size);
    };
    write_header(field, key.size() + value.size() + 6);
    write_header(1, key.size());
    cursor += key.copy(cursor, key.size());
    write_header(2, value.size() + 2);
    write_header(1, value.size());
    out_.append(bytes, cursor + value.copy(cursor, value.size()) - bytes);
  }

  void write_any_value(std::string_view value) { write_string(1, value); }
  void write_any_value(std::int64_t value) { write_integer(3, static_cast<std::uint64_t>(value)); }
  void write_any_value(double value) { write_fixed64(4, std::bit_cast<std::uint64_t>(value)); }
  void write_any_value(Attribute::SingletonArray array) {
    write_message(5, [&] { write_message(1, [&] { write_any_value(array.item); }); });
  }

  static void append_varint(std::string& out, std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) out += static_cast<char>(value | 0x80U);
    out += static_cast<char>(value);
  }
  void write_tag(unsigned field, unsigned wire_type) { append_varint(out_, field << 3U | wire_type); }
  void write_word(std::uint64_t bytes) { out_.append(reinterpret_cast<const char*>(&bytes), sizeof bytes); }

  std::string& out_;
};

void append_protobuf_span(std::string& out, const Span& span) {
  ProtobufWriter writer(out);
  writer.write_message(2, [&] {
    writer.write_id(1, {parse_hex(span.trace_id.substr(0, 16)), parse_hex(span.trace_id.substr(16))});
    writer.write_id(2, {span.id});
    if (span.parent_id != 0) writer.write_id(4, {span.parent_id});
    writer.write_message(5, [&] { out.append(span.operation).append(1, ' ').append(span.subject); });
    writer.write_integer(6, static_cast<std::uint64_t>(span.kind));
    writer.write_fixed64(7, to_unix_nanoseconds(span.start));
    writer.write_fixed64(8, to_unix_nanoseconds(span.end));
    for (const Attribute& attribute : span.attributes) writer.write_attribute(9, attribute);
    for (const SpanEvent& event : span.events) {
      writer.write_message(11, [&] {
        writer.write_fixed64(1, to_unix_nanoseconds(event.time));
        writer.write_string(2, event.name);
        writer.write_attribute(3, {reason_key, event.reason});
        writer.write_attribute(3, {path_key, event.path});
      });
    }
    if (!span.is_error) return;
    writer.write_message(15, [&] {
      writer.write_string(2, span.error_message);
      writer.write_integer(3, error_status_code);
    });
  });
}

std::string make_protobuf_request(std::span<const Attribute> resource, std::string_view spans) {
  std::string out;
  out.reserve(spans.size() + 1024);
  ProtobufWriter writer(out);
  writer.write_message(1, [&] {
    writer.write_message(1, [&] {
      for (const Attribute& attribute : resource) writer.write_attribute(1, attribute);
    });
    writer.write_message(2, [&] {
      writer.write_message(1, [&] {
        writer.write_string(1, scope_name);
        writer.write_string(2, STEPWELL_VERSION);
      });
      out += spans;
    });
  });
  return out;
}

}  // namespace

const OtlpEncoding protobuf_encoding{"application/x-protobuf", append_protobuf_span, make_protobuf_request};

}  // namespace stepwell::telemetry
