// What a sandbox sees and may use. Every secret and socket here is a dummy in a temporary directory, and every loop is
// bounded, so a test is harmless when the sandbox fails.
#include <format>
#include <ranges>

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "project.hpp"

namespace stepwell::test {
namespace {

namespace fs = std::filesystem;

struct SandboxProject : Project {
  /// Runs `script` with bash. `keys` are those of the tool.
  std::string run_script(const std::string& script, const std::string& keys = "sandbox: true") {
    return format_state(run(std::format(R"(
tools:
  probe: {{command: [bash, --norc, -c, {}], effect: none, attempts: 1, {}}}
steps:
  probe: {{tool: probe}}
result: ${{{{ steps.probe }}}}
)",
                                        Json(script).dump(), keys)));
  }

  /// Returns those of `paths`, which are shell words, that can be opened and are not hidden (empty, with mode 444).
  std::string list_readable(const std::string& paths, const std::string& keys = "sandbox: true") {
    return run_script("for f in " + paths +
                          R"(; do head -c1 "$f" >/dev/null 2>&1 && )"
                          R"sh([ "$(stat -Lc %s:%a "$f")" != 0:444 ] && )sh"
                          R"(printf '%s ' "$f"; done; true)",
                      keys);
  }

  /// Runs `code` with the tests' virtual environment.
  std::string run_python(const std::string& code, const std::string& keys = "sandbox: true") {
    directory.write("probe.py", code);
    return run_script("python probe.py", std::format("env: {{PATH: '{}:/usr/bin:/bin'}}, {}",
                                                     fs::path(find_python()).parent_path().native(), keys));
  }

