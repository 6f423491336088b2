#pragma once

// Running a handler under a claim, and recording how it ended.

#include <concepts>
#include <exception>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <idem/protocol/acquire.hpp>
#include <idem/protocol/attempt.hpp>
#include <idem/protocol/recovery.hpp>

namespace idem {
namespace detail {

/// Calls `function` with the attempt only if it needs one.
template <class F>
  requires std::invocable<F&> || std::invocable<F&, Attempt&>
auto call_with(F& function, Attempt& attempt) {
  if constexpr (std::invocable<F&>) {
    return value_from(function);
  } else {
    return value_from(function, attempt);
  }
}

template <class F>
struct Returned : std::invoke_result<F&, Attempt&> {};
template <class F>
  requires std::invocable<F&>
struct Returned<F> : std::invoke_result<F&> {};

}  // namespace detail

/// What a handler returns, by value.
template <class F>
using ResultOf = std::remove_cvref_t<typename detail::Returned<F>::type>;

/// A function of nothing or of `Attempt&`, whose result can be recorded. A coroutine is not one: it would be
/// recorded as done before it had run.
template <class F>
concept Handler = Result<ResultOf<F>>;

/// A function of nothing or of `Attempt&` that looks into a key in doubt, for a handler that returns T.
template <class F, class T>
concept Recoverer = std::convertible_to<ResultOf<F>, Recovery<T>>;

namespace detail {

/// Stands in for the `recover` function of a call that has none.
struct NoRecovery {};

template <Codable T>
Ending ending_with(const Holder& holder, const Encoded<T>& result) noexcept {
  const auto bytes = result.bytes();
  return {bytes ? State::done : State::done_without_result, holder.ledger().settings().retention,
          bytes.value_or(std::string_view{})};
}

inline Ending failed_ending(const Holder& holder, bool surely_no_effect, std::string_view why) noexcept {
  return {state_after_failure(surely_no_effect, holder.earlier_doubt()),
          holder.ledger().settings().retention,
          {},
          why.substr(0, max_label_bytes)};
}

/// What a handler's exception says about its attempt.
struct Thrown {
  Thrown(const Holder& holder, const std::exception_ptr& error) noexcept
      : surely_no_effect(!means_doubt(error, holder.ledger().settings().on_exception)) {
    try {
      if (error) why = message_of(error);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the state matters more than its reason
    }
  }

  bool surely_no_effect;
  std::string why;
};

inline void report_failure(const Holder& holder, const Ending& ending) noexcept {
  holder.ledger().report()(ending.state == State::failed ? EventKind::failed : EventKind::in_doubt,
                           holder.key(), ending.error);
}

/// Ends an attempt that has no result. True if the store confirmed that.
inline bool record_failure(Holder& holder, bool surely_no_effect, std::string_view why) noexcept {
  const Ending ending = failed_ending(holder, surely_no_effect, why);
  const bool confirmed = holder.end(ending);
  report_failure(holder, ending);
  return confirmed;
}

inline bool record_exception(Holder& holder, const std::exception_ptr& error) noexcept {
  const Thrown thrown{holder, error};
  return record_failure(holder, thrown.surely_no_effect, thrown.why);
}

/// Reports an attempt that ended with `result`; `confirmed` says that the store took its ending.
template <Codable T>
Verdict report_success(const Holder& holder, const Encoded<T>& result, bool confirmed,
                       Status status) noexcept {
  const Reporter& report = holder.ledger().report();
  report(status, holder.key());
  if (confirmed && !result.bytes()) report(EventKind::not_recorded, holder.key(), result.problem());
  return {status, confirmed && result.bytes(), holder.attempt()};
}

template <Codable T>
Verdict record_success(Holder& holder, const T& value, Status status = Status::executed) noexcept {
  const Encoded result{value, holder.ledger().settings().max_result_bytes};
  return report_success(holder, result, holder.end(ending_with(holder, result)), status);
}

/// Records what a handler returned, or the failure that it reported instead.
template <Result T>
Outcome<T> conclude(Holder& holder, const Attempt& attempt, ValueOf<T>&& value) {
  if (!attempt.failure()) [[likely]]
    return {record_success(holder, value), std::move(value)};
  record_failure(holder, true, *attempt.failure());
  return {{Status::executed, false, holder.attempt()}, std::move(value)};
}

/// Only the function's own exceptions count as failures; one from moving its result would not be.
template <class F>
  requires std::invocable<F&> || std::invocable<F&, Attempt&>
auto call_recording_exceptions(Holder& holder, F& function, Attempt& attempt) {
  try {
    return call_with(function, attempt);
  } catch (...) {
    record_exception(holder, std::current_exception());
    throw;
  }
}

/// Claims `key` and runs `handler`, unless the record says otherwise.
template <Handler H, class R>
  requires std::same_as<R, NoRecovery> || Recoverer<R, ResultOf<H>>
IDEM_APART Outcome<ResultOf<H>> bid_and_run(Ledger& ledger, const Key& key, const Fingerprint& fingerprint,
                                            const CallOptions& call, H& handler,
                                            [[maybe_unused]] R& recover) {
  using T = ResultOf<H>;
  constexpr bool recovers = !std::same_as<R, NoRecovery>;
  Holder holder{ledger, key, fingerprint, call, {.recovers = recovers}};
  Bid bid{holder};
  acquire(bid);
  thread_state.replayed = bid.verdict().status == Status::replayed;
  if (!bid.claimed()) return bid.refusal<T>();

  if constexpr (recovers) {
    if (holder.earlier_doubt()) {
      // An attempt of its own, so that a `fail` here is not taken for the handler's.
      Attempt inquiry{holder};
      Recovery<T> found = call_recording_exceptions(holder, recover, inquiry);
      if (found.value)
        return {record_success(holder, *found.value, Status::replayed), std::move(*found.value)};
      if (!found.surely_not_done) {
        record_failure(holder, false, "recover could not tell whether the earlier attempt took effect");
        return Outcome<T>{{Status::in_doubt, false, holder.attempt()}};
      }
      holder.set_earlier_doubt(false);
    }
  }
  Attempt attempt{holder};
  return conclude<T>(holder, attempt, call_recording_exceptions(holder, handler, attempt));
}

/// The same. Duplicates come in runs, as when a queue redelivers a backlog, and then a look is all it takes.
template <Handler H, class R>
  requires std::same_as<R, NoRecovery> || Recoverer<R, ResultOf<H>>
IDEM_INLINE Outcome<ResultOf<H>> run(Ledger& ledger, const Key& key, const Fingerprint& fingerprint,
                                     const CallOptions& call, H& handler, R& recover) {
  if (thread_state.replayed && ledger.in_place()) {
    check_options(call);
    const SplitKey stored = ledger.settings().locate(key);
    Replay replay;
    replay.look_for(ledger, stored, fingerprint);
    if (replay) return replay.deliver<ResultOf<H>>(ledger, stored);
  }
  return bid_and_run(ledger, key, fingerprint, call, handler, recover);
}

}  // namespace detail
}  // namespace idem
