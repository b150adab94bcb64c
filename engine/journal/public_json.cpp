// The public JSON shapes.
#include <stepwell/base/names.hpp>
#include <stepwell/engine/event.hpp>
#include <stepwell/engine/run_state.hpp>

#include "common/json_object_builder.hpp"

namespace stepwell {

using engine::get_string;
using engine::JsonObjectBuilder;

Usage& Usage::operator+=(const Usage& more) {
  turns += more.turns;
  tool_calls += more.tool_calls;
  input_tokens += more.input_tokens;
  output_tokens += more.output_tokens;
  cached_tokens += more.cached_tokens;
  reasoning_tokens += more.reasoning_tokens;
  cost += more.cost;
  return *this;
}

Json Usage::to_json() const {
  JsonObjectBuilder data;
  data.set("turns", turns).set("tool_calls", tool_calls);
  data.set("input_tokens", input_tokens).set("output_tokens", output_tokens);
  return data.set_if_nonempty("cached_tokens", cached_tokens)
      .set_if_nonempty("reasoning_tokens", reasoning_tokens)
      .set_if_nonempty("cost", cost)
      .build_object();
}

Usage Usage::from_json(const Json& json) {
  return {json["turns"].int_or(0),
          json["tool_calls"].int_or(0),
          json["input_tokens"].int_or(0),
          json["output_tokens"].int_or(0),
          json["cached_tokens"].int_or(0),
          json["reasoning_tokens"].int_or(0),
          json["cost"].is_number() ? json["cost"].as_number() : 0};
}

Json Failure::to_json() const {
  return JsonObjectBuilder().set("code", code).set("message", message).set("path", path).merge(details).build_object();
}

Failure Failure::from_json(const Json& json) {
  return {get_string(json["code"]), get_string(json["message"]), get_string(json["path"]),
          json.without("code").without("message").without("path")};
}

Json Wait::to_json() const {
  JsonObjectBuilder data;
  data.set("kind", enum_to_string(kind)).set("path", path).merge(details).set_if_nonempty("attempt", attempt);
  if (until) data.set("until", format_time(*until));
  return data.build_object();
}

void RunState::expect_success() const {
  if (status == Status::succeeded) return;
  if (error) throw Error(error->code, error->message);
  throw Error("not_finished", "run " + id + " is " + std::string(enum_to_string(status)));
}

Json RunState::to_json() const {
  Json::Items waits;
  waits.reserve(waiting.size());
  for (const Wait& wait : waiting) waits.push_back(wait.to_json());
  JsonObjectBuilder data;
  data.set("id", id).set("status", enum_to_string(status)).set("result", result);
  data.set("error", error ? error->to_json() : Json()).set("waiting", Json::array(std::move(waits)));
  data.set_if_nonempty("waiting_omitted", omitted_wait_count);
  data.set("usage", usage.to_json()).set("workflow", workflow).set_if_nonempty("tenant", tenant);
  if (!not_undone.empty()) data.set("not_undone", Json::array({not_undone.begin(), not_undone.end()}));
  return data.set("created", format_time(created)).set("updated", format_time(updated)).build_object();
}

Json Event::to_json() const {
  JsonObjectBuilder json;
  json.set("seq", seq).set("at", format_time(at)).set("kind", enum_to_string(kind)).set("path", path);
  return json.set_if_nonempty("role", role).set_if_nonempty("text", text).set_if_nonempty("data", data).build_object();
}

}  // namespace stepwell
