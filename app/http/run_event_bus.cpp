#include "http/run_event_bus.hpp"

#include <stepwell/engine/event_payloads.hpp>

#include "common/event_listener.hpp"

namespace stepwell::app::service {
namespace {

/// Bounds the memory for one run, and for one slow client.
constexpr std::size_t max_progress_paths = 256;

void store_progress(ProgressByPath& reports, const Progress& progress) {
  if (reports.size() < max_progress_paths || reports.contains(progress.path)) reports[progress.path] = progress;
}

}  // namespace

std::shared_ptr<RunEventBus> RunEventBus::attach(EngineOptions& options) {
  auto event_bus = std::make_shared<RunEventBus>();
  add_event_listener(options,
                     [event_bus](const RunInfo& run, const Event& event) { event_bus->handle_event(run, event); });
  add_listener(options.on_progress, [event_bus](const RunInfo& run, const Progress& progress) {
    event_bus->handle_progress(run, progress);
  });
  return event_bus;
}

void RunEventBus::handle_event(const RunInfo& run, const Event& event) {
  if (const auto reports = running_progress_.find(run.id); reports != running_progress_.end()) {
    if (event.kind == Event::Kind::call_ended || event.kind == Event::Kind::attempt_failed)
      reports->second.erase(event.path);
    if (reports->second.empty() || event.kind == Event::Kind::run_stopped) running_progress_.erase(reports);
  }
  for (auto [entry, end] = subscriptions_.equal_range(run.id); entry != end; ++entry) {
    RunSubscription& subscription = *entry->second;
    ++subscription.event_count_;
    subscription.kind_mask_ |= RunSubscription::get_kind_bit(event.kind);
    subscription.success_.reset();
    if (event.kind == Event::Kind::run_stopped) {
      auto stop = engine::decode_payload<engine::RunStopped>(event.data);
      if (stop.status == Status::succeeded)
        subscription.success_ = {std::move(stop.result).value_or(Json()), stop.usage, event.at};
    }
    subscription.wake();
  }
}

void RunEventBus::handle_progress(const RunInfo& run, const Progress& progress) {
  store_progress(running_progress_[run.id], progress);
  for (auto [entry, end] = subscriptions_.equal_range(run.id); entry != end; ++entry) {
    RunSubscription& subscription = *entry->second;
    if (!subscription.collects_progress_) continue;
    store_progress(subscription.progress_, progress);
    subscription.wake();
  }
}

void RunSubscription::subscribe_to_progress() {
  collects_progress_ = true;
  const auto reports = event_bus_.running_progress_.find(iterator_->first);
  if (reports != event_bus_.running_progress_.end()) progress_ = reports->second;
}

std::optional<Progress> RunSubscription::take_progress(const std::string& path) {
  auto node = progress_.extract(path);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

Task<> RunSubscription::wait(Clock& clock, Duration timeout, std::stop_token stop) {
  const Clock::Timer timer = clock.schedule_timer(timeout, [this] { wake(); });
  co_await wake_signal_.wait(std::move(stop));
}

}  // namespace stepwell::app::service
