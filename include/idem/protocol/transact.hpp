#pragma once

// Running a handler in the database transaction that also writes its record.

#include <algorithm>
#include <chrono>
#include <concepts>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <idem/protocol/run.hpp>
#include <idem/store/transaction.hpp>

namespace idem {

/// The type of a store's transactions.
template <TransactionalStore S>
using TransactionOf = decltype(std::declval<S&>().transaction(Duration{}));

namespace detail {

template <class F, class Tx>
struct ReturnedIn : std::invoke_result<F&, Tx&, Attempt&> {};
template <class F, class Tx>
  requires std::invocable<F&, Tx&>
struct ReturnedIn<F, Tx> : std::invoke_result<F&, Tx&> {};

}  // namespace detail

/// What a transaction's handler returns, by value.
template <class F, class S>
using TransactResultOf = std::remove_cvref_t<typename detail::ReturnedIn<F, TransactionOf<S>>::type>;

/// A function of a transaction of S, and perhaps of `Attempt&` too, whose result can be recorded.
template <class F, class S>
concept TransactHandler = TransactionalStore<S> && Result<TransactResultOf<F, S>>;

namespace detail {

/// One guarded call on a TransactionalStore. `Body` takes the transaction and the attempt, and gives a
/// ValueOf<T>.
template <Result T, TransactionalStore S, std::invocable<TransactionOf<S>&, Attempt&> Body>
class TransactedCall {
 public:
  TransactedCall(const Ledger& outside, S& store, Key key, const Fingerprint& fingerprint,
                 const CallOptions& call, Body& body)
      : outside_(outside),
        store_(store),
        key_(std::move(key)),
        fingerprint_(fingerprint),
        call_(call),
        body_(body) {}

  Outcome<T> run() {
    Backoff pauses{std::chrono::milliseconds{2}, std::chrono::milliseconds{100}};
    Backoff polling = polling_backoff();
    for (int aborts = 0;; outside_.sleep_for((aborts == 0 ? polling : pauses).next())) {
      try {
        if (auto outcome = try_once()) return std::move(*outcome);
      } catch (const StoreError& error) {
        if (handler_threw_) throw;
        if (refused_commit_) record_refused_commit();
        // Only the application can restart a transaction of its own.
        const bool curable =
            !JoinedStore<S> && (unconfirmed_ || holds<TransactionAborted>(std::current_exception()));
        if (curable && ++aborts < most_tries && (!unconfirmed_ || outside_.now() < unconfirmed_->give_up))
          continue;
        if (!unconfirmed_) throw;
        throw OutcomeUnknown(
            fmt::format("idem: a commit went unanswered; retry with the same key: {}", error.what()));
      }
    }
  }

 private:
  using Tx = TransactionOf<S>;

  /// A run of the handler whose commit went unanswered.
  struct Unconfirmed {
    Nonce owner;
    ValueOf<T> value;
    Duration give_up;
  };

  static constexpr int most_tries = 20;
  static constexpr Duration patience = std::chrono::seconds{1};

  /// None if the caller should wait and try again. It waits outside, so as not to sit on a connection.
  std::optional<Outcome<T>> try_once() {
    const StoredKey stored{outside_.settings(), key_};
    Tx transaction = outside_.reporting(
        stored, [&] { return store_.transaction(std::max(deadline_ - outside_.now(), Duration{})); });
    Ledger inside{outside_.shared_settings(), std::make_shared<StoreAdapter<Tx>>(transaction),
                  outside_.store().grace()};
    Holder holder{inside, key_, fingerprint_, call_, {.in_transaction = true}};
    Bid bid{holder};
    bid_once(bid);
    if (refused_commit_) {
      if (bid.claimed()) undo(transaction, holder, true, *refused_commit_);
      return std::nullopt;
    }
    if (bid.claimed()) {
      // The key was free, so an unanswered commit has been rolled back.
      unconfirmed_.reset();
      return execute(transaction, holder);
    }
    if (bid.worth_waiting() && outside_.now() < deadline_) return std::nullopt;
    if (!unconfirmed_ || bid.rival() != unconfirmed_->owner) return bid.refusal<T>();
    if (const Status status = bid.verdict().status;
        status == Status::in_progress || status == Status::in_doubt) {
      throw OutcomeUnknown("idem: the handler ended the transaction itself, so its result is not recorded");
    }
    inside.report()(Status::executed, stored);
    return Outcome<T>{{Status::executed, bid.verdict().recorded, bid.verdict().attempt},
                      std::move(unconfirmed_->value)};
  }

