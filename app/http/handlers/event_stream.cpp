// Serves a run's journal as JSON or as server-sent events. Both read the store, so a slow client blocks nothing and
// needs no buffer, and runs that other processes own are streamed too. Progress is not stored, so it comes only from
// runs in this process.

#include <format>
#include <ranges>

#include <stepwell/base/offload.hpp>
#include <stepwell/engine/event_payloads.hpp>

#include "http/request_context.hpp"

namespace stepwell::app::service {
namespace {

/// Prevents proxies from closing an idle stream.
constexpr Duration heartbeat_interval = std::chrono::seconds(15);

bool is_final_event(const Event& event) {
  return event.kind == Event::Kind::run_stopped &&
         is_finished(engine::decode_payload<engine::RunStopped>(event.data).status);
}

/// It has no `id`, as it cannot be replayed.
std::string format_progress_event(const Progress& progress) {
  const Json data =
      Json().with("path", progress.path).with("fraction", progress.fraction).with("message", progress.message);
  return std::format("event: progress\ndata: {}\n\n", data.dump());
}

class EventStream final : public BodyStream {
 public:
  EventStream(const RequestContext& context, std::int64_t first_seq, bool is_run_finished)
      : service_(context.service),
        permit_(context),
        run_id_(get_stored_id(context)),
        subscription_(*service_.options.event_bus, run_id_),
        next_seq_(first_seq),
        is_run_finished_(is_run_finished) {
    subscription_.subscribe_to_progress();
  }

  Task<std::string> read_chunk(std::stop_token stop) override {
    Clock& clock = *service_.clock;
    const Time heartbeat_time = clock.get_monotonic_time() + heartbeat_interval;
    std::string text;
    while (text.empty() && !is_stream_ended_ && !stop.stop_requested()) {
      subscription_.reset_events();
      text = co_await read_new_events();
      if (!text.empty()) break;
      if (subscription_.get_event_count() == 0) co_await subscription_.wait(clock, poll_interval, stop);
      const bool is_heartbeat_due = clock.get_monotonic_time() >= heartbeat_time;
      if (is_heartbeat_due) text = ":\n\n";
      // A client that starts past the end of the journal never receives the final event.
      if (is_heartbeat_due || subscription_.has_seen(Event::Kind::run_stopped)) {
        const RunState state = co_await service_.engine.async_show(run_id_);
        is_run_finished_ = is_finished(state.status);
      }
    }
    co_return text;
  }

 private:
  Task<std::string> read_new_events() {
    const std::vector<Event> events = co_await service_.engine.async_events(run_id_, next_seq_);
    std::string text;
    for (const Event& event : events) {
      // A call's last report precedes its end.
      if (event.kind == Event::Kind::call_ended) {
        if (const auto progress = subscription_.take_progress(event.path)) text += format_progress_event(*progress);
      }
      if (event.seq % max_inline_event_count == 0 && event.seq > next_seq_) co_await yield_to_executor();
      text += std::format("id: {}\ndata: ", event.seq);
      event.to_json().dump_to(text);
      text += "\n\n";
    }
    for (const auto& [path, progress] : subscription_.take_progress()) text += format_progress_event(progress);
    next_seq_ += std::ssize(events);
    is_stream_ended_ = events.empty() ? is_run_finished_ : is_final_event(events.back());
    is_run_finished_ = false;
    if (is_stream_ended_) text += "event: end\ndata: {}\n\n";
    co_return text;
  }

  ServiceState& service_;
  LongPollPermit permit_;
  std::string run_id_;
  RunSubscription subscription_;
  std::int64_t next_seq_;
  bool is_run_finished_;  // the state before the next read
  bool is_stream_ended_ = false;
};

Task<Response> get_events(RequestContext& context) {
  const RunState state = co_await find_run(context);
  const Json* last_event_id = context.arguments.find("Last-Event-ID");
  const std::int64_t first_seq =
      last_event_id != nullptr ? last_event_id->as_int() + 1 : context.arguments["from"].as_int();
  const std::string_view accept_header = context.request.get_header("Accept");
  if (!accept_header.contains("application/json") || accept_header.contains("text/event-stream")) {
    Response response{.content_type = "text/event-stream"};
    response.stream = std::make_unique<EventStream>(context, first_seq, is_finished(state.status));
    response.headers.emplace_back("X-Accel-Buffering", "no");
    co_return response;
  }

  std::vector<Event> events = co_await context.service.engine.async_events(get_stored_id(context), first_seq);
  Json view;
  co_await offload_call_if(events.size() > max_inline_event_count, [&] {
    view = Json().with(
        "events", Json::array({std::from_range, std::exchange(events, {}) | std::views::transform(&Event::to_json)}));
  });
  co_return make_json_response(std::move(view));
}

}  // namespace

void register_event_stream_handler(RouteHandlers& handlers) { handlers["events"] = get_events; }

}  // namespace stepwell::app::service
