#include "testing/tool_recorder.hpp"

#include <algorithm>
#include <format>

#include <stepwell/base/text.hpp>
#include <stepwell/tools/functions.hpp>

namespace stepwell::testing {
namespace {

using AttemptKind = tools::AttemptResult::Kind;

tools::AttemptResult call_stub(const TestEngine::Stub& stub, const Json& args) try {
  return {.value = stub(args)};
} catch (...) {
  return tools::make_function_result(std::current_exception(), nullptr);
}

}  // namespace

bool ToolRecorder::Entry::may_have_happened() const {
  return !outcome || outcome->kind == AttemptKind::result || outcome->kind == AttemptKind::unknown;
}

void ToolRecorder::add_stub(const std::string& name, TestEngine::Stub stub) {
  const std::lock_guard lock(mutex_);
  stubs_[name] = std::move(stub);
}

void ToolRecorder::allow_real_tool(const std::string& name) {
  const std::lock_guard lock(mutex_);
  stubs_.erase(name);
  real_tool_names_.insert(name);
}

void ToolRecorder::validate_stubs(const Tools& tools, const workflows::Plan& plan) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, function] : tools.functions()) known_tool_names_.insert(name);
  for (const auto& [id, tool] : plan.tools) {
    if (!std::holds_alternative<const workflows::Agent*>(tool.body)) known_tool_names_.insert(tool.name);
  }
  for (const auto& [name, stub] : stubs_) {
    if (known_tool_names_.contains(name)) continue;
    const auto match = find_closest_match(name, std::vector(known_tool_names_.begin(), known_tool_names_.end()));
    throw Error("invalid_usage", std::format("there is a stub for {}, but no such tool{}", quote(name),
                                             match ? "; did you mean " + quote(*match) + "?" : ""));
  }
}

Tools ToolRecorder::wrap_tools(const Tools& tools) {
  Tools wrapped_tools;
  for (const auto& [name, schema] : tools.types()) wrapped_tools.type(name, schema);
  for (const auto& [name, function] : tools.functions()) {
    ToolFunction wrapped = function;
    if (function.coroutine) {
      wrapped.coroutine = [this, coroutine = function.coroutine](const Json& args, Call& call) {
        return await_and_record(coroutine(args, call), call);
      };
    } else {
      wrapped.plain = [this, plain = function.plain](const Json& args, Call& call) {
        try {
          Json value = plain(args, call);
          finish_attempt(call, nullptr, value);
          return value;
        } catch (...) {
          finish_attempt(call, std::current_exception(), nullptr);
          throw;
        }
      };
    }
    wrapped_tools.add(std::move(wrapped));
  }
  return wrapped_tools;
}

Task<Json> ToolRecorder::await_and_record(Task<Json> task, const Call& call) {
  try {
    Json value = co_await std::move(task);
    finish_attempt(call, nullptr, value);
    co_return value;
  } catch (...) {
    finish_attempt(call, std::current_exception(), nullptr);
    throw;
  }
}

std::optional<tools::AttemptResult> ToolRecorder::start_attempt(const std::string& run_id, const std::string& path,
                                                                const workflows::Tool& tool, const Json& args,
                                                                std::optional<tools::AttemptResult> user_result) {
  std::unique_lock lock(mutex_);
  const std::size_t index = last_entry_indexes_[{run_id, path}] = entries_.size();
  entries_.push_back({.call = {run_id, path, tool.name, args}, .effect = tool.effect});
  std::optional<tools::AttemptResult> result = std::move(user_result);
  if (const auto found = stubs_.find(tool.name); !result && found != stubs_.end()) {
    // The stub may call `record_effect`.
    lock.unlock();
    result = call_stub(found->second, args);
    lock.lock();
  } else if (!result && tool.effect != Effect::none && !std::holds_alternative<workflows::Function>(tool.body) &&
             !real_tool_names_.contains(tool.name)) {
    result = {
        .kind = AttemptKind::misconfigured,
        .reason = "it has an effect, so the TestEngine did not run it: call stub_tool, stub_result or use_real_tool"};
  }
  if (!result) running_calls_.emplace(run_id, path);
  return entries_[index].outcome = std::move(result);
}