  TemporaryDirectory home;
  ScopedEnvVar home_variable{"HOME", home.path().string()};
};

/// Creates a store, and closes it.
void create_store(const std::string& path) {
  fs::create_directories(fs::path(path).parent_path());
  Project project;
  project.options.db = path;
  project.engine.emplace(project.tools, project.options);
  REQUIRE(project.run("steps: {pause: {sleep: 1ms}}").status == Status::succeeded);
}

TEST_CASE("a sandbox cannot read stores, .env files or the home directory") {
  if (!is_sandbox_available()) return;
  SandboxProject project;
  const TemporaryDirectory outside;
  project.home.write(".ssh/id_ed25519", "dummy");
  for (const char* name :
       {".env", ".env.local", "sub/prod.env", "config/values", "notes.txt", "venv/.env/pyvenv.cfg"}) {
    project.directory.write(name, "dummy");
  }
  fs::create_symlink("values", project.directory / "config/.env");
  fs::create_symlink(outside.write("secret", "dummy"), project.directory / "outside_link");
  fs::create_hard_link(project.directory / ".env", project.directory / "hard_link");
  const std::string keys = GENERATE("sandbox: true", "sandbox: {writable: [.]}", "sandbox: {readable: [sub]}");
  CHECK(project.list_readable("store.db store.db-wal store.db-shm store.db-owners .env .env.local sub/prod.env "
                              "config/.env config/values outside_link hard_link ~/.ssh/id_ed25519 notes.txt "
                              "venv/.env/pyvenv.cfg " +
                                  outside / "secret",
                              keys) == "succeeded: notes.txt venv/.env/pyvenv.cfg ");
}

TEST_CASE("a hidden file reads as empty, and cannot be written") {
  if (!is_sandbox_available()) return;
  SandboxProject project;
  for (const char* name : {".env", ".env~", ".env-prod", ".env_local", ".envrc", ".npmrc", "notes.txt"}) {
    project.directory.write(name, "kettle");
  }
  CHECK(project.run_script("grep -rlF kettle --exclude=workflow.yaml .") == "succeeded: ./notes.txt");
  CHECK(project.run_script("cp -r . /tmp/copy && cat .env* .npmrc store.db*") == "succeeded: ");
  CHECK(project.run_script("echo x > .env || echo denied", "sandbox: {writable: [.]}") == "succeeded: denied");
}

TEST_CASE("a sandbox cannot read a store under any name, but reads other SQLite databases") {
  if (!is_sandbox_available()) return;
  SandboxProject project;
  const TemporaryDirectory outside;
  create_store(project.directory / "a/b/runs");
  create_store(outside / "runs.sqlite");
  fs::copy_file(project.directory / "a/b/runs", project.directory / "backup.bin");
  project.directory.write("backup.bin-journal", "dummy");
  std::string database = read_file(project.directory / "backup.bin");
  project.directory.write("own.db", database.replace(68, 4, "Mine"));
  project.directory.write("code", "dummy");
  project.directory.write("code-owners", "");
  CHECK(project.list_readable("a/b/* backup.bin* own.db code* " + outside / "*",
                              std::format("sandbox: {{writable: [a], readable: ['{}']}}", outside.path().native())) ==
        "succeeded: own.db code code-owners ");
}

TEST_CASE("searching for stores keeps the engine's locks on its own") {
  if (!is_sandbox_available()) return;
  SandboxProject project;
  project.directory.write("work/notes.txt", "dummy");
  REQUIRE(project.run_script("true", "sandbox: false") == "succeeded: ");
  const auto count_locks = [&project] {
    struct stat status{};
    stat((project.directory / "store.db").c_str(), &status);
    return project.run_script(std::format("grep -c ':{} ' /proc/locks", status.st_ino), "sandbox: false");
  };
  REQUIRE(count_locks() == "succeeded: 1");
  fs::create_hard_link(project.directory / "store.db", project.directory / "work/link");
  CHECK(project.list_readable("work/*") == "succeeded: work/notes.txt ");
  project.run_script("true", "sandbox: true, cwd: work");
  CHECK(count_locks() == "succeeded: 1");
}

TEST_CASE("a sandbox in the home directory sees no dotfiles but those that readable names") {
  if (!is_sandbox_available()) return;
  SandboxProject project;
  const std::string files =
      ".ssh/id_ed25519 .ssh/known_hosts .aws/credentials .config/gh/hosts.yml .bash_history "
      "work/.netrc work/.env work/.gitignore";
  for (const auto name : std::views::split(files, ' ')) project.home.write(std::string_view(name), "dummy");
  const std::string cwd = std::format("cwd: '{}', ", project.home.path().native());
  CHECK(project.list_readable(files, cwd + "sandbox: true") == "succeeded: work/.gitignore ");
  CHECK(project.list_readable(files, std::format("{}sandbox: {{readable: ['{}', '{}']}}", cwd,
                                                 project.home / ".ssh/known_hosts", project.home / "work/.env")) ==
        "succeeded: .ssh/known_hosts work/.env work/.gitignore ");
}

TEST_CASE("a sandbox sees what readable names, through symbolic links too") {
  if (!is_sandbox_available()) return;
  SandboxProject project;
  const TemporaryDirectory outside;
  outside.write("real/data.txt", "dummy");
  fs::create_directory_symlink("real", outside / "link");
  const std::string command = "cat " + outside / "link/data.txt";
  CHECK_THAT(project.run_script(command), Has("No such file") && Has("`sandbox.readable`"));
  const std::string keys = std::format("sandbox: {{readable: ['{}']}}", outside / "link");
  CHECK(project.run_script(command, keys) == "succeeded: dummy");
  CHECK_THAT(project.run_script("touch " + outside / "link/new", keys), Has("Read-only file system"));
}

TEST_CASE("a symbolic link in a writable directory cannot widen a sandbox") {
  if (!is_sandbox_available()) return;
  SandboxProject project;
  const TemporaryDirectory outside;
  const std::string secret = outside.write("secret", "dummy");
  project.directory.write("out/venv/pyvenv.cfg", "");
  project.directory.write("out/venv/bin/python", "#!/bin/sh");
  fs::create_directory_symlink(outside.path(), project.directory / "out/venv/lib");
  CHECK(project.list_readable(secret, "sandbox: {writable: [out]}, env: {PATH: 'out/venv/bin:/usr/bin:/bin'}") ==
        "succeeded: ");
  const std::string keys =
      GENERATE("sandbox: {writable: [out], readable: [out/venv/lib]}", "sandbox: {writable: [out, out/venv/lib]}",
               "sandbox: {writable: [out]}, cwd: out/venv/lib");
  CHECK_THAT(project.list_readable(secret, keys), Has("tool_error") && Has("leads out of a `writable` directory"));
}

TEST_CASE("a sandbox has only the world-readable files of /etc") {
  if (!is_sandbox_available()) return;
  CHECK(SandboxProject().run_script("test -f /etc/passwd && find /etc -type f ! -perm -o=r | wc -l") == "succeeded: 0");
}

TEST_CASE("a sandbox does not start if it has too many files to hide") {
  if (!is_sandbox_available()) return;
  SandboxProject project;
  for (int index = 0; index <= 2000; ++index) project.directory.write(std::format("many/{}.env", index), "");
  CHECK_THAT(project.run_script("true"), Has("tool_error") && Has("more than 2000"));
}

TEST_CASE("an interpreter in the home directory starts in a sandbox") {
  if (!is_sandbox_available()) return;
  SandboxProject project;
  const TemporaryDirectory& home = project.home;
  home.write(".pyenv/shims/python3", "#!/bin/sh\nexec ~/.pyenv/versions/3/bin/python3");
  home.write(".pyenv/versions/3/bin/python3", "#!/bin/sh\necho pyenv");
  home.write(".nvm/versions/node/v1/bin/node", "#!/bin/sh\ncat ~/.nvm/versions/node/v1/lib/name");
  home.write(".nvm/versions/node/v1/lib/name", "nvm");
  home.write(".nvm/.npmrc", "dummy");
  const std::string keys = std::format("sandbox: true, cwd: '{}', env: {{PATH: '{}:{}:/usr/bin:/bin'}}",
                                       GENERATE(false, true) ? home.path().native() : ".", home / ".pyenv/shims",
                                       home / ".nvm/versions/node/v1/bin");
  CHECK(project.run_script("python3; node; test ! -e ~/.nvm/.npmrc", keys) == "succeeded: pyenv\nnvm");
}

TEST_CASE("a sandbox cannot reach a Unix socket in its directory") {
  if (find_python().empty() || !is_sandbox_available()) return;
  SandboxProject project;
  const int type = GENERATE(SOCK_STREAM, SOCK_DGRAM);
  const int listener = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
  sockaddr_un config{.sun_family = AF_UNIX};
  (project.directory / "dummy.sock").copy(config.sun_path, sizeof config.sun_path - 1);
  REQUIRE(bind(listener, reinterpret_cast<const sockaddr*>(&config), sizeof config) == 0);
  if (type == SOCK_STREAM) REQUIRE(listen(listener, 8) == 0);
  const std::string code = std::format(R"(
import socket
for create in (socket.socket, lambda *args: socket.socketpair(*args)[0]):
    try:
        create(socket.AF_UNIX, {}).connect("dummy.sock")
        print("connected")
    except OSError:
        pass
)",
                                       type);
  CHECK_THAT(project.run_python(code, "sandbox: false"), Has("succeeded: connected"));
  CHECK(project.run_python(code) == "succeeded: ");
  close(listener);
}

