#include <algorithm>

#include <boost/asio/this_coro.hpp>
#include <sysexits.h>

#include <stepwell/base/async.hpp>
#include <stepwell/base/encoding.hpp>
#include <stepwell/base/offload.hpp>
#include <stepwell/base/text.hpp>
#include <stepwell/tools/command.hpp>

#include "child_process.hpp"
#include "sandbox/layout.hpp"

namespace stepwell::tools {
namespace {

using Kind = AttemptResult::Kind;

Task<AttemptResult> read_command_result(const Command& command, ChildProcess& child) {
  const ExitStatus& exit_status = child.finish();
  if (!exit_status.has_run) co_return child.make_sandbox_failure();
  const int code = exit_status.code;
  if (code == 0) {
    AttemptResult attempt;
    co_await offload_call_if(child.output.size() > max_inline_bytes,
                             [&] { attempt = read_output(child.output, command.json_output, command.encoding); });
    co_return attempt;
  }

  std::string message =
      truncate_with_ellipsis(trim(decode_diagnostic(child.output, command.encoding)), ChildProcess::max_stderr_bytes);
  const std::string stderr_text = child.get_stderr_tail(ChildProcess::max_stderr_bytes, command.encoding);
  if (!message.empty() && !stderr_text.empty()) message += '\n';
  message += stderr_text;
  if (code == EX_DATAERR && !message.empty()) co_return AttemptResult{.kind = Kind::refusal, .reason = message};

  const std::string reason =
      message.empty() ? exit_status.description : exit_status.description + ": " + message + child.get_sandbox_hint();
  const bool is_refusal_exit = std::ranges::contains(command.refusal_exits, code);
  if (code == EX_TEMPFAIL && !is_refusal_exit) co_return AttemptResult{.kind = Kind::transient, .reason = reason};
  const bool is_refusal = is_refusal_exit || code == EX_DATAERR || (code > 0 && !command.has_effect);
  co_return AttemptResult{.kind = is_refusal ? Kind::refusal : Kind::unknown, .reason = reason};
}

}  // namespace

Task<AttemptResult> run_command(const Command& command, std::stop_token stop) {
  const Executor executor = co_await boost::asio::this_coro::executor;
  const auto layout = co_await plan_sandbox(command.program, stop);
  if (!layout) co_return layout.error();
  AsyncConditionVariable activity;
  std::optional<ChildProcess> child;
  try {
    const Descriptor input = create_memory_file(command.input);
    child.emplace(executor, command.program, *layout, input.get(), [&activity] { activity.notify_all(); });
  } catch (const std::system_error& error) {
    co_return make_start_failure(command.program, error);
  }

  while (true) {
    const bool has_exited = child->read_streams();
    if (child->output.size() > max_result_bytes) co_return make_output_limit_result();
    if (has_exited) co_return co_await read_command_result(command, *child);
    if (stop.stop_requested()) co_return AttemptResult{.kind = Kind::unknown, .reason = "it was stopped"};
    child->watch();
    co_await activity.wait(stop);
  }
}

}  // namespace stepwell::tools
