#include "child_process.hpp"

#include <poll.h>

#include <stepwell/base/encoding.hpp>
#include <stepwell/base/file.hpp>
#include <stepwell/base/text.hpp>

#include "sandbox/hints.hpp"

namespace stepwell::tools {

ChildProcess::ChildProcess(const Executor& executor, const Program& program, const SandboxLayout& layout, int input,
                           const std::function<void()>& on_ready)
    : is_sandboxed_(program.sandbox) {
  // Starting a process needs up to seven descriptors, and a sandbox six more.
  if (!has_spare_descriptors(program.sandbox ? 18 : 12)) throw std::system_error(EMFILE, std::generic_category());
  {
    Pipe out;
    Pipe err;
    stdout_.emplace(executor, std::move(out.read_end), DescriptorWatcher::Direction::reading, on_ready);
    stderr_.emplace(executor, std::move(err.read_end), DescriptorWatcher::Direction::reading, on_ready);
    process_.emplace(program, layout, std::array{input, out.write_end.get(), err.write_end.get()});
  }
  try {
    exit_watcher_.emplace(executor, process_->open_pidfd(), DescriptorWatcher::Direction::reading, on_ready);
  } catch (const std::exception& error) {
    // The process has started, so this must not be reported as a start failure. It counts as exited; `finish` kills it.
    stderr_text_ = std::string("it could not be watched: ") + error.what();
  }
}

void ChildProcess::watch() {
  for (auto* watcher : {&stdout_, &stderr_, &exit_watcher_}) {
    if (*watcher) (*watcher)->watch();
  }
}

void ChildProcess::cancel_wait() {
  for (auto* watcher : {&stdout_, &stderr_, &exit_watcher_}) {
    if (*watcher) (*watcher)->cancel_wait();
  }
}

bool ChildProcess::read_streams() {
  const bool has_exited = wait_for_exit(Duration::zero());
  stdout_->read_into(output);
  stderr_->read_into(stderr_text_);
  if (stderr_text_.size() > 4 * max_stderr_bytes) stderr_text_.erase(0, stderr_text_.size() - 2 * max_stderr_bytes);
  return has_exited;
}

bool ChildProcess::wait_for_exit(Duration timeout) {
  if (!exit_watcher_) return true;
  pollfd exit{.fd = exit_watcher_->get(), .events = POLLIN};
  return poll(&exit, 1, static_cast<int>(timeout.count())) > 0;
}

std::string ChildProcess::get_stderr_tail(std::size_t max_bytes, std::string_view encoding) const {
  const std::string text = decode_diagnostic(stderr_text_, encoding);
  if (text.size() <= max_bytes) return std::string(trim(text));
  return "…" + std::string(trim(std::string_view(text).substr(truncate_utf8(text, text.size() - max_bytes).size())));
}

std::string ChildProcess::get_sandbox_hint() const { return is_sandboxed_ ? find_sandbox_hint(stderr_text_) : ""; }

AttemptResult ChildProcess::make_sandbox_failure() const {
  return {.kind = AttemptResult::Kind::misconfigured,
          .reason = "it could not be started in a sandbox: " + get_stderr_tail(max_stderr_bytes) + get_sandbox_hint()};
}

}  // namespace stepwell::tools