TEST_CASE("ordinary Python and Node.js programs run under a sandbox's defaults") {
  if (find_python().empty() || !is_sandbox_available()) return;
  SandboxProject project;
  CHECK(project.run_python(R"(
import asyncio, multiprocessing, pytest, tempfile
async def run_child():
    return await (await asyncio.create_subprocess_exec("true")).wait()
if __name__ == "__main__":
    tempfile.TemporaryFile().write(bytes(1 << 20))
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(abs, [-1, -2]), end=" ")
    print(asyncio.run(run_child()))
)") == "succeeded: [1, 2] [1, 2] 0");
  if (!is_command_available("node --version")) return;
  project.directory.write("probe.js", R"(
if (process.send) process.send('child', () => process.disconnect());
else require('child_process').fork(__filename).on('message', message => console.log(message));
)");
  CHECK(project.run_script("node probe.js") == "succeeded: child");
  CHECK(project.run_script("node -p 1", "sandbox: {memory: 128MiB}") == "succeeded: 1");
}

TEST_CASE("a sandbox's temporary directories have a size limit, and no other is writable") {
  if (!is_sandbox_available()) return;
  SandboxProject project;
  const std::string directory = GENERATE("/tmp", "/var/tmp", "/dev/shm");
  CHECK(project.run_script("df -B1M --output=size " + directory + " | tail -1 | tr -d ' '") == "succeeded: 256");
  CHECK_THAT(project.run_script("head -c 2M /dev/zero > " + directory + "/big", "sandbox: {tmp: 1MiB}"),
             Has("No space left on device") && Has("`sandbox.tmp`"));
  CHECK(project.run_script("for d in / /dev /run /var /etc/ssh; do touch $d/new 2>/dev/null && echo $d; done; true") ==
        "succeeded: ");
}

