#include "cli/signal_handler.hpp"

#include <atomic>
#include <csignal>

#include <semaphore.h>
#include <unistd.h>

#include "cli/exit_code.hpp"

namespace stepwell::app {
namespace {

constexpr int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

std::atomic<bool> is_signal_received;
sem_t signal_semaphore;
struct sigaction previous_actions[std::size(stop_signals)];

void handle_signal(int /*number*/) {
  if (is_signal_received.exchange(true)) _exit(exit_code::interrupted);
  sem_post(&signal_semaphore);
}

void wait_for_semaphore() {
  while (sem_wait(&signal_semaphore) != 0) continue;
}

}  // namespace

SignalHandler::SignalHandler(std::function<void()> on_first_signal) {
  is_signal_received = false;
  sem_init(&signal_semaphore, 0, 0);
  struct sigaction action{};
  action.sa_handler = handle_signal;
  action.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < std::size(stop_signals); ++i) {
    sigaction(stop_signals[i], nullptr, &previous_actions[i]);
    // Under nohup, SIGHUP must stay ignored.
    if (stop_signals[i] != SIGHUP || previous_actions[i].sa_handler != SIG_IGN)
      sigaction(stop_signals[i], &action, nullptr);
  }
  thread_ = std::thread([on_first_signal = std::move(on_first_signal)] {
    wait_for_semaphore();
    if (!is_signal_received) return;
    on_first_signal();
    // Wait for the destructor: otherwise a second signal would exit with a finished thread that was never joined.
    wait_for_semaphore();
  });
}

SignalHandler::~SignalHandler() {
  for (std::size_t i = 0; i < std::size(stop_signals); ++i) sigaction(stop_signals[i], &previous_actions[i], nullptr);
  sem_post(&signal_semaphore);
  thread_.join();
  sem_destroy(&signal_semaphore);
}

bool SignalHandler::was_signal_received() { return is_signal_received; }

}  // namespace stepwell::app
