// Everybody sees that the seat is free before anybody has taken it. A unique key checks and takes in one
// step.

#include <atomic>

#include <idem/idem.hpp>

#include "demo.hpp"

demo::Counts demo::seat_booking() {
  Effect tickets;

  std::atomic<bool> taken{false};
  at_once(8, [&](int) {
    if (taken) return;
    tickets.happen();
    taken = true;
  });
  const int without = tickets.take_count();

  idem::MemoryStore store;
  const idem::DedupKey seats{store, "seats"};

  at_once(8, [&](int) {
    // Unlike `insert`, `run` frees the seat again if issuing the ticket throws.
    const auto booking = seats.run({"flight-815", "23A"}, [&] { tickets.happen(); });
    return booking.status() == idem::Status::executed ? "the seat is yours" : "the seat is taken";
  });
  return {without, tickets.take_count()};
}
