#pragma once

// One guarded call, as it moves between the event loop and the pools.

#include <algorithm>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <idem/asio/handler_executor.hpp>
#include <idem/asio/offload.hpp>
#include <idem/protocol/claim.hpp>

namespace idem::detail {

/// What `co_run` was asked, copied, since an awaitable may start long after its arguments are gone.
struct CoRequest {
  CoRequest(std::shared_ptr<Ledger> of_policy, Key named, const Fingerprint& content, const CallOptions& call)
      : ledger(std::move(of_policy)),
        key(std::move(named)),
        fingerprint(content),
        trace_id(call.trace_id),
        operation(call.operation),
        note(call.note),
        wait(call.wait) {}

  [[nodiscard]] CallOptions options() const noexcept { return {trace_id, operation, note, wait}; }

  std::shared_ptr<Ledger> ledger;
  Key key;
  Fingerprint fingerprint;
  std::string trace_id;
  std::string operation;
  std::string note;
  std::optional<Duration> wait;
};

/// Whether `error` is how Asio says that an operation was cut short, by a signal or by `cancel` or `close`.
inline bool is_cancellation(const std::exception_ptr& error) noexcept {
  try {
    if (error) std::rethrow_exception(error);
  } catch (const boost::system::system_error& failure) {
    return failure.code() == net::error::operation_aborted;
  } catch (...) {  // NOLINT(bugprone-empty-catch): any other exception is the handler's own
  }
  return false;
}

/// The state of a `co_run`. One thread at a time uses it; the last to let go of it ends a claim left open.
template <Result T>
class CoCall {
 public:
  CoCall(CoRequest request, const net::any_io_executor& executor)
      : request_(std::move(request)), executor_(kept_running(executor)), pools_(Workers::of(executor)) {}
  CoCall(const CoCall&) = delete;
  CoCall& operator=(const CoCall&) = delete;

  ~CoCall() {
    if (!begun_.claim) return;
    try {
      auto claim = std::make_shared<Claim<T>>(std::move(*begun_.claim));
      pools_.endings.post(lane(), [claim = std::move(claim), started = started_, running = executor_] {
        abandon(*claim, started);
      });
    } catch (...) {  // NOLINT(bugprone-empty-catch): dropping the claim has left its key in doubt
    }
  }

  [[nodiscard]] Workers::Pools& pools() const noexcept { return pools_; }
  [[nodiscard]] BlockingPool::LaneId lane() const noexcept { return request_.ledger.get(); }

  /// A store in this process answers sooner than a thread could be woken to ask it.
  [[nodiscard]] bool store_blocks() const noexcept { return !request_.ledger->in_place(); }

  /// Blocks. One look at the key, which gives a claim, an outcome, or a reason to look again.
  void bid() {
    if (std::exchange(looked_, true)) {
      settle(bid_, true);
    } else {
      bid_once(bid_);
    }
    const bool waits = bid_.worth_waiting() && monotonic_now() < deadline_ &&
                       !HandlerExecutor::encloses(executor_, bid_.rival());
    if (waits) return;
    owner_ = bid_.holder().owner();
    begun_ = begun<T>(std::move(holder_), bid_);
  }

  [[nodiscard]] bool waiting() const noexcept { return !begun_.claim && !begun_.outcome; }
  [[nodiscard]] bool claimed() const noexcept { return begun_.claim.has_value(); }
  [[nodiscard]] const Nonce& owner() const noexcept { return owner_; }
  [[nodiscard]] Duration next_pause() { return std::min(polling_.next(), deadline_ - monotonic_now()); }

  /// From here on the operation may have had its effect.
  [[nodiscard]] Attempt& start() {
    started_ = true;
    return begun_.claim->attempt();
  }
  void set_value(ValueOf<T>&& value) { value_.emplace(std::move(value)); }
  void set_cancelled() noexcept { cancelled_ = true; }

  /// Blocks. Records how the handler ended, and throws what the caller is to get in place of an outcome.
  void end(const std::exception_ptr& error) {
    Claim<T> claim = *std::exchange(begun_.claim, std::nullopt);
    if (cancelled_ || is_cancellation(error)) {
      abandon(claim, started_);
      std::rethrow_exception(error ? error : cancellation_error());
    }
    if (error) {
      claim.fail(error);
      std::rethrow_exception(error);
    }
    begun_.outcome.emplace(claim.complete(std::move(*value_)));
  }

  [[nodiscard]] Outcome<T> take_outcome() { return std::move(*begun_.outcome); }

 private:
  /// A handler that was cut short may have sent its request already, unless it says otherwise.
  static void abandon(Claim<T>& claim, bool started) {
    if (!started) {
      claim.fail("cancelled before the handler started");
    } else if (const auto failure = claim.attempt().failure()) {
      claim.fail(std::string{*failure});
    } else {
      claim.fail(std::make_exception_ptr(OutcomeUnknown{"the handler was cancelled"}));
    }
  }

  CoRequest request_;
  net::any_io_executor executor_;
  Workers::Pools& pools_;
  std::unique_ptr<DetachedHolder> holder_ = std::make_unique<DetachedHolder>(
      request_.ledger, request_.key, request_.fingerprint, request_.options());
  Bid bid_{holder_->holder};
  Duration deadline_ = plus(monotonic_now(), holder_->holder.wait());
  Backoff polling_ = polling_backoff();
  Begun<T> begun_;
  Nonce owner_;
  std::optional<ValueOf<T>> value_;
  bool looked_ = false;
  bool started_ = false;
  bool cancelled_ = false;
};

}  // namespace idem::detail
