#pragma once

#include <fstream>
#include <optional>
#include <string>

#include <stepwell/base/json.hpp>

namespace stepwell::app {

/// Streams a JSON Lines file, or stdin for `-`. Blank lines are skipped.
class JsonLinesReader {
 public:
  struct Row {
    std::size_t line = 0;  ///< 1-based
    Json value;
    std::string error_message;  ///< not empty if the line is invalid
  };

  /// Both throw `unreadable_file`. `next` throws `invalid_input` if the whole file has another format.
  explicit JsonLinesReader(const std::string& file);
  std::optional<Row> read_row();

  /// Returns nullopt if the file size is unknown.
  std::optional<double> get_fraction_read() const;

 private:
  bool read_line(std::string& line);

  std::string file_name_;
  std::ifstream file_;
  std::istream* stream_;
  std::uintmax_t file_size_ = 0;
  std::uintmax_t bytes_read_ = 0;
  std::size_t line_count_ = 0;
};

}  // namespace stepwell::app
