// A function is wrapped once, and from then on each transfer number moves money once.

#include <chrono>
#include <string>

#include <idem/idem.hpp>

#include "demo.hpp"

demo::Counts demo::transfer() {
  using namespace std::chrono_literals;
  Effect transfers;
  const auto move_money = [&](int number, const std::string& from, const std::string& to, int cents) {
    transfers.happen();
    return fmt::format("transfer {}: {} cents from {} to {}", number, cents, from, to);
  };

  at_once(12, [&](int sender) { move_money(sender % 3, "acct-1", "acct-2", 500); });
  const int without = transfers.take_count();

  idem::MemoryStore store;
  const idem::RequestIdRegistry registry{store, "transfers", {.wait = 5s}};
  const auto key_of = [](int number, const std::string& from, const auto&...) {
    return idem::key(from, number);
  };
  const auto move_money_once = idem::idempotent(registry, key_of, move_money);

  at_once(12, [&](int sender) { move_money_once(sender % 3, "acct-1", "acct-2", 500).value(); });
  return {without, transfers.take_count()};
}
