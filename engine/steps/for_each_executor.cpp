#include "steps/for_each_executor.hpp"

#include <format>

#include <stepwell/base/offload.hpp>
#include <stepwell/engine/path.hpp>

namespace stepwell::engine {
namespace {

constexpr std::size_t outputs_per_yield = 8192;

class ForEachExecutor {
 public:
  ForEachExecutor(const ExecutionContext& context, const workflows::ForEach& for_each, const std::string& path,
                  SuspendedItems& state, ItemFunction execute_item)
      : context_(context),
        for_each_(for_each),
        path_(path),
        state_(state),
        execute_item_(std::move(execute_item)),
        open_count_(state.dormant.size() + state.woken.size()) {}

  Task<Outcome> execute();

 private:
  std::string get_item_path(std::size_t index) const { return join_path(path_, std::to_string(index)); }
  const StepState& get_item_state(std::size_t index) const {
    return context_.run->get_projection().get_step(get_item_path(index));
  }
  std::optional<std::size_t> take_next_index(bool is_draining);

  const ExecutionContext& context_;
  const workflows::ForEach& for_each_;
  const std::string& path_;
  SuspendedItems& state_;
  ItemFunction execute_item_;
  std::size_t open_count_;  // of the items that have been entered, and have not succeeded
  bool has_stopped_item_ = false;
};

Task<Outcome> ForEachExecutor::execute() {
  TaskGroup group(
      context_,
      [this](const ExecutionContext& inner, std::size_t index, const std::string& path) {
        return execute_item_(inner, path, state_.items[index], index);
      },
      [this](std::size_t /*index*/, const Json& /*output*/) { --open_count_; },
      static_cast<std::size_t>(for_each_.concurrency));
  group.set_refill([&] {
    if (const auto index = take_next_index(group.is_draining())) group.add_task(*index, get_item_path(*index));
  });
  state_.on_wake = [&group] { group.notify(); };
  const Outcome outcome = co_await group.join();
  state_.on_wake = nullptr;
  state_.dormant.insert_range(group.get_suspended_indexes());

  if (!outcome.has_value()) co_return outcome;
  if (!state_.dormant.empty()) co_return Outcome::suspended();
  Json::Items outputs(state_.items.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = get_item_state(i).output;
    if ((i + 1) % outputs_per_yield == 0) co_await yield_to_executor();
  }
  co_return Outcome(Json::array(std::move(outputs)));
}

std::optional<std::size_t> ForEachExecutor::take_next_index(bool is_draining) {
  if (!state_.woken.empty()) return state_.woken.extract(state_.woken.begin()).value();
  // An item that is cancelled runs once more, to release what it holds.
  if (is_draining && !state_.dormant.empty()) return state_.dormant.extract(state_.dormant.begin()).value();
  if (state_.next_index == state_.items.size()) return std::nullopt;

  // Items start in order. One that has started is always entered, as it may have a call to resolve.
  if (!get_item_state(state_.next_index).is_started) {
    // An item that waits frees its slot in the group, but under an explicit `concurrency` it still counts.
    if (for_each_.is_concurrency_explicit && std::cmp_greater_equal(open_count_, for_each_.concurrency))
      return std::nullopt;
    if (is_draining && std::exchange(has_stopped_item_, true)) return std::nullopt;
  }
  ++open_count_;
  return state_.next_index++;
}

}  // namespace

Task<Outcome> execute_items(const ExecutionContext& context, const workflows::ForEach& for_each,
                            const std::string& path, ItemFunction execute_item) {
  auto& suspended_items = context.run->get_wakeups().suspended_items;
  auto state = suspended_items.find(path);
  if (state == suspended_items.end()) {
    Json items = for_each.items.evaluate(*context.scope);
    if (!items.is_array())
      throw Error("expression_error", std::format("for_each needs a list, and got {}", items.kind_name()));
    state = suspended_items.emplace(path, SuspendedItems{std::move(items)}).first;
  }
  const Outcome outcome =
      co_await ForEachExecutor(context, for_each, path, state->second, std::move(execute_item)).execute();
  if (!outcome.is_suspended() || context.is_stopping()) suspended_items.erase(state);
  co_return outcome;
}

}  // namespace stepwell::engine
