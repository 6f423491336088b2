#pragma once

#include <algorithm>
#include <chrono>

#include <idem/core/time.hpp>
#include <idem/stores/sql/options.hpp>

namespace idem::detail::sql {

using Instant = std::chrono::steady_clock::time_point;

inline Instant steady_now() noexcept { return std::chrono::steady_clock::now(); }

/// The servers, and `poll`, count their timeouts in 31 bits of milliseconds.
inline constexpr Duration longest_wait = std::chrono::hours{24 * 10};

/// How long one call may take.
struct Patience {
  /// For a call that waits for a lock as long as the options say, or as `wanted` if that is longer.
  static Patience of(const SqlOptions& options, Duration wanted = {}) noexcept {
    const Duration timeout = std::min(options.timeout, longest_wait);
    const Duration usual = std::min(options.lock_wait, timeout / 2);
    const Duration wait = std::clamp(wanted, usual, longest_wait);
    return {steady_now() + timeout + (wait - usual), wait};
  }

  [[nodiscard]] bool spent() const noexcept { return steady_now() >= deadline; }

  /// The lock wait in a server's unit. Never zero, which PostgreSQL takes to mean no limit.
  template <class Unit>
  [[nodiscard]] long long lock_wait_in() const noexcept {
    return std::max<long long>(1, std::chrono::ceil<Unit>(lock_wait).count());
  }

  Instant deadline = Instant::max();
  Duration lock_wait{};
};

}  // namespace idem::detail::sql
