#include "runtime/execution_context.hpp"

#include <format>

namespace stepwell::engine {

Task<Outcome> catch_errors(RunContext& run, const std::string& path, Task<Outcome> work) {
  try {
    Outcome outcome = co_await std::move(work);
    if (outcome.get_value().depth() <= max_value_depth) co_return outcome;
    co_return Failure{"expression_error", std::format("the output is nested more than {} levels deep", max_value_depth),
                      path};
  } catch (const StoreError&) {
    run.abort_with_error(std::current_exception());
  } catch (const Error& error) {
    co_return Failure{error.code(), run.get_redactor().apply(std::string(error.what())), path};
  } catch (...) {
    run.abort_with_error(std::current_exception());
  }
  co_return Outcome::stopped();
}

}  // namespace stepwell::engine
