#include "agent/agent_executor.hpp"

#include <algorithm>

#include "agent/history_summarizer.hpp"
#include "agent/request_builder.hpp"
#include "agent/session.hpp"
#include "agent/turn_processor.hpp"
#include "runtime/result_cache.hpp"

namespace stepwell::engine {
namespace {

/// Distinguishes `agent` from every other in `plan`, even one of the same name.
std::string get_agent_index(const workflows::Agent& agent, const workflows::Plan& plan) {
  const auto found = std::ranges::find(plan.agents, &agent, [](const workflows::Agent& each) { return &each; });
  return std::to_string(found - plan.agents.begin());
}

class AgentExecutor {
 public:
  AgentExecutor(const ExecutionContext& context, const workflows::Agent& agent, const Json& args,
                const std::string& path)
      : context_(context, agent, args, path) {}

  Task<Outcome> execute() {
    if (context_.agent.session && !context_.get_projection().creation.session.empty()) return run_in_session();
    return context_.agent.cache ? run_with_cache() : run_loop({});
  }

 private:
  Task<Outcome> run_loop(MessageAdded prompt);
  Task<Outcome> run_in_session();
  Task<Outcome> run_with_cache();
  void append_prompt(const MessageAdded& prompt);

  AgentContext context_;
  Transcript transcript_;
  TurnMonitor monitor_{context_};
  RequestBuilder requests_{context_, transcript_, monitor_};
  HistorySummarizer summarizer_{context_, transcript_};
  TurnProcessor processor_{context_, monitor_};
};

/// The agent loop. A turn that the journal holds passes through the same code, and costs no request and no call.
Task<Outcome> AgentExecutor::run_loop(MessageAdded prompt) {
  if (!context_.get_conversation().prompt) {
    if (context_.execution.is_stopping()) co_return Outcome::stopped();
    append_prompt(prompt);
  }
  const Conversation& conversation = context_.get_conversation();
  for (std::size_t index = 0;; ++index) {
    if (index == conversation.turns.size()) {
      if (context_.execution.is_stopping()) co_return Outcome::stopped();
      transcript_.append_new_turns(context_.get_projection(), conversation);
      if (context_.agent.history.summarize) {
        if (Outcome outcome = co_await summarizer_.summarize_history(); !outcome.has_value()) co_return outcome;
      }
      TurnRequest request = requests_.build_next_request();
      if (Outcome outcome = co_await execute_model_request(context_.execution, request); !outcome.has_value())
        co_return outcome;
    }
    const Turn& turn = conversation.turns[index];
    if (Outcome outcome = co_await processor_.process_turn(turn); !outcome.has_value()) co_return outcome;
    if (const auto& answer = processor_.get_answer()) co_return Outcome(answer->value);
    if (auto failure = monitor_.check_turn(turn)) co_return std::move(*failure);
  }
}

void AgentExecutor::append_prompt(const MessageAdded& prompt) {
  JournalWriter& journal = context_.run.get_journal();
  if (std::string text = requests_.render_instructions();
      !text.empty() && context_.get_conversation().instructions.empty()) {
    journal.append_event(make_event(context_.path, MessageAdded(), "system", std::move(text)));
  }
  journal.append_event(make_event(context_.path, prompt, "user", requests_.render_prompt()));
}

Task<Outcome> AgentExecutor::run_in_session() {
  RunContext& run = context_.run;
  Session session(context_.execution, context_.path);
  if (Outcome outcome = co_await session.acquire(context_.agent.history, transcript_); !outcome.has_value())
    co_return outcome;

  const Outcome outcome =
      co_await catch_errors(run, context_.path, run_loop({.session_segment = session.get_segment_index()}));
  // A run that will be resumed keeps the session. One that has ended in any way stores its messages in it.
  const bool will_resume =
      outcome.is_suspended() ? !run.is_abandoned() : outcome.is_stopped() && run.get_release_scope().is_draining();
  if (will_resume) co_return outcome;
  if (const Conversation& conversation = context_.get_conversation(); conversation.turns.empty()) {
    session.release(nullptr);
  } else {
    transcript_.append_new_turns(context_.get_projection(), conversation, outcome.has_value());
    if (context_.agent.history.summarize) summarizer_.apply_latest_summary();
    session.release(transcript_.make_segment());
  }
  co_return outcome;
}

Task<Outcome> AgentExecutor::run_with_cache() {
  RunContext& run = context_.run;
  const workflows::Agent& agent = context_.agent;
  std::string models;
  for (const ModelRoute* route : context_.get_routes()) models += route->name + ' ';
  const std::string key =
      make_cache_key(run, {get_agent_index(agent, run.get_plan()), models, requests_.render_instructions(),
                           requests_.render_prompt(), context_.args.canonical(),
                           agent.tools.empty() ? "" : context_.execution.file_scope->find("input")->canonical()});
  if (!context_.get_conversation().prompt) {
    const std::optional<Json> cached = co_await read_cache(run, key);
    // An entry of store format 1 may hold chat-template residue.
    if (cached &&
        (agent.output || parse_answer(cached->string_or(""), *context_.toolset).value_or(Json()) == *cached)) {
      // A check may read more than the prompt does.
      ParsedOutput answer = *cached;
      if (Outcome outcome = co_await processor_.check_answer(answer, "cached"); !outcome.has_value()) co_return outcome;
      if (answer) co_return Outcome(*answer);
    }
  }
  const Outcome outcome = co_await run_loop({});
  // A cached answer must not replace an effect.
  if (outcome.has_value() && !contains_path_under(context_.get_projection().effect_paths, context_.path)) {
    run.get_journal().write_keys({make_cache_write(run, key, processor_.get_answer()->original, *agent.cache)});
  }
  co_return outcome;
}

}  // namespace

Task<Outcome> execute_agent(const ExecutionContext& context, const workflows::Agent& agent, const Json& args,
                            const std::string& path) {
  co_return co_await AgentExecutor(context, agent, args, path).execute();
}

}  // namespace stepwell::engine