TEST_CASE("a sandbox has a memory limit") {
  if (find_python().empty() || !is_sandbox_available()) return;
  SandboxProject project;
  const std::string keys = "sandbox: {memory: 96MiB}";
  CHECK_THAT(project.run_python("import time\ndata = b'x' * (128 << 20)\ntime.sleep(20)", keys),
             Has("`sandbox.memory`"));
  CHECK_THAT(project.run_python(R"(
import ctypes, threading, time
def allocate():
    time.sleep(0.1)
    data = b'x' * (128 << 20)
    time.sleep(5)
threading.Thread(target=allocate).start()
ctypes.CDLL(None).pthread_exit(None)
)",
                                keys),
             Has("`sandbox.memory`"));
  CHECK_THAT(project.run_python(R"(
import mmap, time
shared = mmap.mmap(-1, 128 << 20)
for _ in range(128):
    shared.write(bytes(1 << 20))
time.sleep(20)
)",
                                keys),
             Has("killed for using more than 100663296 bytes"));
  CHECK_THAT(
      project.run_python("import os, time\nos.fork(); os.fork()\ndata = b'x' * (40 << 20)\ntime.sleep(20)", keys),
      Has("killed for using more than 100663296 bytes"));
  // Pages that processes share after a fork count once.
  CHECK(project.run_python("import os, time\ndata = b'x' * (40 << 20)\nos.fork(); os.fork()\ntime.sleep(0.3)", keys) ==
        "succeeded: ");
}

TEST_CASE("a sandbox has a process limit") {
  if (find_python().empty() || !is_sandbox_available()) return;
  SandboxProject project;
  const std::string keys = "sandbox: {processes: 8}";
  CHECK(project.run_script("ulimit -H -u") == "succeeded: 513");  // with bubblewrap's own
  CHECK(project.run_script("for i in 1 2 3 4 5 6 7; do sleep 0.2 & done; wait", keys) == "succeeded: ");
  CHECK_THAT(project.run_python(R"(
import subprocess
for child in [subprocess.Popen(["sleep", "20"]) for _ in range(16)]:
    child.wait()
)",
                                keys),
             Has("`sandbox.processes`"));
}

TEST_CASE("a sandboxed MCP server is started again when a secret appears in its directory") {
  if (find_python().empty() || !is_sandbox_available()) return;
  SandboxProject project;
  project.directory.write("server.py", read_file(test_source_directory + "faulty_mcp_server.py"));
  project.substitutions = {{"PYTHON", find_python()}};
  const Workflow workflow = project.load(R"(
mcp:
  server: {command: ["$PYTHON", server.py, stateless], sandbox: {writable: [.]}}
steps:
  read: {tool: server.say, with: {read: .env}}
result: ${{ steps.read }}
)");
  const auto read_env_file = [&] { return format_state(project.engine->run(workflow, Json::object())); };
  CHECK(read_env_file() == "succeeded: FileNotFoundError");
  project.directory.write(".env", "dummy");
  CHECK(read_env_file() == "succeeded: ");
  fs::rename(project.directory.write("replacement", "dummy"), project.directory / ".env");
  CHECK(read_env_file() == "succeeded: ");
  const std::size_t start_count = read_logged_messages(project.directory, "(started)").size();
  CHECK(read_env_file() == "succeeded: ");
  CHECK(read_logged_messages(project.directory, "(started)").size() == start_count);
}

}  // namespace
}  // namespace stepwell::test
