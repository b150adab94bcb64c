#include "runtime/event_logger.hpp"

#include <algorithm>
#include <format>

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/stat.h>

#include <stepwell/base/names.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/engine/event_payloads.hpp>

#include "common/json_object_builder.hpp"

namespace stepwell::engine {
namespace {

/// The serialized names, which are also the log's, of the members that can never hold a prompt, an argument or a
/// result.
constexpr std::string_view loggable_fields[] = {
    "version",
    "model",
    "tool",
    "effect",
    "outcome",
    "layer",
    "why",
    "finish",
    "ms",
    "request_id",
    "input_tokens",
    "output_tokens",
    "cached_tokens",
    "reasoning_tokens",
    "cost",
    "status",
    "kind",
    "how",
    "by",
    "crashed",
    "skipped",
    "reply_length",
    "code",
    "trouble",
};

void add_loggable_fields(JsonObjectBuilder& line, const Json& data) {
  for (const auto& [key, value] : data.members()) {
    if (std::ranges::contains(loggable_fields, key)) line.set(key, value);
  }
}

spdlog::level::level_enum get_log_level(const Event& event) {
  switch (event.kind) {
    case RunStopped::kind:
      return decode_payload<RunStopped>(event.data).status == Status::failed ? spdlog::level::err : spdlog::level::info;
    case AttemptFailed::kind:
      return spdlog::level::warn;
    case CallEnded::kind:
      return decode_payload<CallEnded>(event.data).rejection ? spdlog::level::warn : spdlog::level::info;
    case MessageAdded::kind:
      return decode_payload<MessageAdded>(event.data).rejection ? spdlog::level::warn : spdlog::level::debug;
    case WaitClosed::kind:
      return spdlog::level::debug;
    default:
      return spdlog::level::info;
  }
}

Json make_log_fields(const RunInfo& run, const Event& event, bool includes_content) {
  JsonObjectBuilder line;
  line.set("run", run.id).set("event", enum_to_string(event.kind)).set_if_nonempty("path", event.path);
  add_loggable_fields(line, event.data);
  add_loggable_fields(line, event.data["error"]);
  line.set_if_nonempty("failed_at", event.data["error"]["path"]).set_if_nonempty("bytes", event.text.size());
  line.set("trace_id", run.trace_id);
  if (includes_content) line.set_if_nonempty("text", event.text).set_if_nonempty("data", event.data);
  return line.build_object();
}

spdlog::sink_ptr make_sink(const std::string& file) {
  if (file.empty()) return std::make_shared<spdlog::sinks::stderr_sink_mt>();
  // It may hold prompts, so a new file gets mode 0600.
  mknod(file.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0);
  try {
    return std::make_shared<spdlog::sinks::basic_file_sink_mt>(file);
  } catch (const spdlog::spdlog_ex& error) {
    throw Error("invalid_usage", error.what());
  }
}

}  // namespace

std::function<void(const RunInfo&, const Event&)> make_event_logger(const LogOptions& options) {
  if (options.level == "off") return {};
  const auto threshold = spdlog::level::from_str(options.level);
  if (threshold == spdlog::level::off) {
    throw Error("invalid_usage", quote(options.level) + " is not a log level: use debug, info, warn, error or off");
  }
  auto logger = std::make_shared<spdlog::logger>("stepwell", make_sink(options.file));
  logger->set_pattern("%v");
  logger->set_level(threshold);
  logger->flush_on(threshold);

  return [logger, options](const RunInfo& run, const Event& event) {
    const auto level = get_log_level(event);
    if (!logger->should_log(level)) return;
    const Json fields = make_log_fields(run, event, options.content);
    const auto name = spdlog::level::to_string_view(level);
    const std::string level_name(name.begin(), name.end());
    std::string line;
    if (options.json) {
      line = JsonObjectBuilder()
                 .set("time", format_time(event.at))
                 .set("level", level_name)
                 .merge(fields)
                 .build_object()
                 .dump();
    } else {
      line = format_time(event.at) + ' ' + level_name;
      for (const auto& [key, value] : fields.members()) {
        const bool needs_no_quotes =
            value.is_string() && value.as_string().find_first_of(" \n\"=") == std::string_view::npos;
        line += std::format(" {}={}", key, needs_no_quotes ? value.text() : value.dump());
      }
    }
    logger->log(level, escape_control_characters(line));
  };
}

}  // namespace stepwell::engine
