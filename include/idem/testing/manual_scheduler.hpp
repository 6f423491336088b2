#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include <idem/protocol/renewal.hpp>
#include <idem/protocol/scheduler.hpp>
#include <idem/testing/manual_clock.hpp>

namespace idem::testing {

/// A scheduler with no thread, for tests on one thread: give it to a policy as `.scheduler`.
/// `advance` lets time pass with leases renewing; advancing the clock itself is a pause of the whole process.
class ManualScheduler final : public Scheduler {
 public:
  explicit ManualScheduler(ManualClock& clock) noexcept : clock_(clock) {}

  [[nodiscard]] Duration now() const noexcept override { return clock_.now(); }
  void sleep_for(Duration span) override { advance(span); }

  /// Moves the clock, stopping to renew each lease when it is due.
  void advance(Duration span) {
    const Duration end = now() + span;
    while (next_tick() <= end) {
      move_to(next_tick());
      tick();
      for (const auto& renewal : std::exchange(due_, {})) detail::Renewal::send({&renewal, 1}, now());
    }
    move_to(end);
  }

 private:
  void move_to(Duration time) noexcept { clock_.advance(std::max(time - now(), Duration::zero())); }
  void wake() noexcept override {}
  void dispatch(const std::shared_ptr<detail::Renewal>& renewal) override { due_.push_back(renewal); }

  ManualClock& clock_;
  std::vector<std::shared_ptr<detail::Renewal>> due_;
};

}  // namespace idem::testing