  Outcome<T> execute(Tx& transaction, Holder& holder) {
    Attempt attempt{holder};
    ValueOf<T> value = call_body(transaction, holder, attempt);
    if (attempt.failure()) {
      undo(transaction, holder, true, *attempt.failure());
      return {{Status::executed, false, holder.attempt()}, std::move(value)};
    }
    const Encoded result{value, outside_.settings().max_result_bytes};
    RecordBuffer bytes;
    const Proposal proposal = holder.propose_end(ending_with(holder, result), bytes);
    try {
      outside_.reporting(holder.key(), [&] { transaction.commit(proposal.write); });
    } catch (const StoreError& error) {
      if (error.may_have_applied()) {
        unconfirmed_.emplace(Unconfirmed{holder.owner(), std::move(value), outside_.now() + patience});
      } else if (!holds<TransactionAborted>(std::current_exception())) {
        refused_commit_ = error.what();
      }
      throw;
    }
    return {report_success(holder, result, true, Status::executed), std::move(value)};
  }

  /// A commit that the handler spoilt took the claim with it, and its failure would go uncounted for ever.
  void record_refused_commit() {
    try {
      try_once();
    } catch (
        const Error&) {  // NOLINT(bugprone-empty-catch): reported already, and the caller needs the first
    }
  }

  ValueOf<T> call_body(Tx& transaction, Holder& holder, Attempt& attempt) {
    try {
      return body_(transaction, attempt);
    } catch (...) {
      const Thrown thrown{holder, std::current_exception()};
      undo(transaction, holder, thrown.surely_no_effect, thrown.why);
      handler_threw_ = true;
      throw;
    }
  }

  /// Undoes the handler's writes but records its failure, which keeps the fingerprint and the count of
  /// attempts.
  void undo(Tx& transaction, const Holder& holder, bool surely_no_effect, std::string_view why) {
    const Ending ending = failed_ending(holder, surely_no_effect, why);
    RecordBuffer bytes;
    try {
      transaction.undo_and_commit(holder.propose_end(ending, bytes).write);
    } catch (const StoreError& error) {
      // If the server killed the transaction, the handler's failure was only the echo of that.
      if (surely_no_effect && holds<TransactionAborted>(std::current_exception())) throw;
      outside_.report()(EventKind::not_recorded, holder.key(), error.what());
    }
    report_failure(holder, ending);
  }

  const Ledger& outside_;
  S& store_;
  /// Copies, as a handler may assign to the caller's variables before the next try.
  Key key_;
  Fingerprint fingerprint_;
  const CallOptions& call_;
  Body& body_;
  Duration deadline_ = plus(outside_.now(), call_.wait.value_or(outside_.settings().wait));
  std::optional<Unconfirmed> unconfirmed_;
  /// Why the commit was refused. From then on, `try_once` only records that.
  std::optional<std::string> refused_commit_;
  bool handler_threw_ = false;
};

template <TransactionalStore S, TransactHandler<S> H>
Outcome<TransactResultOf<H, S>> transact(const Ledger& ledger, S& store, const Key& key,
                                         const Fingerprint& fingerprint, const CallOptions& call,
                                         H& handler) {
  auto body = [&](TransactionOf<S>& transaction, [[maybe_unused]] Attempt& attempt) {
    if constexpr (std::invocable<H&, TransactionOf<S>&>) {
      return value_from(handler, transaction);
    } else {
      return value_from(handler, transaction, attempt);
    }
  };
  return TransactedCall<TransactResultOf<H, S>, S, decltype(body)>{ledger,      store, key,
                                                                   fingerprint, call,  body}
      .run();
}

/// `run` on a JoinedStore, where one savepoint holds the claim, the handler's writes and the result.
template <JoinedStore S, Handler H>
Outcome<ResultOf<H>> run_joined(const Ledger& ledger, S& store, const Key& key,
                                const Fingerprint& fingerprint, const CallOptions& call, H& handler) {
  auto body = [&](TransactionOf<S>& /*transaction*/, Attempt& attempt) {
    return call_with(handler, attempt);
  };
  return TransactedCall<ResultOf<H>, S, decltype(body)>{ledger, store, key, fingerprint, call, body}.run();
}

}  // namespace detail
}  // namespace idem
