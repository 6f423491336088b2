#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <idem/protocol/run.hpp>

namespace idem {
namespace detail {

/// A Holder that may outlive the call, the thread and the policy that made it.
struct DetachedHolder {
  DetachedHolder(std::shared_ptr<Ledger> shared, const Key& key, const Fingerprint& fingerprint,
                 const CallOptions& options, const Manner& manner = {.tenure = Tenure::movable})
      : ledger(std::move(shared)), call(options), holder(*ledger, key, fingerprint, call, manner) {}

  std::shared_ptr<Ledger> ledger;
  CallOptions call;
  Holder holder;
  Attempt attempt{holder};
};

struct ClaimAccess;

}  // namespace detail

/// The right to run an operation, from `begin`. Its lease renews until it is ended, on any thread, by one
/// call to `complete` or `fail`. Dropping it leaves the key in doubt.
template <Result T>
class [[nodiscard]] Claim {
 public:
  explicit Claim(std::unique_ptr<detail::DetachedHolder> state) noexcept : state_(std::move(state)) {}

  /// What a handler would be given.
  [[nodiscard]] Attempt& attempt() const { return open_state()->attempt; }

  /// Records the result; or a failure, if `attempt().fail()` was called. A store's failure shows in
  /// `recorded()`.
  Outcome<T> complete(detail::ValueOf<T> value) {
    const auto state = finish();
    return detail::conclude<T>(state->holder, state->attempt, std::move(value));
  }
  Outcome<T> complete()
    requires std::is_void_v<T>
  {
    return complete({});
  }

  /// Says that nothing took effect, so a retry runs. True if the store confirmed it.
  bool fail(std::string_view why = "the holder reported a failure") {
    return detail::record_failure(finish()->holder, true, why);
  }
  /// Treats `error` as `run` treats a handler's exception.
  bool fail(const std::exception_ptr& error) { return detail::record_exception(finish()->holder, error); }

 private:
  friend detail::ClaimAccess;

  [[nodiscard]] const std::unique_ptr<detail::DetachedHolder>& open_state() const {
    if (!state_) throw InvalidArgument("idem: this claim has already ended, or was moved from");
    return state_;
  }
  std::unique_ptr<detail::DetachedHolder> finish() {
    static_cast<void>(open_state());
    return std::move(state_);
  }

  std::unique_ptr<detail::DetachedHolder> state_;
};

/// What `begin` gives: a claim, or else the outcome that `run` would have given.
template <Result T>
struct [[nodiscard]] Begun {
  std::optional<Claim<T>> claim{};
  std::optional<Outcome<T>> outcome{};
};

namespace detail {

struct ClaimAccess {
  /// Null if the claim has ended.
  template <Result T>
  static std::unique_ptr<DetachedHolder> take(Claim<T>& claim) noexcept {
    return std::move(claim.state_);
  }
  template <Result T>
  static DetachedHolder& state(const Claim<T>& claim) {
    return *claim.open_state();
  }
};

template <Result T>
Begun<T> begun(std::unique_ptr<DetachedHolder> state, Bid& bid) {
  if (bid.claimed()) return {.claim = Claim<T>{std::move(state)}};
  return {.outcome = bid.refusal<T>()};
}

template <Result T>
Begun<T> begin(const std::shared_ptr<Ledger>& ledger, const Key& key, const Fingerprint& fingerprint,
               const CallOptions& call) {
  auto state = std::make_unique<DetachedHolder>(ledger, key, fingerprint, call);
  Bid bid{state->holder};
  acquire(bid);
  return begun<T>(std::move(state), bid);
}

}  // namespace detail
}  // namespace idem
