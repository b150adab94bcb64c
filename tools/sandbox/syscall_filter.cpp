#include "sandbox/syscall_filter.hpp"

#include <cerrno>
#include <memory>

#include <seccomp.h>
#include <sys/socket.h>
#include <unistd.h>

namespace stepwell::tools {
namespace {

/// These fail with `ENOSYS`, on which programs fall back to other calls.
constexpr int unavailable_syscalls[] = {
    SCMP_SYS(io_uring_setup),  // Its operations, such as creating a socket, bypass seccomp.
    // These allocate memory that no process has to map, and that the memory limit would therefore miss.
    SCMP_SYS(memfd_create), SCMP_SYS(memfd_secret), SCMP_SYS(shmget), SCMP_SYS(msgget),
    // The session keyring is inherited from the host.
    SCMP_SYS(add_key), SCMP_SYS(keyctl), SCMP_SYS(request_key)};

/// The bits of a socket's type, without `SOCK_CLOEXEC` and `SOCK_NONBLOCK`.
constexpr scmp_datum_t socket_type_mask = 0xF;

void check_seccomp_status(int status) {
  if (status < 0) throw std::system_error(-status, std::generic_category(), "libseccomp");
}

}  // namespace

Descriptor create_syscall_filter() {
  // A system call of another ABI, such as i386 on x86-64, would bypass the rules, so it kills the process.
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ALLOW), seccomp_release);
  if (!filter) check_seccomp_status(-ENOMEM);
  check_seccomp_status(seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
  const auto deny = [&filter](int syscall, int error, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    check_seccomp_status(
        seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(error), syscall, conditions.size(), conditions.begin()));
  };

  // The network namespace confines only some families: a Unix socket is reached by its path, and vsock is global.
  deny(SCMP_SYS(socket), EACCES, {{0, SCMP_CMP_GT, AF_NETLINK, 0}});
  for (scmp_datum_t family = 0; family < AF_NETLINK; ++family) {
    if (family != AF_INET && family != AF_INET6) deny(SCMP_SYS(socket), EACCES, {{0, SCMP_CMP_EQ, family, 0}});
  }
  // A stream pair stays connected, but a datagram pair can send to any path. `AF_UNIX` reads `SOCK_RAW` as a datagram.
  for (const scmp_datum_t type : {SOCK_DGRAM, SOCK_RAW}) {
    deny(SCMP_SYS(socketpair), EACCES, {{1, SCMP_CMP_MASKED_EQ, socket_type_mask, type}});
  }
  // In a nested user namespace, these could create a tmpfs with no size limit.
  for (const int syscall : {SCMP_SYS(mount), SCMP_SYS(fsopen)}) deny(syscall, EPERM);
  for (const int syscall : unavailable_syscalls) deny(syscall, ENOSYS);

  Descriptor file = create_memory_file("");
  check_seccomp_status(seccomp_export_bpf(filter.get(), file.get()));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

}  // namespace stepwell::tools
