#include "cli/backpressure_reporter.hpp"

#include <chrono>
#include <format>
#include <map>
#include <memory>

#include <unistd.h>

#include <stepwell/engine/run_projection.hpp>

#include "cli/run_summary.hpp"
#include "cli/terminal.hpp"
#include "common/event_listener.hpp"

namespace stepwell::app {
namespace {

class BackpressureReporter {
 public:
  void handle_event(const Event& event) {
    if (event.kind != Event::Kind::wait_opened) return;
    const Wait wait = engine::decode_payload<engine::WaitOpened>(event.data).wait;
    if (!engine::is_in_process_wait(wait.kind)) return;

    const auto now = std::chrono::steady_clock::now();
    std::erase_if(report_times_, [now](const auto& entry) { return now - entry.second >= report_interval; });
    const std::string cause = format_wait_cause(wait);
    if (!report_times_.try_emplace(cause, now).second) return;
    const Json& reason = wait.details["reason"];
    if (is_terminal(STDERR_FILENO)) write_terminal(clear_line);
    print_stderr(std::format("Waiting for {}{}{}", cause, wait.until ? ", until " + format_time(*wait.until) : "",
                             reason.is_string() ? ": " + reason.text() : "."));
  }

 private:
  static constexpr std::chrono::seconds report_interval{30};

  std::map<std::string, std::chrono::steady_clock::time_point> report_times_;  // by cause
};

}  // namespace

void report_backpressure(CommandContext& context) {
  if (context.logs_json_to_stderr()) return;
  add_event_listener(context.options,
                     [reporter = std::make_shared<BackpressureReporter>()](const RunInfo& /*run*/, const Event& event) {
                       reporter->handle_event(event);
                     });
}

void report_foreground_backpressure(CommandContext& context) {
  if (!is_terminal(STDERR_FILENO) || context.logs_to_stderr()) report_backpressure(context);
}

}  // namespace stepwell::app
