#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include <idem/core/gamble.hpp>
#include <idem/stores/sql/patience.hpp>

namespace idem::detail::sqlite {

/// Decides how long a shared transaction stays open for more members. Not thread-safe.
///
/// The threads that a commit releases are often back in a moment. Without a wait for them, the first would
/// commit alone while the rest queued up.
class Gathering {
 public:
  void begin(sql::Instant now) noexcept {
    began_ = now;
    members_ = 0;
    lingered_ = false;
  }

  void add_member() noexcept { ++members_; }

  /// An older group takes no more members, so slow handlers commit one by one.
  [[nodiscard]] bool takes_members(sql::Instant now) const noexcept {
    return now - began_ < std::chrono::milliseconds{5};
  }

  /// Whether the group has been left open with nobody in the queue.
  [[nodiscard]] bool lingered() const noexcept { return lingered_; }
  [[nodiscard]] sql::Instant lingers_until() const noexcept {
    return began_ + std::min<sql::Instant::duration>(2 * last_commit_, std::chrono::milliseconds{1});
  }

  /// Whether to leave the group open for threads that have not asked for a turn yet.
  [[nodiscard]] bool linger(sql::Instant now) noexcept {
    if (members_ >= expected_ || now >= lingers_until()) return false;
    lingered_ = lingered_ || company_.worth_taking();
    return lingered_;
  }

  /// The group's commit took this long, and `waiting` threads queued up meanwhile.
  void end(sql::Instant::duration commit, std::size_t waiting) noexcept {
    if (lingered_) company_.settle(2 * members_ > expected_);
    last_commit_ = commit;
    expected_ = members_ + waiting;
  }

 private:
  sql::Instant began_;
  std::size_t members_ = 0;
  bool lingered_ = false;
  std::size_t expected_ = 0;
  sql::Instant::duration last_commit_{};
  Gamble company_;
};

}  // namespace idem::detail::sqlite
