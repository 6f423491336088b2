#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <utility>

#include <idem/core/backoff.hpp>
#include <idem/protocol/decide.hpp>
#include <idem/protocol/holder.hpp>
#include <idem/protocol/outcome.hpp>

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
    const Status status = decide(seen, holder_->intent());
    if (status == Status::executed) return holder_->propose_claim(seen);
    settled_ = true;
    verdict_ = {status, status == Status::replayed, seen.record.attempt};
    rival_ = seen.record.owner;
    nested_ = status == Status::in_progress && encloses_this_call(rival_);
    result_size_ = seen.record.result.size();
    if (status == Status::in_progress) verdict_.retry_after = seen.remaining();
    return std::nullopt;
  }

  void accept(Landing&& landing) {
    if (landing.fate == Fate::applied) {
      holder_->start(landing.version);
      settled_ = claimed_ = true;
      verdict_ = {Status::executed, false, holder_->attempt()};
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
  [[nodiscard]] Version seen_version() const noexcept { return entry_ ? entry_->version : absent; }

  /// Whether waiting could change the answer. A call nested in the holder's own handler would wait for
  /// itself.
  [[nodiscard]] bool worth_waiting() const noexcept {
    return verdict_.status == Status::in_progress && !nested_;
  }

  /// The answer for a bid that was turned away. Call it once.
  template <Result T>
  Outcome<T> refusal() {
    const Ledger& ledger = holder_->ledger();
    if (verdict_.status != Status::replayed) {
      ledger.report()(verdict_.status, holder_->key());
      return Outcome<T>{verdict_};
    }
    Outcome<T> outcome{verdict_, ledger.reporting(holder_->key(), [&] { return take_result<ValueOf<T>>(); })};
    ledger.report()(verdict_.status, holder_->key());
    return outcome;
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

  template <Codable T>
  T take_result() {
    std::string& bytes = entry_->value;
    const std::size_t start = bytes.size() - field::checksum_bytes - result_size_;
    if constexpr (std::same_as<T, std::string>) {
      // The store's copy becomes the caller's, which saves a replay its second allocation.
      bytes.resize(start + result_size_);
      return std::move(bytes.erase(0, start));
    } else {
      return decode_value<T>({bytes.data() + start, result_size_});
    }
  }

  Holder* holder_;
  std::optional<Entry> entry_;
  Verdict verdict_;
  Nonce rival_;
  std::size_t result_size_ = 0;
  Rounds rounds_;
  bool settled_ = false;
  bool claimed_ = false;
  bool nested_ = false;
};

/// Takes a bid as far as it goes without waiting for a rival.
inline void settle(Bid& bid) {
  while (const auto proposal = bid.propose()) bid.accept(bid.holder().ledger().write(*proposal));
}

/// Claims the key, or finds out why not. A new key, like a replay, takes a single write.
inline void bid_once(Bid& bid) {
  const Holder& holder = bid.holder();
  if (holder.ledger().settings().must_be_issued) bid.observe(holder.ledger().get(holder.key()));
  settle(bid);
}

/// The pauses of a caller that polls for a rival's end.
inline Backoff polling_backoff() noexcept {
  return {std::chrono::milliseconds{2}, std::chrono::milliseconds{100}};
}

/// `bid_once`, and then again whenever the record changes, until the holder's wait is over.
inline void acquire(Bid& bid) {
  const Holder& holder = bid.holder();
  const Ledger& ledger = holder.ledger();
  const Duration deadline =
      holder.wait() == Duration::zero() ? Duration::min() : plus(ledger.now(), holder.wait());
  bid_once(bid);
  for (Backoff polling = polling_backoff(); bid.worth_waiting();) {
    const Duration now = ledger.now();
    if (now >= deadline) return;
    ledger.await_change(holder.key(), bid.seen_version(), std::min(deadline - now, bid.verdict().retry_after),
                        polling);
    bid.observe(ledger.get(holder.key()));
    settle(bid);
  }
}

}  // namespace idem::detail