void ToolRecorder::finish_attempt(const Call& call, const std::exception_ptr& exception, const Json& value) {
  const std::lock_guard lock(mutex_);
  const auto last = last_entry_indexes_.find({call.run_id(), call.path()});
  if (last == last_entry_indexes_.end()) return;
  // The engine ignores what comes after the timeout, with or without a crash.
  entries_[last->second].outcome = call.stop_token().stop_requested()
                                       ? tools::AttemptResult{.kind = AttemptKind::unknown}
                                       : tools::make_function_result(exception, value);
}

void ToolRecorder::handle_event(const std::string& run_id, const Event& event) {
  const std::lock_guard lock(mutex_);
  const CallKey key(run_id, event.path);
  if (event.kind == Event::Kind::run_stopped) {
    running_calls_.clear();
  } else if (event.kind == Event::Kind::call_started) {
    open_intents_.insert(key);
    crashed_calls_.erase(key);
    // An intent commits before its attempt starts, so any entry belongs to an earlier attempt. A call without an effect
    // has no intent.
    if (!running_calls_.contains(key)) last_entry_indexes_.erase(key);
  } else if (event.kind == Event::Kind::call_ended || event.kind == Event::Kind::attempt_failed) {
    open_intents_.erase(key);
    crashed_calls_.erase(key);
    running_calls_.extract(key);
    if (event.kind == Event::Kind::call_ended) running_calls_.erase(key);
  }
}

void ToolRecorder::handle_crash() {
  const std::lock_guard lock(mutex_);
  running_calls_.clear();
  for (const CallKey& key : std::exchange(open_intents_, {})) {
    // An attempt with an unknown outcome would be in doubt without the crash too.
    const auto last = last_entry_indexes_.find(key);
    const Entry* entry = last == last_entry_indexes_.end() ? nullptr : &entries_[last->second];
    if (entry == nullptr || !entry->outcome || entry->outcome->kind != AttemptKind::unknown) crashed_calls_.insert(key);
  }
}

bool ToolRecorder::is_tool_running() const {
  const std::lock_guard lock(mutex_);
  return !running_calls_.empty();
}

bool ToolRecorder::is_in_doubt_by_crash(const std::string& run_id, const std::string& path) const {
  const std::lock_guard lock(mutex_);
  return crashed_calls_.contains({run_id, path});
}

Decision ToolRecorder::take_resolution(const std::string& run_id, const std::string& path) {
  const std::lock_guard lock(mutex_);
  crashed_calls_.erase({run_id, path});
  const auto last = last_entry_indexes_.find({run_id, path});
  if (last == last_entry_indexes_.end() || !entries_[last->second].may_have_happened())
    return Decision::did_not_happen();
  const std::optional<tools::AttemptResult>& outcome = entries_[last->second].outcome;
  return outcome ? Decision::happened(outcome->value) : Decision::happened();
}

void ToolRecorder::record_effect(std::string description) {
  const std::lock_guard lock(mutex_);
  entries_.push_back({.description = std::move(description)});
}

std::vector<RecordedCall> ToolRecorder::get_calls() const {
  const std::lock_guard lock(mutex_);
  std::vector<RecordedCall> calls;
  for (const Entry& entry : entries_) {
    if (!entry.description) calls.push_back(entry.call);
  }
  return calls;
}

std::vector<std::string> ToolRecorder::get_effects() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> effects;
  std::set<CallKey> counted_calls;
  for (const Entry& entry : entries_) {
    if (entry.description) effects.push_back(*entry.description);
    if (entry.effect == Effect::none || !entry.may_have_happened()) continue;
    if (entry.effect == Effect::once || counted_calls.emplace(entry.call.run_id, entry.call.path).second)
      effects.push_back(entry.call.tool + ' ' + entry.call.args.dump());
  }
  return effects;
}

}  // namespace stepwell::testing
