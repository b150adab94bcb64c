#include <csignal>
#include <format>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tool_test_helpers.hpp"

namespace stepwell::test {
namespace {

struct CommandFixture {
  explicit CommandFixture(bool sandbox = false) {
    command.program = {.base_directory = directory.path(), .cwd = directory.path(), .sandbox = sandbox};
  }

  Task<tools::AttemptResult> start(const std::string& script) {
    command.program.arguments = {"bash", "--norc", "-c", script};
    return tools::run_command(command, loop.stop.get_token());
  }
  std::string run(const std::string& script) { return format_attempt(loop.run(start(script))); }
  std::string run_file(const std::string& file) {
    command.program.arguments = {file};
    return format_attempt(loop.run(tools::run_command(command, {})));
  }

  TemporaryDirectory directory;
  EventLoop loop;
  tools::Command command;
};

/// Starts a background grandchild. It and its ancestors in the script hold a lock on the file `held`.
constexpr const char* start_grandchild = "exec 9<held; (sleep 600 & flock 9) ; ";

bool is_file_locked(const TemporaryDirectory& directory) {
  const int file = open((directory / "held").c_str(), O_RDONLY | O_CLOEXEC);
  const bool is_locked = flock(file, LOCK_EX | LOCK_NB) != 0;
  close(file);
  return is_locked;
}

TEST_CASE("a command's exit status determines the outcome") {
  CommandFixture fixture;
  CHECK(fixture.run("echo fine; echo aside >&2") == "result: fine");
  CHECK(fixture.run("echo no; echo such order >&2; exit 65") == "refusal: no\nsuch order");
  CHECK(fixture.run("echo busy >&2; exit 75") == "transient: exit 75: busy");
  CHECK(fixture.run("exit 1") == "unknown: exit 1");
  fixture.command.refusal_exits = {1};
  CHECK(fixture.run("exit 1") == "refusal: exit 1");
  fixture.command.has_effect = false;
  CHECK(fixture.run("exit 2") == "refusal: exit 2");
  CHECK(fixture.run("kill -9 $$") == "unknown: ended by signal 9");
}

TEST_CASE("a command reads its input, and its output is JSON only if json_output is set") {
  CommandFixture fixture;
  fixture.command.input = R"({"n": 1})";
  fixture.command.json_output = true;
  CHECK(fixture.run("cat") == R"(result: {"n":1})");
  CHECK_THAT(fixture.run("echo done"), Has("unknown: its output is not JSON"));
}

TEST_CASE("a command that cannot start is reported with the cause") {
  CommandFixture fixture;
  CHECK_THAT(fixture.run_file("./absent.sh"), Has("broken: cannot start './absent.sh'"));
  fixture.directory.write("plain.sh", "echo hello");
  CHECK_THAT(fixture.run_file("./plain.sh"), Has("is it executable?"));
}

TEST_CASE("a command with its own PATH is looked up there") {
  CommandFixture fixture;
  fixture.directory.write("bin/true", "#!/bin/sh\necho mine");
  fixture.command.program.env["PATH"] = "/nowhere:bin";
  CHECK(fixture.run_file("true") == "result: mine");
}

TEST_CASE("a command gets only its own variables and descriptors") {
  const bool sandbox = GENERATE(false, true);
  if (sandbox && !is_sandbox_available()) return;
  const ScopedEnvVar engine_variable("PLANTED", "the engine's");
  const int inheritable = open("/dev/null", O_RDONLY);
  CommandFixture fixture(sandbox);
  fixture.command.program.env["GIVEN"] = "$(a b)\n--bind";
  CHECK(fixture.run("echo \"[$PLANTED][$GIVEN]\"") == "result: [][$(a b)\n--bind]");
  CHECK(fixture.run("ls /proc/$$/fd; true") == "result: 0\n1\n2");
  close(inheritable);

  fixture.command.program.env["GIVEN"] = std::string("a\0b", 3);
  CHECK_THAT(fixture.run("true"), Has("refusal: This tool cannot take a NUL"));
  fixture.command.program.env["GIVEN"] = std::string(200'000, 'x');
  CHECK_THAT(fixture.run("true"), Has("refusal: The arguments are too long"));
}

TEST_CASE("a command that floods a pipe or never reads its input cannot hang the caller") {
  CommandFixture fixture;
  fixture.command.input = std::string(8 << 20, 'x');
  CHECK(fixture.run("echo unread") == "result: unread");
  CHECK(fixture.run("cat /dev/zero") == "unknown: it wrote more than 64 MiB");

  const std::string large_stderr = fixture.run("yes noise | head -c 20000000 >&2; echo the cause >&2; exit 65");
  CHECK(large_stderr.size() < 300'000);
  CHECK(large_stderr.ends_with("the cause"));
  CHECK(format_attempt(fixture.loop.run(fixture.start("yes >&2"), Duration(200))) == "unknown: it was stopped");
}

TEST_CASE("a command's grandchildren end with its attempt, and with the engine") {
  const bool sandbox = GENERATE(false, true);
  if (sandbox && !is_sandbox_available()) return;
  CommandFixture fixture(sandbox);
  fixture.directory.write("held", "");
  const auto is_locked = [&fixture] { return is_file_locked(fixture.directory); };
  // In a sandbox, even a process in a new session is killed.
  const std::string long_running_script =
      std::string(start_grandchild) + (sandbox ? "setsid -w sleep 600" : "sleep 600");

  SECTION("when it exits, though they hold its stdout") {
    CHECK(fixture.run(std::string(start_grandchild) + "echo left") == "result: left");
  }
  SECTION("when it is stopped") {
    std::optional<tools::AttemptResult> attempt;
    fixture.loop.start(fixture.start(long_running_script), attempt);
    REQUIRE(wait_until([&] {
      fixture.loop.context.poll();
      return is_locked();
    }));
    fixture.loop.stop.request_stop();
    fixture.loop.context.run();
    CHECK(format_attempt(attempt.value()) == "unknown: it was stopped");
  }
  SECTION("when the engine is killed") {
    const pid_t engine = fork();
    REQUIRE(engine >= 0);
    if (engine == 0) {
      EventLoop own;
      own.run(fixture.start(long_running_script));
      _exit(0);
    }
    CHECK(wait_until(is_locked));
    kill(engine, SIGKILL);
    waitpid(engine, nullptr, 0);
  }
  CHECK(wait_until([&is_locked] { return !is_locked(); }));
}

TEST_CASE("a stopped command's descendants end with it, even outside its process group") {
  CommandFixture fixture;
  fixture.directory.write("held", "");
  const std::string launcher = GENERATE("setsid -w", "timeout 30");
  std::optional<tools::AttemptResult> attempt;
  fixture.loop.start(fixture.start(launcher + " flock held sleep 30; true"), attempt);
  fixture.loop.context.poll();
  REQUIRE(wait_until([&fixture] { return is_file_locked(fixture.directory); }));
  fixture.loop.stop.request_stop();
  fixture.loop.context.run();
  CHECK(format_attempt(attempt.value()) == "unknown: it was stopped");
  CHECK(wait_until([&fixture] { return !is_file_locked(fixture.directory); }, std::chrono::seconds(10)));
}

TEST_CASE("a sandbox can write only to its writable directories and its own /tmp") {
  if (!is_sandbox_available()) return;
  CommandFixture fixture(true);
  const TemporaryDirectory outside;
  fixture.directory.write("out/kept", "seen");
  fixture.command.program.writable = {fixture.directory / "out"};
  CHECK(fixture.run("cat out/kept; echo new > out/new") == "result: seen");
  CHECK(read_text(fixture.directory / "out/new") == "new\n");
  CHECK_THAT(fixture.run("echo new > new"), Has("Read-only file system"));
  CHECK(fixture.run("test -w /etc || test -w /usr || test -w /proc/sys/kernel/hostname || echo no") == "result: no");

  const std::string hidden = outside.write("hidden", "the host's");
  CHECK(fixture.run(std::format("test -e {0} || (mkdir -p $(dirname {0}); echo own | tee {0})", hidden)) ==
        "result: own");
  CHECK(read_text(hidden) == "the host's");
}

TEST_CASE("a sandbox has no network, no capability, and no view of other processes or of /run") {
  if (!is_sandbox_available()) return;
  HttpTestServer server([](const ReceivedRequest&, Responder& responder) { responder.reply(200, ""); });
  const std::string connect_script = std::format("exec 7<>/dev/tcp/127.0.0.1/{} && echo reached", server.port());
  CHECK(CommandFixture().run(connect_script) == "result: reached");
  CommandFixture fixture(true);
  CHECK_THAT(fixture.run(connect_script), Has("Connection refused"));
  CHECK(fixture.run("grep -E '^Cap(Prm|Eff|Bnd)' /proc/self/status | cut -f2 | uniq") == "result: 0000000000000000");
  CHECK(fixture.run("echo /proc/[0-9]*") == "result: /proc/1 /proc/2");
  CHECK(fixture.run("ls -A /run") == "result: ");
}

TEST_CASE("a sandbox's own failure is distinguished from its command's") {
  if (!is_sandbox_available()) return;
  CommandFixture fixture(true);
  CHECK(fixture.run("echo 'bwrap: so it seems' >&2; exit 1") == "unknown: exit 1: bwrap: so it seems");
  CHECK(fixture.run("echo no; exit 65") == "refusal: no");
  CHECK_THAT(fixture.run("kill -9 0"), Has("unknown: "));
  fixture.command.refusal_exits = {1};
  CHECK_THAT(fixture.run_file("./absent.sh"), Has("broken: it could not be started in a sandbox: bwrap: execvp"));
  fixture.command.program.writable = {fixture.directory / "absent"};
  CHECK_THAT(fixture.run("true"), Has("broken: it could not be started in a sandbox: bwrap: "));
}

TEST_CASE("a command that cannot be isolated does not run") {
  CommandFixture fixture(true);
  fixture.directory.write("tool.sh", "#!/bin/sh\necho > ran");
  const ScopedEnvVar path("PATH", fixture.directory / "bin");
  CHECK_THAT(fixture.run_file("./tool.sh"), Has("broken: ") && Has("a sandbox needs bubblewrap"));
  fixture.directory.write("bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1");
  CHECK_THAT(fixture.run_file("./tool.sh"), Has("broken: ") && Has("No permissions"));
  CHECK_FALSE(std::filesystem::exists(fixture.directory / "ran"));
}

}  // namespace
}  // namespace stepwell::test
