#pragma once

#include <atomic>

#include <idem/core/time.hpp>

namespace idem::testing {

/// A clock that moves only when told to: `idem::MemoryStore store{{.clock = &clock}}`. Thread-safe.
class ManualClock final : public Clock {
 public:
  [[nodiscard]] Duration now() const noexcept override { return Duration{now_.load()}; }
  void advance(Duration span) noexcept { now_ += span.count(); }

 private:
  std::atomic<Duration::rep> now_{0};
};

}  // namespace idem::testing
