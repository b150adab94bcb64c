#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <stepwell/engine/engine.hpp>

namespace stepwell::app {

/// Displays one run's steps, usage, progress and streamed text on the terminal, redrawn in place. Thread-safe.
class ProgressView {
 public:
  /// Call it from `EngineOptions::on_event`, while `run.projection` is valid.
  void handle_event(const RunInfo& run, const Event& event);
  void handle_text(const std::string& path, std::string_view text);
  void handle_progress(const Progress& progress);

  void start_rendering();
  /// Draws the final frame and leaves it on the screen. `state` is null if the run threw an exception.
  void stop_rendering(const RunState* state);
  /// Prints `text` above the view.
  void print_above(const std::string& text);

 private:
  struct Step {
    std::string name;
    std::string symbol;  // empty while the step is running
    Time start_time;
    Duration duration{0};
    Usage usage;
    std::int64_t ended_child_count = 0;
    std::string activity;
    std::string text;  // the tail of the model's streamed text
    /// By path: the progress of a call, or why it waits.
    std::map<std::string, std::string> call_statuses;
  };

  Step& get_step(const std::string& path, Time now);
  static void update_call_status(Step& step, const Event& event);
  std::vector<std::string> format_lines(bool is_final) const;
  void redraw(bool is_final);

  std::mutex mutex_;
  std::vector<Step> steps_;
  std::map<std::string, std::size_t> step_indexes_;
  std::size_t drawn_line_count_ = 0;
  std::size_t frame_index_ = 0;
  std::jthread render_thread_;
};

}  // namespace stepwell::app
