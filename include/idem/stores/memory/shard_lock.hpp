#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <utility>

#include <idem/core/spin_lock.hpp>
#include <idem/stores/memory/seats.hpp>

namespace idem::detail::memory {

/// A shard's lock. Taking it moves its cache line from core to core, which can cost more than a replay. So
/// after a run of reads it opens to readers, who then only take their Seats, until a writer closes it again.
class ShardLock {
 public:
  /// While it lives, nothing in the shard changes.
  class Reading {
   public:
    Reading(ShardLock& lock, Seats& seats) noexcept
        : lock_(lock), seat_(lock.open_.load(std::memory_order_relaxed) ? seats.take(&lock) : nullptr) {
      // Looked at again after sitting down, as a writer closes before it looks at the seats.
      if (seat_ != nullptr && lock.open_.load()) return;
      if (seat_ != nullptr) Seats::leave(*std::exchange(seat_, nullptr));
      lock.spin_.lock();
      if (++lock.reads_ == reads_to_open) lock.open_.store(true, std::memory_order_release);
    }
    Reading(const Reading&) = delete;
    Reading& operator=(const Reading&) = delete;
    ~Reading() { seat_ != nullptr ? Seats::leave(*seat_) : lock_.spin_.unlock(); }

   private:
    ShardLock& lock_;
    Seats::Seat* seat_;
  };

  /// While it lives, no other thread is in the shard.
  class Writing {
   public:
    Writing(ShardLock& lock, const Seats& seats) noexcept : held_(lock.spin_) {
      lock.reads_ = 0;
      if (!lock.open_.load(std::memory_order_relaxed)) [[likely]]
        return;
      lock.open_ = false;
      seats.wait_until_none_in(&lock);
    }

    void end() noexcept { held_.unlock(); }

   private:
    std::unique_lock<SpinLock> held_;
  };

  /// Keeps writers out, but not readers.
  [[nodiscard]] SpinLock& among_readers() noexcept { return spin_; }

 private:
  /// Enough to have paid for closing it.
  static constexpr std::uint8_t reads_to_open = 16;

  SpinLock spin_;
  std::atomic<bool> open_{false};
  std::uint8_t reads_ = 0;
};

}  // namespace idem::detail::memory
