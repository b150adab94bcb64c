// Preloaded into stepwell, this adds an offset to its wall clock. The offset in seconds is the target of the symbolic
// link `clock_offset` in the working directory, so a test can step the clock of a running process.
#include <cerrno>
#include <charconv>
#include <ctime>

#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the names in libc are reserved.
int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (result != 0 || clock != CLOCK_REALTIME) return result;
  const int saved_errno = errno;
  char text[24];
  std::time_t offset_seconds = 0;
  if (const ssize_t size = readlink("clock_offset", text, sizeof text); size > 0)
    std::from_chars(text, text + size, offset_seconds);
  time->tv_sec += offset_seconds;
  errno = saved_errno;
  return 0;
}
