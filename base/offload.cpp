#include <algorithm>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <stepwell/base/async.hpp>
#include <stepwell/base/offload.hpp>

namespace stepwell {
namespace {

Executor get_offload_executor() {
  static boost::asio::thread_pool pool(1);
  return pool.get_executor();
}

Task<> call_function(std::function<void()> function) {
  function();
  co_return;
}

/// Subtracts the approximate length of the text of `value` from `byte_budget`, and returns whether any of it remains.
bool fits_byte_budget(const Json& value, std::int64_t& byte_budget) {
  constexpr std::int64_t bytes_per_value = 8;
  byte_budget -= bytes_per_value + std::ssize(value.string_or(""));
  const auto fits_item = [&](const Json& item) { return fits_byte_budget(item, byte_budget); };
  const auto fits_member = [&](const Json::Member& member) {
    byte_budget -= std::ssize(member.key);
    return fits_item(member.value);
  };
  return byte_budget > 0 && std::ranges::all_of(value.items(), fits_item) &&
         std::ranges::all_of(value.members(), fits_member);
}

}  // namespace

bool is_large_value(const Json& value) {
  std::int64_t byte_budget = max_inline_bytes;
  return !fits_byte_budget(value, byte_budget);
}

Task<> offload_call(std::function<void()> function) {
  return run_on(get_offload_executor(), call_function(std::move(function)));
}

Task<> offload_call_if(bool is_expensive, std::function<void()> function) {
  return is_expensive ? offload_call(std::move(function)) : call_function(std::move(function));
}

Task<> yield_to_executor() {
  co_await boost::asio::post(co_await boost::asio::this_coro::executor, boost::asio::use_awaitable);
}

void offload_destruction(std::shared_ptr<void> value) {
  post(get_offload_executor(), [value = std::move(value)] {});
}

}  // namespace stepwell
