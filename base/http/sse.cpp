#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>

#include <stepwell/base/sse.hpp>

namespace stepwell::http {

void SseReader::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    if (std::exchange(after_cr_, false) && bytes.front() == '\n') {
      bytes.remove_prefix(1);
      continue;
    }
    const auto end = std::ranges::find_if(bytes, [](char c) { return c == '\n' || c == '\r'; });
    const std::string_view part(bytes.begin(), end);
    if (end == bytes.end()) {
      line_ += part;
      return;
    }
    read_line(line_.empty() ? part : line_.append(part));
    line_.clear();
    after_cr_ = *end == '\r';
    bytes.remove_prefix(part.size() + 1);
  }
}

void SseReader::finish() { feed("\n\n\n"); }  // The first may only complete a CR LF.

void SseReader::read_line(std::string_view line) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (std::exchange(first_line_, false) && line.starts_with(byte_order_mark)) line.remove_prefix(3);
  if (line.empty()) return dispatch_event();

  const std::string_view field = line.substr(0, line.find(':'));
  std::string_view value = line.substr(std::min(field.size() + 1, line.size()));
  if (value.starts_with(' ')) value.remove_prefix(1);

  if (field == "data") {
    data_.append(value).push_back('\n');
  } else if (field == "event") {
    name_ = value;
  } else if (field == "id") {
    if (!value.contains('\0')) id_ = value;
  } else if (field == "retry") {
    std::uint32_t milliseconds = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), milliseconds);
    if (error == std::errc() && end == value.data() + value.size()) retry_ = Duration(milliseconds);
  } else if (!field.empty()) {
    unparsed_lines_.append(line).push_back('\n');
  }
}

void SseReader::dispatch_event() {
  if (id_) last_id_ = *std::exchange(id_, std::nullopt);
  if (!data_.empty()) handler_(name_, std::string_view(data_).substr(0, data_.size() - 1));
  name_.clear();
  data_.clear();
}

}  // namespace stepwell::http
