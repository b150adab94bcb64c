#include "cli/progress_view.hpp"

#include <algorithm>
#include <format>
#include <ranges>

#include <stepwell/base/names.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/engine/path.hpp>
#include <stepwell/engine/run_projection.hpp>

#include "cli/run_summary.hpp"
#include "cli/terminal.hpp"
#include "common/progress_format.hpp"

namespace stepwell::app {
namespace {

constexpr std::size_t max_progress_steps = 12;
constexpr std::size_t max_text_lines = 3;
constexpr std::size_t max_call_status_lines = 6;
constexpr std::string_view spinner[] = {"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};

std::string get_top_level_step(const std::string& path) { return path.substr(0, path.find('/')); }

Time get_wall_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

/// Returns the last `max_text_lines` lines of `text`, wrapped at `width` bytes.
std::vector<std::string> format_text_tail(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = truncate_utf8(text.substr(0, text.find('\n')), width);
    text.remove_prefix(std::min(text.size(), line.size() + (text.substr(line.size()).starts_with('\n') ? 1 : 0)));
    if (!line.empty()) lines.push_back("    " + truncate_to_line(line, width));
  }
  lines.erase(lines.begin(), lines.end() - static_cast<std::ptrdiff_t>(std::min(lines.size(), max_text_lines)));
  return lines;
}

/// Returns what a step is doing after `event`, or an empty string if there is nothing to display.
std::string format_activity(const Event& event) {
  using namespace engine;
  switch (event.kind) {
    case ModelReplied::kind: {
      const auto calls = decode_payload<ModelReplied>(event.data).calls;
      return calls.empty() ? "" : "calling " + join_strings(calls | std::views::transform(&RequestedCall::name), ", ");
    }
    case CallStarted::kind:
      return "calling " + decode_payload<CallStarted>(event.data).tool;
    case AttemptFailed::kind:
      return std::format("attempt failed: {}", enum_to_string(decode_payload<AttemptFailed>(event.data).outcome));
    case WaitOpened::kind:
      return "waiting for " + format_wait_cause(decode_payload<WaitOpened>(event.data).wait);
    default:
      return "";
  }
}

}  // namespace

ProgressView::Step& ProgressView::get_step(const std::string& path, Time now) {
  const auto [entry, is_new] = step_indexes_.try_emplace(get_top_level_step(path), steps_.size());
  if (is_new) steps_.push_back({.name = entry->first, .start_time = now});
  return steps_[entry->second];
}

void ProgressView::update_call_status(Step& step, const Event& event) {
  using enum Event::Kind;
  if (event.kind == wait_opened) {
    const Wait wait = engine::decode_payload<engine::WaitOpened>(event.data).wait;
    if (engine::is_in_process_wait(wait.kind)) step.call_statuses[event.path] = format_wait(wait);
  } else if (event.kind == wait_closed || event.kind == attempt_failed || event.kind == call_ended ||
             event.kind == model_replied || event.kind == step_ended) {
    step.call_statuses.erase(event.path);
  }
}

void ProgressView::handle_event(const RunInfo& run, const Event& event) {
  if (event.path.empty()) return;
  const std::lock_guard lock(mutex_);
  Step& step = get_step(event.path, event.at);
  const engine::RunProjection& projection = *run.projection;
  step.usage = projection.get_usage(step.name);
  // The call of a tool step has the step's own path, and the projection counts a call under its parent path.
  if (projection.get_call(step.name).is_counted) ++step.usage.tool_calls;
  update_call_status(step, event);

  if (event.kind != Event::Kind::step_ended) {
    step.activity = format_activity(event);
    if (event.kind == Event::Kind::model_replied || event.kind == Event::Kind::attempt_failed) step.text.clear();
  } else if (event.path == step.name) {
    const engine::StepState& state = projection.get_step(step.name);
    step.symbol = state.error ? "✗" : state.is_skipped ? "-" : "✓";
    step.activity = state.is_skipped ? "skipped" : "";
    step.duration = event.at - step.start_time;
  } else if (engine::get_parent_path(event.path) == step.name) {
    ++step.ended_child_count;
  }
}

void ProgressView::handle_text(const std::string& path, std::string_view text) {
  constexpr std::size_t max_tail_bytes = 2000;
  const std::lock_guard lock(mutex_);
  std::string& tail = get_step(path, get_wall_time()).text;
  tail += text;
  if (tail.size() > 2 * max_tail_bytes) tail.erase(0, truncate_utf8(tail, tail.size() - max_tail_bytes).size());
}

void ProgressView::handle_progress(const Progress& progress) {
  const std::lock_guard lock(mutex_);
  get_step(progress.path, get_wall_time()).call_statuses[progress.path] = format_progress(progress);
}

std::vector<std::string> ProgressView::format_lines(bool is_final) const {
  // Running steps have priority, then the most recent ones.
  std::vector<const Step*> visible_steps;
  for (const bool is_running : {true, false}) {
    for (auto step = steps_.rbegin(); step != steps_.rend() && visible_steps.size() < max_progress_steps; ++step) {
      if (step->symbol.empty() == is_running) visible_steps.push_back(&*step);
    }
  }
  std::ranges::sort(visible_steps);
  std::size_t name_width = 0;
  for (const Step* step : visible_steps) name_width = std::max(name_width, step->name.size());

  const std::size_t width = std::max<std::size_t>(get_terminal_width(), 20) - 1;
  const Time now = get_wall_time();
  std::vector<std::string> lines;
  if (visible_steps.size() < steps_.size())
    lines.push_back(std::format("  … and {} more", steps_.size() - visible_steps.size()));
  bool has_shown_text = false;
  std::size_t status_line_count = 0;
  for (const Step* step : visible_steps) {
    const bool is_running = step->symbol.empty();
    const std::string_view symbol =
        is_running ? (is_final ? "·" : spinner[frame_index_ % std::size(spinner)]) : step->symbol;
    const std::chrono::duration<double> duration = is_running ? now - step->start_time : step->duration;
    std::string line = std::format("{} {:{}} {:5.1f}s", symbol, step->name, name_width, duration.count());
    for (const std::string& part : {step->ended_child_count > 0 ? std::format("{} done", step->ended_child_count) : "",
                                    format_usage(step->usage), step->activity}) {
      if (!part.empty()) line += "  " + part;
    }
    lines.push_back(truncate_to_line(line, width));
    if (!is_running || is_final) continue;
    const std::size_t shown_count = std::min(step->call_statuses.size(), max_call_status_lines - status_line_count);
    status_line_count += shown_count;
    for (const std::string& status : step->call_statuses | std::views::values | std::views::take(shown_count))
      lines.push_back("    " + truncate_to_line(status, width - 4));
    if (shown_count > 0 && shown_count < step->call_statuses.size())
      lines.push_back(std::format("    … and {} more", step->call_statuses.size() - shown_count));
    if (!step->text.empty() && !std::exchange(has_shown_text, true)) {
      std::ranges::move(format_text_tail(step->text, width - 4), std::back_inserter(lines));
    }
  }
  return lines;
}

void ProgressView::redraw(bool is_final) {
  const std::vector<std::string> lines = format_lines(is_final);
  // With line wrapping disabled, a line of wide characters still occupies one row.
  std::string bytes = (drawn_line_count_ > 0 ? std::format("\r\x1b[{}A", drawn_line_count_) : "") + "\x1b[?7l";
  for (const std::string& line : lines) bytes += line + "\x1b[K\n";
  write_terminal(bytes + "\x1b[J\x1b[?7h");
  drawn_line_count_ = is_final ? 0 : lines.size();
}

void ProgressView::print_above(const std::string& text) {
  const std::lock_guard lock(mutex_);
  if (drawn_line_count_ > 0) write_terminal(std::format("\r\x1b[{}A\x1b[J", std::exchange(drawn_line_count_, 0)));
  print_stderr(text);
}

void ProgressView::start_rendering() {
  render_thread_ = std::jthread([this](const std::stop_token& stop) {
    std::condition_variable_any sleep_condition;
    std::unique_lock lock(mutex_);
    while (!sleep_condition.wait_for(lock, stop, std::chrono::milliseconds(80),
                                     [&stop] { return stop.stop_requested(); })) {
      ++frame_index_;
      redraw(false);
    }
  });
}

void ProgressView::stop_rendering(const RunState* state) {
  render_thread_ = {};
  const std::lock_guard lock(mutex_);
  if (state != nullptr && state->error && !state->error->path.empty()) {
    Step& failed = get_step(state->error->path, state->updated);
    failed.symbol = "✗";
    failed.duration = state->updated - failed.start_time;
  }
  redraw(true);
  steps_.clear();
  step_indexes_.clear();
}

}  // namespace stepwell::app
