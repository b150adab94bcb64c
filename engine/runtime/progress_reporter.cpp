#include "runtime/progress_reporter.hpp"

#include <algorithm>
#include <cmath>

#include <stepwell/base/text.hpp>

#include "common/printable_line.hpp"

namespace stepwell::engine {
namespace {

constexpr Duration min_progress_interval{100};
constexpr std::size_t max_progress_message_bytes = 200;
/// Bounds the text that the redactor searches.
constexpr std::size_t max_unredacted_progress_bytes = 4096;

}  // namespace

ProgressReporter::ProgressReporter(RunContext& run, const workflows::Tool& tool, const std::string& path)
    : run_(run), tool_(tool), path_(path) {
  const EngineServices& services = run.get_services();
  if (!services.options.on_progress || !std::holds_alternative<workflows::Function>(tool.body)) return;
  mailbox_ = std::make_shared<ExecutorMailbox<Progress>>(services.executor, [this] {
    if (!interval_timer_) start_interval();
  });
}

ProgressReporter::~ProgressReporter() {
  if (mailbox_) mailbox_->close();
}

std::function<void(double, std::string)> ProgressReporter::make_callback() const {
  if (!mailbox_) return {};
  return [mailbox = mailbox_](double fraction, std::string message) {
    if (message.size() > max_unredacted_progress_bytes)
      message = truncate_with_ellipsis(message, max_unredacted_progress_bytes);
    mailbox->update([&](Progress& pending) {
      pending.fraction = std::isnan(fraction) ? 0 : std::clamp(fraction, 0.0, 1.0);
      pending.message = std::move(message);
    });
  };
}

void ProgressReporter::finish() {
  if (!mailbox_) return;
  mailbox_->close();
  interval_timer_.reset();
  publish_pending();
}

void ProgressReporter::start_interval() {
  interval_timer_.reset();
  if (publish_pending())
    interval_timer_ = run_.get_services().clock->schedule_timer(min_progress_interval, [this] { start_interval(); });
}

bool ProgressReporter::publish_pending() {
  std::optional<Progress> progress = mailbox_->take();
  if (!progress) return false;
  progress->path = path_;
  progress->message = make_printable_line(run_.get_redactor().apply(std::move(progress->message), tool_.secret_names),
                                          max_progress_message_bytes);
  run_.get_services().options.on_progress(run_.get_info(), *progress);
  return true;
}

}  // namespace stepwell::engine
