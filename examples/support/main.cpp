// The tools of the support workflow: an order book, an on-call rota, and a bank that keeps its ledger in a file.
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <thread>

#include <stepwell/reflection.hpp>

namespace shop {

using stepwell::Call;
using stepwell::Effect;
using stepwell::tool;

// Two tools share these annotations.
constexpr auto order_description = stepwell::description("As the customer gave it, such as A7");
constexpr auto order_pattern = stepwell::pattern("^[A-Z][0-9]+$");

struct Order {
  std::string item;
  std::int64_t cents;
  int times_charged;
};

struct Refund {
  std::string order_id;
  std::int64_t cents;
};

std::string get_env(const char* name, const char* default_value) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : default_value;
}

[[= tool("Look an order up", Effect::none)]] Order lookup_order(
    // A parameter's name is its key in the tool's arguments.
    [[= order_description]][[= order_pattern]] const std::string& order_id) {
  static const std::map<std::string, Order> orders{{"A7", {"Kettle", 4900, 2}}, {"B2", {"Teapot", 2500, 1}}};
  const auto found = orders.find(order_id);
  if (found == orders.end()) throw stepwell::Refusal("There is no order " + order_id);
  return found->second;
}

/// A check in the workflow. No model sees it, so it needs no description.
[[= tool("", Effect::none)]] std::string someone_on_call() {
  std::string name = get_env("ON_CALL", "the duty engineer");
  if (name.empty()) throw stepwell::Refusal("Nobody is on call, so the severity can be 4 at most.");
  return name;
}

/// Like many real banks, it is not idempotent: every `refund` call pays. A payment's reference is the idempotency key.
class Bank {
 public:
  [[= tool("Refund one charge of an order")]] Refund refund(
      [[= order_description]][[= order_pattern]] const std::string& order_id, Call& call) const {
    const Order order = lookup_order(order_id);
    if (order.times_charged < 2) throw stepwell::Refusal("This order was charged only once.");
    std::ofstream ledger(file_, std::ios::app);
    if (!ledger) throw stepwell::Transient("cannot open " + file_);
    ledger.exceptions(std::ios::badbit | std::ios::failbit);
    ledger << "refund " << order_id << ' ' << order.cents << ' ' << call.idempotency_key() << '\n' << std::flush;
    // The payment is made but not yet acknowledged. The demo kills the process here.
    std::this_thread::sleep_for(reply_delay_);
    return {order_id, order.cents};
  }

  /// Reconciles `refund` after a crash.
  [[= tool("", Effect::none)]] std::optional<Refund> find_refund(Call& call) const {
    std::ifstream ledger(file_);
    Refund refund{};
    for (std::string word, reference; ledger >> word >> refund.order_id >> refund.cents >> reference;) {
      if (reference == call.idempotency_key()) return refund;
    }
    return std::nullopt;
  }

 private:
  std::string file_ = get_env("BANK_LEDGER", "ledger.txt");
  std::chrono::milliseconds reply_delay_{std::stoi(get_env("BANK_REPLY_MS", "0"))};
};

}  // namespace shop

int main(int argc, char** argv) {
  const shop::Bank bank;
  stepwell::Tools tools;
  tools.add<^^shop::lookup_order>();
  tools.add<^^shop::someone_on_call>();
  tools.add_methods(bank);
  return stepwell::main(argc, argv, std::move(tools));
}
