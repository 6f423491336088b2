#include <array>
#include <string_view>

#include <fmt/format.h>

#include "demo.hpp"

namespace {

struct Scenario {
  std::string_view story;
  std::string_view policy;
  std::string_view effect;
  int wanted;
  demo::Counts (*run)();
};

constexpr std::array<Scenario, 10> scenarios{{
    {"An order form, clicked 8 times", "TokenGuard", "orders", 1, demo::order_form},
    {"A payment, retried after lost replies", "RequestIdRegistry", "charges", 1, demo::payment_retry},
    {"3 transfers, each sent 4 times", "idempotent(fn)", "transfers", 3, demo::transfer},
    {"A stock deduction, sent 8 times", "VersionedUpdate", "deducted", 1, demo::stock_deduction},
    {"3 users like a post, 4 taps each", "DedupKey", "likes", 3, demo::like},
    {"8 people book the same seat", "DedupKey", "tickets", 1, demo::seat_booking},
    {"An SMS code, submitted 8 times", "TokenGuard", "bills", 1, demo::sms_billing},
    {"5 messages, each delivered 3 times", "DedupKey", "unlocks", 5, demo::redelivered_message},
    {"A nightly job on 3 workers", "LeaseLock", "runs", 1, demo::scheduled_job},
    {"One file, uploaded twice", "content_key", "copies", 1, demo::file_upload},
}};

}  // namespace

int main() {
  constexpr std::string_view row = "{:<40}{:<19}{:<11}{:>6}{:>14}{:>11}{}\n";
  fmt::print(row, "Scenario", "Guard", "Counting", "Wanted", "Without idem", "With idem", "");
  bool all_right = true;
  for (const Scenario& scenario : scenarios) {
    const demo::Counts counts = scenario.run();
    const bool right = counts.with == scenario.wanted;
    all_right = all_right && right;
    fmt::print(row, scenario.story, scenario.policy, scenario.effect, scenario.wanted, counts.without,
               counts.with, right ? "" : "  WRONG");
  }
  fmt::print("\nEach scenario is a short file in examples/demo.\n");
  return all_right ? 0 : 1;
}
