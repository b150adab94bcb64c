#include <format>

#include <stepwell/base/encoding.hpp>
#include <stepwell/base/json_limits.hpp>
#include <stepwell/tools/attempt.hpp>

namespace stepwell::tools {

AttemptResult read_output(std::string_view bytes, bool is_json, std::string_view encoding) {
  const auto decoded = decode_text(bytes, encoding);
  if (!decoded) {
    return {.kind = AttemptResult::Kind::unknown,
            .reason = std::format("its output has {}. Set the tool's `encoding` "
                                  "key to the one that it uses, such as windows-1252",
                                  decoded.error())};
  }
  if (decoded->size() > max_result_bytes) return make_output_limit_result();
  std::string_view output = *decoded;
  if (!is_json) {
    if (output.ends_with('\n')) output.remove_suffix(output.ends_with("\r\n") ? 2 : 1);
    return {.value = output};
  }
  try {
    return {.value = Json::parse(output)};
  } catch (const JsonError& error) {
    if (exceeds_json_value_limit(output))
      return {.kind = AttemptResult::Kind::unknown, .reason = format_json_value_limit_error("its output")};
    return {.kind = AttemptResult::Kind::unknown,
            .reason = std::format("its output is not JSON ({}): {}", error.what(), output)};
  }
}

AttemptResult make_output_limit_result() {
  return {.kind = AttemptResult::Kind::unknown,
          .reason = std::format("it wrote more than {} MiB", max_result_bytes >> 20)};
}

}  // namespace stepwell::tools
