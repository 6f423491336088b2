#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <latch>
#include <thread>
#include <vector>

namespace demo {

/// How often a scenario's effect happened, without idem and with it.
struct Counts {
  int without = 0;
  int with = 0;
};

/// Stands in for a side effect: it takes a moment, and is counted.
class Effect {
 public:
  /// Gives the number of this occurrence.
  int happen() {
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
    return ++count_;
  }
  /// Gives the count, and starts again from zero.
  int take_count() { return count_.exchange(0); }

 private:
  std::atomic<int> count_{0};
};

/// Calls `send(0)` to `send(senders - 1)`, each on a thread of its own, all at the same moment.
template <std::invocable<int> Send>
void at_once(int senders, const Send& send) {
  std::latch start{senders};
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(senders));
  for (int sender = 0; sender < senders; ++sender) {
    threads.emplace_back([&, sender] {
      start.arrive_and_wait();
      send(sender);
    });
  }
}

Counts order_form();
Counts payment_retry();
Counts transfer();
Counts stock_deduction();
Counts like();
Counts seat_booking();
Counts sms_billing();
Counts redelivered_message();
Counts scheduled_job();
Counts file_upload();

}  // namespace demo
