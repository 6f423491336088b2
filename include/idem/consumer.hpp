#pragma once

// At-least-once delivery, made to take effect once. It knows no broker.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <idem/consumer/batch.hpp>
#include <idem/policies/dedup_key.hpp>
#include <idem/policies/request_id_registry.hpp>

namespace idem {

/// A function of these arguments, and perhaps of `Attempt&` too. It returns nothing, since a `false` or an
/// error code would be acknowledged like a success.
template <class F, class... Args>
concept MessageHandler =
    std::same_as<std::invoke_result_t<F&, Args...>, void> ||
    (!std::invocable<F&, Args...> && std::same_as<std::invoke_result_t<F&, Args..., Attempt&>, void>);

namespace detail {

template <class H, class... Args>
void call_handler(H& handler, Attempt& attempt, Args&&... args) {
  if constexpr (std::invocable<H&, Args...>) {
    std::invoke(handler, std::forward<Args>(args)...);
  } else {
    std::invoke(handler, std::forward<Args>(args)..., attempt);
  }
}

}  // namespace detail

/// Runs a handler once per message, and says what to tell the broker. Neither a handler's exception nor a
/// store's failure escapes: each becomes an answer. Safe to share between threads.
template <class S = AnyStore>
  requires(!JoinedStore<S>)
class Consumer {
 public:
  /// The most messages that `transact_many` commits together. Each takes a savepoint, and PostgreSQL slows
  /// down once a transaction has more than 64.
  static constexpr std::size_t messages_per_transaction = 32;

  /// Keeps its records under `policy`, a DedupKey or a RequestIdRegistry.
  template <class P>
    requires std::convertible_to<P, DedupKey<S>> || std::convertible_to<P, RequestIdRegistry<S>>
  explicit Consumer(const P& policy, const ConsumerOptions& options = {})
      : calls_(policy.ledger()), options_(options) {
    if (options.max_attempts == 0) throw InvalidArgument("idem: max_attempts must be positive");
    detail::require_positive("first_pause", options.first_pause);
    detail::require_positive("max_pause", options.max_pause);
  }

  /// Runs `handler()` under a claim. If the process dies meanwhile, the message is in doubt.
  template <MessageHandler H>
  Disposition handle(const Message& message, H&& handler) const {
    return deliver(calls_, message, {}, [&](Attempt& attempt) { detail::call_handler(handler, attempt); });
  }

  /// Runs `handler(tx)` in the transaction that records the message, which is therefore never in doubt.
  template <class H, TransactionalStore T = S>
    requires MessageHandler<H, TransactionOf<T>&>
  Disposition transact(const Message& message, H&& handler) const {
    detail::Delivery delivery{*calls_.ledger(), options_, message};
    const auto body = [&](TransactionOf<T>& tx, Attempt& attempt) {
      delivery.attempt(attempt, [&](Attempt&) { detail::call_handler(handler, attempt, tx); });
    };
    return delivery.settle([&] { return calls_.transact(*delivery.key(), message.fingerprint, body); });
  }

  /// `handle` for each message in turn, with `handler(index)`, in about half the round trips.
  template <MessageHandler<std::size_t> H>
  [[nodiscard]] std::vector<Disposition> handle_many(std::span<const Message> messages, H&& handler) const {
    const auto body = [&](std::size_t i, Attempt& attempt) { detail::call_handler(handler, attempt, i); };
    return detail::MessageBatch{calls_.ledger(), options_, messages, body}.run();
  }

