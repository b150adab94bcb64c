#include "cli/terminal.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <format>
#include <new>
#include <utility>

#include <boost/algorithm/string/replace.hpp>
#include <sys/ioctl.h>
#include <unistd.h>

#include <stepwell/base/error.hpp>
#include <stepwell/base/text.hpp>

namespace stepwell::app {
namespace {

void write_stdout(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() || std::fflush(stdout) != 0)
    throw Error("output_closed", std::string("cannot write to stdout: ") + std::strerror(errno));
}

std::string escape_for_stdout(std::string_view text) {
  static const bool to_terminal = isatty(STDOUT_FILENO) != 0;
  return to_terminal ? escape_control_characters(text) : std::string(text);
}

/// Appends `value` to `buffer`, which it writes to stdout and clears whenever it is full.
void stream_json(const Json& value, std::string& buffer) {
  constexpr std::size_t buffer_bytes = std::size_t{64} << 10;
  if (buffer.size() >= buffer_bytes) write_stdout(escape_for_stdout(std::exchange(buffer, "")));
  if (value.size() == 0) return value.dump_to(buffer);
  char separator = value.is_array() ? '[' : '{';
  for (const Json& item : value.items()) stream_json(item, buffer += std::exchange(separator, ','));
  for (const Json::Member& member : value.members()) {
    Json::quote_to(buffer += std::exchange(separator, ','), member.key);
    stream_json(member.value, buffer += ':');
  }
  buffer += value.is_array() ? ']' : '}';
}

}  // namespace

bool is_terminal(int descriptor) {
  const char* terminal_type = std::getenv("TERM");
  return isatty(descriptor) != 0 && (terminal_type == nullptr || std::string_view(terminal_type) != "dumb");
}

std::size_t get_terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void print_stdout(std::string_view text) {
  std::string line = escape_for_stdout(text);
  if (!line.ends_with('\n')) line += '\n';
  write_stdout(line);
}

void print_stdout_json(const Json& value, bool is_pretty) try {
  print_stdout(is_pretty ? value.pretty() : value.dump());
} catch (const std::bad_alloc&) {
  std::string buffer;
  stream_json(value, buffer);
  print_stdout(buffer);
}

void print_stderr(std::string_view text) {
  write_terminal(escape_control_characters(text) + (text.ends_with('\n') ? "" : "\n"));
}

void write_terminal(std::string_view bytes) { std::fwrite(bytes.data(), 1, bytes.size(), stderr); }

std::string truncate_to_line(std::string_view text, std::size_t width) {
  std::string line = escape_control_characters(truncate_utf8(text, 4 * width + 4));
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  if (count_characters(line) <= width) return line;
  while (count_characters(line) >= std::max<std::size_t>(width, 1))
    line.resize(truncate_utf8(line, line.size() - 1).size());
  return line + "…";
}

void print_table(const Table& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], count_characters(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      text += row[i] + std::string(widths[i] - count_characters(row[i]) + 2, ' ');
    text.resize(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  print_stdout(text);
}

std::string format_cell(const Json& value) { return value.is_null() ? "-" : truncate_to_line(value.text(), 200); }

std::string format_time_cell(std::string_view time) {
  return std::format("{} {}", time.substr(0, 10), time.substr(11, 8));
}

std::string quote_for_shell(const std::string& argument) {
  const auto is_safe = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./:=@+,").contains(static_cast<char>(c));
  };
  if (!argument.empty() && std::ranges::all_of(argument, is_safe)) return argument;
  return "'" + boost::algorithm::replace_all_copy(argument, "'", "'\\''") + "'";
}

}  // namespace stepwell::app
