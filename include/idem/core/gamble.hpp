#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>

namespace idem::detail {

/// Keeps the score of a shortcut that pays only if a guess is right, such as a wait for what should happen
/// soon. After each loss it sits out twice as many chances, so where it never pays it costs next to nothing.
/// Not thread-safe.
class Gamble {
 public:
  /// Whether to take this chance. If so, say how it went with `settle`.
  [[nodiscard]] bool worth_taking() noexcept {
    if (to_sit_out_ == 0) return true;
    --to_sit_out_;
    return false;
  }

  void settle(bool won) noexcept {
    // A loss now and then costs nothing.
    to_sit_out_ = won ? 0 : penalty_;
    penalty_ = won ? penalty_ / 2 : std::min(2 * penalty_ + 1, longest_penalty);
  }

  /// Busy-waits for `done`, if that has been paying. False if it is not done by the end of `limit`.
  template <std::predicate Done>
  bool spin_until(std::chrono::microseconds limit, const Done& done) {
    if (!worth_taking()) return false;
    // It does not yield: on a busy machine that would give a whole time slice away.
    const auto end = std::chrono::steady_clock::now() + limit;
    bool won = done();
    while (!won && std::chrono::steady_clock::now() < end) won = done();
    settle(won);
    return won;
  }

 private:
  static constexpr unsigned longest_penalty = 1023;

  unsigned penalty_ = 0;
  unsigned to_sit_out_ = 0;
};

}  // namespace idem::detail
