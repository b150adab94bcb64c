// Helpers that the tool tests share.
#pragma once

#include <algorithm>
#include <functional>
#include <sstream>
#include <thread>

#include <stepwell/base/file.hpp>
#include <stepwell/base/names.hpp>
#include <stepwell/tools/command.hpp>

#include "support/event_loop.hpp"
#include "support/http_test_server.hpp"
#include "support/matchers.hpp"
#include "support/skip.hpp"
#include "support/temporary_directory.hpp"
#include "support/wait_until.hpp"

namespace stepwell::test {

inline const std::string test_source_directory = STEPWELL_SOURCE_DIR "/tests/tools/";

/// Returns a string such as "refusal: not today" or "result: 42".
inline std::string format_attempt(const tools::AttemptResult& attempt) {
  const bool result = attempt.kind == tools::AttemptResult::Kind::result;
  return std::string(enum_to_string(attempt.kind)) + ": " + (result ? attempt.value.text() : attempt.reason);
}

/// Returns the interpreter that has the packages of requirements.txt, or reports a skip and returns an empty string.
inline std::string find_python() {
  const char* found = std::getenv("STEPWELL_TEST_PYTHON");
  if (found == nullptr || *found == '\0') skip_test("STEPWELL_TEST_PYTHON is not set");
  return found != nullptr ? found : "";
}

/// Returns whether the shell `command` succeeds, and reports a skip if it does not.
inline bool is_command_available(const std::string& command) {
  const bool is_available = std::system((command + " >/dev/null 2>&1").c_str()) == 0;
  if (!is_available) skip_test("this command fails: " + command);
  return is_available;
}

inline bool is_sandbox_available() {
  return is_command_available("bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true");
}

/// Returns the messages with `method` that faulty_mcp_server.py has logged in `directory`.
inline Json::Items read_logged_messages(const TemporaryDirectory& directory, std::string_view method) {
  Json::Items found;
  std::istringstream lines(read_text(directory / "mcp.log"));
  for (std::string line; std::getline(lines, line);) {
    if (const auto message = Json::try_parse(line); message && (*message)["method"] == method)
      found.push_back(*message);
  }
  return found;
}

}  // namespace stepwell::test