  /// `transact` for each message in turn, with `handler(index, tx)`. Messages share a commit, but one's
  /// failure undoes only its own writes.
  template <class H, TransactionalStore T = S>
    requires MessageHandler<H, std::size_t, TransactionOf<T>&>
  [[nodiscard]] std::vector<Disposition> transact_many(std::span<const Message> messages, H&& handler) const {
    std::vector<Disposition> answers;
    answers.reserve(messages.size());
    for (std::size_t alone_until = 0; answers.size() < messages.size();) {
      const std::size_t first = answers.size();
      const std::size_t end =
          first < alone_until ? first + 1 : std::min(first + messages_per_transaction, messages.size());
      const Group group = transact_group(messages, first, end, handler);
      const Disposition& leader = group.answers.front();
      if (leader.reason() == Reason::store_failed && group.shared) {
        // One message may have spoilt the commit, and must not hold up the others for ever.
        alone_until = end;
        continue;
      }
      answers.insert(answers.end(), group.answers.begin(), group.answers.end());
      // The store is down, and the rest would each sit out its timeout.
      while (leader.reason() == Reason::store_failed && !group.started && answers.size() < messages.size())
        answers.push_back(detail::store_failure(leader.detail(), options_));
    }
    return answers;
  }

  /// Gives a message whose attempts have failed a new set of them, before it is sent back from the
  /// dead-letter queue. False, and no change, if its record is missing or says anything else.
  bool readmit(const Message& message) const {  // NOLINT(modernize-use-nodiscard)
    const detail::Ledger& ledger = *calls_.ledger();
    const auto recounted = [&](const detail::Seen& seen) {
      if (seen.record.state != detail::State::failed) return detail::no_change();
      detail::Replacement replacement{seen.record, ledger.settings().retention};
      replacement.record.attempt = 0;
      return replacement;
    };
    return detail::edit(ledger, detail::StoredKey{ledger.settings(), message.key()}, recounted).has_value();
  }

 private:
  /// Either policy, seen through the calls that they share.
  struct Calls : DedupKey<S> {
    using DedupKey<S>::DedupKey;
    /// The same policy inside the transaction `tx`.
    auto within(auto& tx) const { return this->on(this->store().join(tx.native())); }
  };

  template <class P, std::invocable<Attempt&> Body>
  Disposition deliver(const P& policy, const Message& message, const CallOptions& call,
                      const Body& body) const {
    detail::Delivery delivery{*calls_.ledger(), options_, message};
    const auto guarded = [&](Attempt& attempt) { delivery.attempt(attempt, body); };
    return delivery.settle([&] { return policy.run(*delivery.key(), message.fingerprint, guarded, call); });
  }

  /// What became of a message, and of those that followed it into its transaction.
  struct Group {
    std::vector<Disposition> answers;
    /// The first one's handler started.
    bool started = false;
    /// Others joined it.
    bool shared = false;
  };

  template <class H>
  Group transact_group(std::span<const Message> messages, std::size_t first, std::size_t end,
                       H& handler) const {
    Group group;
    const Disposition leader = transact(messages[first], [&](auto& tx, Attempt& attempt) {
      group = {.started = true};  // The server may have killed an earlier run.
      detail::call_handler(handler, attempt, first, tx);
      for (std::size_t i = first + 1; i < end && !attempt.failure(); ++i) {
        group.shared = true;
        auto answer =
            follow(tx, messages[i], [&](Attempt& own) { detail::call_handler(handler, own, i, tx); });
        if (!answer) break;
        group.answers.push_back(std::move(*answer));
      }
    });
    // The others' answers count only once the commit has.
    if (leader.reason() != Reason::executed) group.answers.clear();
    group.answers.insert(group.answers.begin(), leader);
    return group;
  }

  /// Delivers a message in a savepoint of `tx`. None if it needs a transaction of its own: its key is held,
  /// perhaps by this very one, or the store objects, which must not count as the first message's failure.
  template <class Tx, std::invocable<Attempt&> Body>
  std::optional<Disposition> follow(Tx& tx, const Message& message, const Body& body) const {
    try {
      // Waiting here would keep the keys before it locked.
      Disposition answer = deliver(calls_.within(tx), message, {.wait = Duration::zero()}, body);
      if (answer.reason() != Reason::store_failed && answer.reason() != Reason::in_progress) return answer;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its own transaction reports it
    }
    return std::nullopt;
  }

  Calls calls_;
  ConsumerOptions options_;
};

template <template <class> class Policy, class S>
Consumer(const Policy<S>&, const ConsumerOptions& = {}) -> Consumer<S>;

}  // namespace idem
