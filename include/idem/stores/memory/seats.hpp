#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include <idem/core/hints.hpp>
#include <idem/core/spin_lock.hpp>

namespace idem::detail::memory {

inline constexpr std::size_t seat_count = 32;

/// A number below `seat_count` for this thread. Threads may have to share one.
inline std::size_t own_seat() noexcept {
  static std::atomic<std::size_t> threads{0};
  thread_local std::size_t number = 0;
  if (number == 0) [[unlikely]]
    number = threads.fetch_add(1, std::memory_order_relaxed) + 1;
  return number % seat_count;
}

/// Where readers say which shard they are in. Each writes only a cache line of its own.
class Seats {
 public:
  struct alignas(64) Seat {
    std::atomic<const void*> shard{nullptr};
  };

  /// Null if another thread has the seat.
  [[nodiscard]] Seat* take(const void* shard) noexcept {
    Seat& seat = seats_[own_seat()];
    const void* free = nullptr;
    return seat.shard.compare_exchange_strong(free, shard) ? &seat : nullptr;
  }
  static void leave(Seat& seat) noexcept { seat.shard.store(nullptr, std::memory_order_release); }

  IDEM_APART void wait_until_none_in(const void* shard) const noexcept {
    for (const Seat& seat : seats_) wait_briefly_until([&] { return seat.shard.load() != shard; });
  }

 private:
  std::array<Seat, seat_count> seats_;
};

}  // namespace idem::detail::memory
