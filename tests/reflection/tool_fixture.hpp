// Calls registered tools directly, with no engine.
#pragma once

#include <exception>
#include <string>
#include <string_view>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <stepwell/tools/tools.hpp>

#include "support/matchers.hpp"

namespace stepwell::test {

struct ToolFixture {
  const Signature& get_signature(const std::string& name) const { return tools.functions().at(name).signature; }

  /// Returns the result of the tool `name`, or throws what it throws.
  Json call_tool(const std::string& name, std::string_view args = "{}") const {
    const ToolFunction& tool = tools.functions().at(name);
    Call call({.run_id = "run-1", .idempotency_key = "key-1"});
    if (tool.plain) return tool.plain(Json::parse(args), call);
    boost::asio::io_context context;
    Json result;
    // The arguments are destroyed before the coroutine starts.
    boost::asio::co_spawn(context, tool.coroutine(Json::parse(args), call),
                          [&](const std::exception_ptr& error, Json value) {
                            if (error) std::rethrow_exception(error);
                            result = std::move(value);
                          });
    context.run();
    return result;
  }

  /// Returns the type and the message of the exception that the tool `name` throws.
  std::string get_failure(const std::string& name, std::string_view args = "{}") const {
    try {
      return "no exception: " + call_tool(name, args).dump();
    } catch (const Refusal& error) {
      return std::string("refusal: ") + error.what();
    } catch (const Transient& error) {
      return std::string("transient: ") + error.what();
    } catch (const std::exception& error) {
      return std::string("unknown: ") + error.what();
    }
  }

  Tools tools;
};

/// Suspends the calling coroutine once, so that AddressSanitizer reports any argument that it does not keep alive.
inline Task<> suspend_once() {
  co_await boost::asio::post(co_await boost::asio::this_coro::executor, boost::asio::use_awaitable);
}

}  // namespace stepwell::test
