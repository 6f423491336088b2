#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>

#include <idem/core/time.hpp>
#include <idem/store/store.hpp>

namespace idem::detail::sql {

/// Says when writers should delete expired rows: as they add rows, and at up to twice that rate.
class PurgeSchedule {
 public:
  static constexpr std::size_t batch_rows = 400;

  /// Notes a write that applied.
  void count(const Write& write) noexcept {
    if (write.expected == absent) added_.fetch_add(1, std::memory_order_relaxed);
    written_.store(true, std::memory_order_relaxed);
  }

  /// How many batches the caller should purge now. One caller gets them.
  [[nodiscard]] std::size_t take_due() noexcept {
    if (!written_.load(std::memory_order_relaxed)) return 0;
    const std::size_t per_batch = added_per_batch_.load(std::memory_order_relaxed);
    if (added_.load(std::memory_order_relaxed) < per_batch && monotonic_now() < next_.load()) return 0;
    if (!written_.exchange(false)) return 0;
    next_ = monotonic_now() + std::chrono::minutes{1};
    return std::max<std::size_t>(1, (added_.exchange(0) + per_batch - 1) / per_batch);
  }

  /// Notes what a batch deleted; true if it was full. While nothing expires, purges grow rare.
  bool note_purged(std::size_t rows) noexcept {
    added_per_batch_ = rows != 0 ? fewest_added : std::min(2 * added_per_batch_, most_added);
    last_purged_ = rows;
    return rows == batch_rows;
  }

  /// Whether the next batch is likely to take longer than a few writes do.
  [[nodiscard]] bool finds_many() const noexcept { return last_purged_ >= batch_rows / 8; }

 private:
  static constexpr std::size_t fewest_added = batch_rows / 2;
  static constexpr std::size_t most_added = 32 * fewest_added;

  std::atomic<std::size_t> added_per_batch_{fewest_added};
  // Due at once, or a program that makes a few writes and exits would never purge.
  std::atomic<bool> written_{true};
  std::atomic<std::size_t> added_{fewest_added};
  std::atomic<Duration> next_{};
  std::atomic<std::size_t> last_purged_{0};
};

}  // namespace idem::detail::sql
