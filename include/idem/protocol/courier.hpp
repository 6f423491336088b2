#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <idem/core/backoff.hpp>
#include <idem/protocol/decide.hpp>
#include <idem/protocol/scheduler.hpp>
#include <idem/protocol/settings.hpp>
#include <idem/store/erased_store.hpp>

namespace idem::detail {

/// What to do when a write surely did not apply because the store failed. `try_again` also outwaits
/// another transaction's lock, for up to one lease.
enum class OnRefusal { give_up, try_again };

/// Sends writes to a store whose replies can be lost, and resends the same bytes until its answer tells what
/// became of them.
class Courier {
 public:
  /// Every entry lives for at least `shortest_ttl`.
  Courier(const Settings& settings, ErasedStore& store, Duration shortest_ttl) noexcept
      : settings_(settings), store_(store), shortest_ttl_(shortest_ttl) {}

  [[nodiscard]] Landing write(const Proposal& proposal, OnRefusal on_refusal) const {
    const Duration start = now();
    std::exception_ptr error;
    try {
      return judge(proposal, store_.put_if(proposal.write), false);
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    return resend(proposal, std::move(error), start, on_refusal);
  }

  [[nodiscard]] std::vector<Landing> write_many(std::span<const Proposal> proposals,
                                                OnRefusal on_refusal) const {
    std::vector<Landing> landings(proposals.size());
    std::vector<Sending> open;
    open.reserve(proposals.size());
    for (std::size_t i = 0; i < proposals.size(); ++i) open.push_back({&proposals[i], &landings[i]});
    if (!open.empty()) settle(std::move(open), 0, now(), on_refusal);
    return landings;
  }

 private:
  struct Sending {
    const Proposal* proposal;
    Landing* landing;
    /// Some copy may have applied.
    bool unanswered = false;
    /// The last copy met another transaction's lock, which is worth waiting out.
    bool locked_out = false;
  };

  static constexpr int most_sends = 4;
  /// A store that fails slowly is down, and a caller should not sit out its deadline four times.
  static constexpr Duration patience = std::chrono::milliseconds{250};

  [[nodiscard]] Duration now() const noexcept { return now_by(settings_.scheduler); }

  [[nodiscard]] Landing resend(const Proposal& proposal, std::exception_ptr error, Duration start,
                               OnRefusal on_refusal) const {
    Landing landing;
    Sending sending{&proposal, &landing};
    if (note_failure(sending, std::move(error), on_refusal)) settle({sending}, 1, start, on_refusal);
    return landing;
  }

  void settle(std::vector<Sending> open, int sends, Duration start, OnRefusal on_refusal) const {
    Backoff backoff{std::chrono::milliseconds{10}, patience};
    const Duration give_up = plus(start, settings_.lease);
    for (; !open.empty(); ++sends) {
      const bool locked_out = std::ranges::any_of(open, &Sending::locked_out);
      if (locked_out ? now() >= give_up : sends >= most_sends) return;
      if (locked_out || sends > 1) sleep_by(settings_.scheduler, backoff.next());
      if (locked_out) {
        // The store is healthy, so the count of failures starts over, and so does the time if no copy is out.
        const bool unanswered = std::ranges::any_of(open, &Sending::unanswered);
        sends = unanswered ? 1 : 0;
        if (!unanswered) start = now();
      }
      // Past the grace period, the mark of an earlier copy may be gone, and a second copy could apply too.
      if (sends > 0 && now() - start > (sends > 1 ? patience : std::max(shortest_ttl_ / 2, patience))) return;
      std::vector<Write> writes;
      writes.reserve(open.size());
      for (const Sending& sending : open) writes.push_back(sending.proposal->write);
      std::vector<BatchResult> answers = store_.put_many(writes);
      std::size_t kept = 0;
      for (std::size_t i = 0; i < open.size(); ++i) {
        if (note_answer(open[i], answers[i], on_refusal)) open[kept++] = open[i];
      }
      open.resize(kept);
    }
  }

  /// A conflict keeps out a delayed write that expects no entry only if that entry outlasts the delay.
  [[nodiscard]] bool may_yet_apply(const Write& write, const Landing& landing) const noexcept {
    return landing.fate == Fate::conflict && write.expected == absent && write.ttl != forever &&
           landing.current->age >= write.ttl - shortest_ttl_ / 2;
  }

  /// True if the write should be sent again.
  bool note_answer(Sending& sending, BatchResult& answer, OnRefusal on_refusal) const {
    if (answer.error) return note_failure(sending, answer.error, on_refusal);
    try {
      *sending.landing = judge(*sending.proposal, std::move(answer.result), sending.unanswered);
      if (sending.unanswered && may_yet_apply(sending.proposal->write, *sending.landing))
        sending.landing->fate = Fate::unknown;
    } catch (const UnreadableRecord&) {
      note_failure(sending, std::current_exception(), on_refusal);
    }
    return false;
  }

  /// True if the write should be sent again.
  bool note_failure(Sending& sending, std::exception_ptr error, OnRefusal on_refusal) const {
    bool passing = false;
    bool duplicate = false;
    sending.locked_out = false;
    try {
      std::rethrow_exception(error);
    } catch (const KeyBusy& busy) {
      duplicate = true;
      passing = !busy.nested();
      sending.locked_out = passing && on_refusal == OnRefusal::try_again;
    } catch (const StoreFull&) {  // NOLINT(bugprone-empty-catch): it will be no less full in a moment
    } catch (const StoreError& failure) {
      sending.unanswered |= failure.may_have_applied();
      passing = true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the store refused the write itself
    } catch (const std::exception&) {
      sending.unanswered = true;
    }
    if (!duplicate && settings_.report.hook)
      settings_.report(EventKind::store_error, sending.proposal->write.key, message_of(error));
    *sending.landing = {sending.unanswered ? Fate::unknown : Fate::refused, absent, std::nullopt,
                        std::move(error)};
    return sending.unanswered || (passing && on_refusal == OnRefusal::try_again);
  }

  const Settings& settings_;
  ErasedStore& store_;
  Duration shortest_ttl_;
};

}  // namespace idem::detail
