// A queue delivers at least once. A dedup table lets each "order cancelled" message unlock its stock once.

#include <idem/idem.hpp>

#include "demo.hpp"

demo::Counts demo::redelivered_message() {
  Effect unlocks;
  const auto unlock_stock = [&] { unlocks.happen(); };

  at_once(15, [&](int) { unlock_stock(); });
  const int without = unlocks.take_count();

  idem::MemoryStore store;
  const idem::DedupKey handled{store, "order-cancelled"};

  at_once(15, [&](int delivery) {
    const int order_no = 1000 + delivery % 5;
    const auto outcome = handled.run({order_no}, unlock_stock, {.operation = "unlock stock"});
    // A copy that is still being processed may yet fail, so its duplicate goes back on the queue.
    return outcome.has_value() ? "acknowledge" : "retry later";
  });
  return {without, unlocks.take_count()};
}
