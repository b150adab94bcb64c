// A TCP proxy between a store and the test cluster, which injects a fault at a chosen request.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace stepwell::test {

class FaultInjectionProxy {
 public:
  enum class NetworkFault : std::uint8_t {
    lose_request,   ///< the server never gets it
    lose_response,  ///< the server commits, and the client is disconnected before the response
    lose_sync,      ///< the server does the work and keeps its locks, waiting for a client that has gone
    hold_request,   ///< the client is disconnected, and the server gets the request at `deliver_held`
  };

  /// The URL's host must be 127.0.0.1.
  explicit FaultInjectionProxy(const std::string& url);
  FaultInjectionProxy(const FaultInjectionProxy&) = delete;
  FaultInjectionProxy& operator=(const FaultInjectionProxy&) = delete;
  ~FaultInjectionProxy();

  const std::string& url() const { return url_; }

  /// Injects `fault` at the next request that contains `marker`, or `skip_count` requests later on that connection.
  void schedule_fault(NetworkFault fault, const std::string& marker, int skip_count = 0);
  /// The number of faults injected so far.
  int get_fault_count() const { return fault_count_; }
  /// Ends when the server has answered.
  void deliver_held();
  /// While `down` is true, every connection is closed.
  void set_down(bool down);

 private:
  struct SocketPair {
    int client = -1;
    int server = -1;
    std::jthread thread;
  };

  void run_accept_loop();
  void relay(const SocketPair& pair);
  std::optional<NetworkFault> match_scheduled_fault(const std::string& request, int& since_marker);
  void inject_fault(NetworkFault fault, const SocketPair& pair, const std::string& request);

  std::string url_;
  int server_port_ = 0;
  int listener_ = -1;
  std::atomic<int> fault_count_ = 0;
  std::mutex mutex_;
  bool down_ = false;
  std::optional<NetworkFault> scheduled_fault_;
  std::string marker_;
  int skip_count_ = 0;
  std::pair<int, std::string> held_request_;
  std::list<SocketPair> pairs_;
  std::jthread acceptor_;
};

}  // namespace stepwell::test
