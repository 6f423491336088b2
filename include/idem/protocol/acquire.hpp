#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <utility>

#include <idem/core/backoff.hpp>
#include <idem/protocol/decide.hpp>
#include <idem/protocol/holder.hpp>
#include <idem/protocol/outcome.hpp>
#include <idem/protocol/replay.hpp>

namespace idem::detail {

/// A Holder's bid for its key, as steps that do no I/O: `propose`, write, `accept`, until `propose` gives
/// none.
class Bid {
 public:
  explicit Bid(Holder& holder) noexcept : holder_(&holder) {}

  /// Replaces the opening guess, which is that the key is absent.
  void observe(std::optional<Entry> entry) noexcept {
    entry_ = std::move(entry);
    settled_ = false;
  }

  std::optional<Proposal> propose() {
    if (settled_) return std::nullopt;
    const Seen seen = holder_->ledger().see(holder_->key(), entry_);
    return may_claim(seen) ? std::optional{holder_->propose_claim(seen)} : std::nullopt;
  }

  /// If not, the bid is settled.
  bool may_claim(const Seen& seen) {
    const Status status = decide(seen, holder_->intent());
    if (status == Status::executed) return true;
    settled_ = true;
    verdict_ = {status, status == Status::replayed, seen.record.attempt};
    rival_ = seen.record.owner;
    nested_ = status == Status::in_progress && encloses_this_call(rival_);
    seen_version_ = seen.version;
    if (status == Status::replayed) replay_.take(seen.record);
    if (status == Status::in_progress) verdict_.retry_after = seen.remaining();
    return false;
  }

  /// The proposal applied as `version`.
  void accept(Version version) {
    holder_->start(version);
    settled_ = claimed_ = true;
    verdict_ = {Status::executed, false, holder_->attempt()};
  }

  void accept(Landing&& landing) {
    if (landing.fate == Fate::applied) {
      accept(landing.version);
    } else if (!landing.error) {
      // Even if the claim applied and was overwritten, no handler has run: what is there now decides.
      entry_ = std::move(landing.current);
      rounds_.next();
    } else {
      accept_error(landing.error);
    }
  }

  [[nodiscard]] Holder& holder() const noexcept { return *holder_; }
  [[nodiscard]] bool claimed() const noexcept { return claimed_; }
  [[nodiscard]] const Verdict& verdict() const noexcept { return verdict_; }
  /// The owner of the record that turned the bid away.
  [[nodiscard]] Nonce rival() const noexcept { return rival_; }
  [[nodiscard]] Version seen_version() const noexcept { return seen_version_; }

  /// Whether waiting could change the answer. A call nested in the holder's own handler would wait for
  /// itself.
  [[nodiscard]] bool worth_waiting() const noexcept {
    return verdict_.status == Status::in_progress && !nested_;
  }

  /// The answer for a bid that was turned away. Call it once.
  template <Result T>
  IDEM_INLINE Outcome<T> refusal() {
    const Ledger& ledger = holder_->ledger();
    if (replay_) return replay_.deliver<T>(ledger, holder_->key());
    ledger.report()(verdict_.status, holder_->key());
    return Outcome<T>{verdict_};
  }

 private:
  void accept_error(const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const KeyBusy& busy) {
      settled_ = true;
      nested_ = busy.nested();
      verdict_ = {Status::in_progress, false, 0, std::chrono::seconds{1}};
    }
  }

  Holder* holder_;
  std::optional<Entry> entry_;
  Verdict verdict_;
  Nonce rival_;
  Version seen_version_;
  Replay replay_;
  Rounds rounds_;
  bool settled_ = false;
  bool claimed_ = false;
  bool nested_ = false;
};

/// Takes a bid as far as it goes without waiting for a rival, starting from a read if `look_first`.
IDEM_APART inline void settle_by_writes(Bid& bid, bool look_first) {
  const Ledger& ledger = bid.holder().ledger();
  if (look_first) bid.observe(ledger.get(bid.holder().key()));
  while (const auto proposal = bid.propose()) bid.accept(ledger.write(*proposal));
}

IDEM_FLATTEN inline void settle(Bid& bid, bool look_first) {
  Holder& holder = bid.holder();
  if (!holder.ledger().in_place()) return settle_by_writes(bid, look_first);
  const Version version = holder.ledger().exchange(holder.key(), [&](const Seen& seen, Write& write) {
    if (!bid.may_claim(seen)) return false;
    write = holder.propose_claim(seen).write;
    return true;
  });
  if (version != absent) bid.accept(version);
}

/// Claims the key, or finds out why not. A new key, like a replay, takes a single write.
inline void bid_once(Bid& bid) { settle(bid, bid.holder().ledger().settings().must_be_issued); }

/// The pauses of a caller that polls for a rival's end. Each is about a fifth of the wait so far.
inline Backoff polling_backoff() noexcept {
  return {std::chrono::milliseconds{1}, std::chrono::milliseconds{100}, 5};
}

/// `bid_once`, and then again whenever the record changes, until the holder's wait is over.
IDEM_APART inline void bid_and_wait(Bid& bid) {
  const Holder& holder = bid.holder();
  const Ledger& ledger = holder.ledger();
  const Duration deadline = plus(ledger.now(), holder.wait());
  bid_once(bid);
  for (Backoff polling = polling_backoff(); bid.worth_waiting();) {
    const Duration now = ledger.now();
    if (now >= deadline) return;
    ledger.await_change(holder.key(), bid.seen_version(), std::min(deadline - now, bid.verdict().retry_after),
                        polling);
    settle(bid, true);
  }
}

inline void acquire(Bid& bid) { bid.holder().wait() == Duration::zero() ? bid_once(bid) : bid_and_wait(bid); }

}  // namespace idem::detail
