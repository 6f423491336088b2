#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace idem {

/// Every span of time in idem.
using Duration = std::chrono::microseconds;

/// A retention or lifetime that never ends.
inline constexpr Duration forever = Duration::max();

/// A source of time that tests can replace.
class Clock {
 public:
  Clock() = default;
  Clock(const Clock&) = delete;
  Clock& operator=(const Clock&) = delete;
  virtual ~Clock() = default;

  /// Time since a fixed point of the clock's own choosing.
  [[nodiscard]] virtual Duration now() const noexcept = 0;
};

namespace detail {

/// Longer spans count as `forever`, so that adding one to a clock reading cannot overflow anywhere.
inline constexpr Duration longest_span = std::chrono::hours{24 * 365 * 100};

/// The sum of two spans, or of a time and a span; `forever` if the span is endless.
constexpr Duration plus(Duration base, Duration span) noexcept {
  return base == forever || span > longest_span ? forever : base + span;
}

/// Monotonic time, good to a few milliseconds.
inline Duration monotonic_now() noexcept {
#ifdef __linux__
  // A precise reading would cost a fifth of a whole in-memory call.
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Duration{now.tv_sec * 1'000'000LL + static_cast<std::uint32_t>(now.tv_nsec) / 1'000};
#else
  return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
#endif
}

/// Calendar time since 1970, good to a second. For people to read; it decides nothing.
inline std::chrono::seconds calendar_now() noexcept { return std::chrono::seconds{std::time(nullptr)}; }

}  // namespace detail
}  // namespace idem
