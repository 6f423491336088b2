#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include <idem/protocol/claim.hpp>

namespace idem {

/// A lock that this process holds. Its lease renews until it is released or destroyed, on any thread.
class [[nodiscard]] HeldLock {
 public:
  HeldLock(std::unique_ptr<detail::DetachedHolder> state, Duration min_hold) noexcept
      : state_(std::move(state)), min_hold_(min_hold), fence_(state_->holder.fence()) {}
  HeldLock(HeldLock&&) noexcept = default;
  HeldLock& operator=(HeldLock&& other) noexcept {
    if (this != &other) {
      release();
      state_ = std::move(other.state_);
      min_hold_ = other.min_hold_;
      fence_ = other.fence_;
    }
    return *this;
  }
  ~HeldLock() { release(); }

  /// Higher than that of every earlier holder. A resource that refuses lower fences is safe from a holder
  /// that was paused past its lease.
  [[nodiscard]] std::uint64_t fence() const noexcept { return fence_.number(); }

  /// Fires before the lease ends if it cannot be renewed, and when the lock is found taken over.
  [[nodiscard]] std::stop_token stop_token() const {
    if (!state_) throw InvalidArgument("idem: this lock was moved from");
    return state_->holder.stop_token();
  }

  /// Frees the lock, at once or when its minimum hold is over. False if it was no longer held, or the store
  /// did not confirm; then it expires by itself.
  bool release() noexcept {
    if (!state_ || !state_->holder.let_go()) return false;
    detail::Holder& holder = state_->holder;
    try {
      const Duration left = hold_left();
      return holder.write_end(
          {left > Duration::zero() ? detail::State::pending : detail::State::tombstone, left});
    } catch (const std::exception& error) {
      holder.ledger().report()(EventKind::not_recorded, holder.key(), error.what());
      return false;
    }
  }

  /// Stops renewing without releasing, so that the lock stays taken until its lease ends.
  void leave_to_expire() noexcept {
    if (state_) state_->holder.let_go();
  }

 private:
  /// No renewal is made during the minimum hold, so the record's age measures it by the store's clock.
  [[nodiscard]] Duration hold_left() const {
    if (min_hold_ == Duration::zero()) return {};
    const std::optional<Entry> entry = state_->ledger->get(state_->holder.key());
    return entry && entry->version == fence_ && entry->age < min_hold_ ? min_hold_ - entry->age
                                                                       : Duration::zero();
  }

  std::unique_ptr<detail::DetachedHolder> state_;
  Duration min_hold_;
  Version fence_;
};

/// A HeldLock, if it could be had. Give it a name: a temporary releases the lock at once.
class [[nodiscard]] MaybeLock : public std::optional<HeldLock> {
 public:
  using optional::optional;

  explicit operator bool() const& noexcept { return has_value(); }
  [[deprecated("the lock is released at once; write `if (auto held = locks.try_lock(key))`")]] explicit
  operator bool() const&& noexcept {
    return has_value();
  }
  bool operator!() const noexcept { return !has_value(); }
};

}  // namespace idem
