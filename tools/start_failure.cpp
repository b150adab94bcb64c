#include "start_failure.hpp"

#include <cerrno>
#include <format>

#include <stepwell/base/text.hpp>

namespace stepwell::tools {

AttemptResult make_start_failure(const Program& program, const std::system_error& error) {
  using Kind = AttemptResult::Kind;
  const std::string reason = std::format("cannot start {}: {}", quote(program.arguments.front()), error.what());
  switch (error.code().value()) {
    case EMFILE:
    case ENFILE:
      return {.kind = Kind::transient, .reason = reason, .out_of_file_descriptors = true};
    case EAGAIN:
    case ENOMEM:
    case ETXTBSY:
      return {.kind = Kind::transient, .reason = reason};
    case E2BIG:
      return {.kind = Kind::refusal, .reason = "The arguments are too long for this tool."};
    case EILSEQ:
      return {.kind = Kind::refusal, .reason = "This tool cannot take a NUL character in its arguments."};
    case EACCES:
      return {.kind = Kind::misconfigured, .reason = reason + " (is it executable?)"};
    case ENOEXEC:
      return {.kind = Kind::misconfigured, .reason = reason + " (a script needs a #! line)"};
    case ENOENT:
      return {
          .kind = Kind::misconfigured,
          .reason = reason + (program.sandbox ? " (a sandbox needs bubblewrap's bwrap in PATH)"
                                              : " (check its path, its cwd, and a script's #! line and line endings)")};
    default:
      return {.kind = Kind::misconfigured, .reason = reason};
  }
}

}  // namespace stepwell::tools
