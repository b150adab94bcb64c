// Output to terminals and pipes. Results go to stdout, and everything else to stderr.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <stepwell/base/json.hpp>

namespace stepwell::app {

/// Erases the terminal's current line, and moves the cursor to its start.
inline constexpr std::string_view clear_line = "\r\x1b[K";

/// Whether `descriptor` is a terminal that supports cursor movement.
bool is_terminal(int descriptor);
/// Returns the column count of stderr, or 80 if it is unknown.
std::size_t get_terminal_width();

/// Prints a line. Escapes control characters if stdout is a terminal. Throws `output_closed`.
void print_stdout(std::string_view text);
/// Prints `value` as `print_stdout` does, indented if `is_pretty`. If there is no memory for the whole text, it prints
/// compact JSON in pieces instead.
void print_stdout_json(const Json& value, bool is_pretty = false);
/// Prints a line, with control characters escaped.
void print_stderr(std::string_view text);
/// Writes `bytes` to stderr unmodified.
void write_terminal(std::string_view bytes);

using Table = std::vector<std::vector<std::string>>;

/// Prints aligned columns on stdout. Each cell must be one line, and only the last column may be wide.
void print_table(const Table& rows);
/// Returns `value` as one line of at most 200 characters, or `-` for null.
std::string format_cell(const Json& value);
/// Shortens the ISO 8601 `time` to the form `2027-01-02 15:04:05`.
std::string format_time_cell(std::string_view time);
/// Returns at most `width` characters of `text`, without line breaks.
std::string truncate_to_line(std::string_view text, std::size_t width);

/// Returns `argument`, quoted if a shell requires it.
std::string quote_for_shell(const std::string& argument);

}  // namespace stepwell::app
