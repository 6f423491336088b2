#pragma once

#include <algorithm>
#include <cstdint>

#include <idem/core/nonce.hpp>
#include <idem/core/time.hpp>

namespace idem::detail {

/// Pauses that grow up to a cap, each jittered so that rivals fall out of step.
class Backoff {
 public:
  /// The ceiling grows by itself divided by `slowness`, so by default it doubles.
  constexpr Backoff(Duration first, Duration cap, int slowness = 1) noexcept
      : ceiling_(std::min(first, cap)), cap_(cap), slowness_(slowness) {}

  /// Between half of the current ceiling and all of it.
  Duration next() {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const std::uint64_t noise = (new_nonce().serial * golden_ratio) >> 24;
    const Duration half = ceiling_ / 2;
    const Duration pause = ceiling_ - Duration{noise % static_cast<std::uint64_t>(half.count() + 1)};
    ceiling_ = ceiling_ + std::min(ceiling_ / slowness_, cap_ - ceiling_);
    return pause;
  }

 private:
  Duration ceiling_;
  Duration cap_;
  int slowness_;
};

}  // namespace idem::detail
