#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <idem/policies/held_lock.hpp>
#include <idem/policies/policy.hpp>

namespace idem {

/// Settings of a LeaseLock; see Options.
struct LockOptions {
  /// How long the lock stays taken after its holder falls silent.
  Duration lease = default_lease;
  /// The lock stays taken this long after it was acquired, however soon it is released. Set it above the
  /// spread between machines that start the same job.
  Duration min_hold{};
  /// How long `with_lock` waits.
  Duration wait{};
  EventHook on_event{};
  Scheduler* scheduler = nullptr;
};

namespace detail {

template <class F>
struct ReturnedUnderLock : std::invoke_result<F&, HeldLock&> {};
template <class F>
  requires std::invocable<F&>
struct ReturnedUnderLock<F> : std::invoke_result<F&> {};

/// What a coroutine returns. It would run after the lock was released.
template <class T>
concept Task = requires { typename T::promise_type; } || requires(T task) { task.await_ready(); } ||
               requires(T task) { std::move(task).operator co_await(); };

}  // namespace detail

/// What work under a lock returns, by value.
template <class F>
using LockedResultOf = std::remove_cvref_t<typename detail::ReturnedUnderLock<F>::type>;

/// A function of nothing or of `HeldLock&` that is no coroutine.
template <class F>
concept LockedWork = !detail::Task<LockedResultOf<F>> && requires { typename LockedResultOf<F>; };

/// A lock shared between machines, which frees itself if its holder vanishes. It is not re-entrant, and it
/// cannot join a transaction: a rollback would undo its fences.
template <class S = AnyStore>
class LeaseLock : public detail::Policy<S> {
  using Base = detail::Policy<S>;

 public:
  template <StoreFor<S> Given>
  LeaseLock(Given&& store, std::string_view scope, const LockOptions& options = {})
      : Base(Base::open(std::forward<Given>(store), detail::kind::lock, scope,
                        {.lease = options.lease,
                         .wait = options.wait,
                         .on_doubt = OnDoubt::rerun,
                         .on_event = options.on_event,
                         .scheduler = options.scheduler})),
        min_hold_(std::min(options.min_hold, detail::longest_span)) {
    detail::require_not_negative("min_hold", min_hold_);
  }

  /// The lock, if it is free.
  MaybeLock try_lock(const Key& key) const { return lock_for(key, Duration::zero()); }

  /// The lock, if it comes free within `wait`. A wait that is already over is one try.
  template <class Rep, class Period>
  MaybeLock lock_for(const Key& key, std::chrono::duration<Rep, Period> wait) const {
    const std::chrono::duration<double, Duration::period> span = wait;
    const Duration bounded =
        span > detail::longest_span ? forever : std::chrono::ceil<Duration>(std::max(span, span.zero()));
    detail::Verdict ignored;
    return lock(key, {.wait = bounded}, detail::Tenure::movable, ignored);
  }

  /// Runs `work` under the lock. The outcome is `executed` with its value, or `in_progress`.
  template <LockedWork F>
  Outcome<LockedResultOf<F>> with_lock(const Key& key, F&& work) const {
    detail::Verdict verdict;
    MaybeLock held = lock(key, {}, detail::Tenure::on_thread, verdict);
    if (!held) return Outcome<LockedResultOf<F>>{verdict};
    if constexpr (std::invocable<F&>) {
      return {verdict, detail::value_from(work)};
    } else {
      return {verdict, detail::value_from(work, *held)};
    }
  }

 private:
  MaybeLock lock(const Key& key, const CallOptions& call, detail::Tenure tenure,
                 detail::Verdict& verdict) const {
    auto state = std::make_unique<detail::DetachedHolder>(
        this->ledger(), key, Fingerprint{}, call, detail::Manner{.tenure = tenure, .min_hold = min_hold_});
    detail::Bid bid{state->holder};
    detail::acquire(bid);
    verdict = bid.verdict();
    this->ledger()->report()(verdict.status, state->holder.key());
    if (!bid.claimed()) return std::nullopt;
    return HeldLock{std::move(state), min_hold_};
  }

  Duration min_hold_;
};

template <class Given>
LeaseLock(Given&&, std::string_view, const LockOptions& = {}) -> LeaseLock<detail::StoreOf<Given>>;

}  // namespace idem
