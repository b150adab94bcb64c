#include "cli/json_lines_reader.hpp"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <format>
#include <iostream>

#include <stepwell/base/error.hpp>
#include <stepwell/base/file.hpp>
#include <stepwell/base/json_limits.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell::app {

JsonLinesReader::JsonLinesReader(const std::string& file)
    : file_name_(file), stream_(file == "-" ? &std::cin : &file_) {
  if (file == "-") return;
  file_.open(file, std::ios::binary);
  if (!file_) throw Error("unreadable_file", std::format("cannot read {}: {}", file, std::strerror(errno)));
  std::error_code size_error;
  if (const auto size = std::filesystem::file_size(file, size_error); !size_error) file_size_ = size;
}

/// Returns false at end of file. An overlong `line` is truncated just above `max_data_bytes`.
bool JsonLinesReader::read_line(std::string& line) {
  char buffer[4096];
  bool has_data = false;
  for (bool has_more = true; has_more;) {
    stream_->getline(buffer, sizeof buffer);
    if (stream_->bad())
      throw Error("unreadable_file", std::format("cannot read {}: {}", file_name_, std::strerror(errno)));
    const auto count = static_cast<std::size_t>(stream_->gcount());
    if (line.size() <= max_data_bytes) line.append(buffer, stream_->good() ? count - 1 : count);
    bytes_read_ += count;
    has_data |= count > 0;
    has_more = stream_->fail() && !stream_->eof();
    if (has_more) stream_->clear();
  }
  return has_data;
}

std::optional<JsonLinesReader::Row> JsonLinesReader::read_row() {
  for (std::string line; read_line(line); line.clear()) {
    std::string_view text = line;
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    text = trim(text);
    if (++line_count_ == 1 && (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))) {
      throw Error("invalid_input", file_name_ + " is UTF-16; save it as UTF-8");
    }
    if (line_count_ == 1 && (text == "[" || text == "{")) {
      throw Error("invalid_input", file_name_ + " is JSON spread over lines; it needs one whole value on each line");
    }
    if (text.empty()) continue;
    if (line.size() > max_data_bytes)
      return Row{line_count_, {}, std::format("it is longer than {} MiB", max_data_bytes >> 20)};
    try {
      return Row{line_count_, Json::parse(text)};
    } catch (const JsonError& error) {
      if (exceeds_json_value_limit(text)) return Row{line_count_, {}, format_json_value_limit_error("it")};
      return Row{line_count_,
                 {},
                 std::format("it is not JSON: {}, at column {}", error.what(),
                             count_characters(text.substr(0, error.offset())) + 1)};
    }
  }
  return std::nullopt;
}

std::optional<double> JsonLinesReader::get_fraction_read() const {
  if (file_size_ == 0) return std::nullopt;
  return static_cast<double>(bytes_read_) / static_cast<double>(file_size_);
}

}  // namespace stepwell::app
