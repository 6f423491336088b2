#pragma once

#include <array>
#include <exception>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <idem/protocol/batch.hpp>

namespace idem::detail {

/// What became of some completions, and of the requests that followed them.
struct Relayed {
  std::vector<Outcome<void>> completed;
  std::vector<BegunInBatch<void>> begun;
};

/// Completes `finished`, which is open and has not failed, and begins `next`, a different key, in one round
/// trip.
inline Relayed relay_one(const std::shared_ptr<Ledger>& ledger, Claim<void>& finished, const Request& next) {
  auto state = std::make_unique<DetachedHolder>(ledger, next.key, next.fingerprint, CallOptions{});
  Bid bid{state->holder};
  const auto ended = ClaimAccess::take(finished);
  Holder& holder = ended->holder;
  const Encoded result{Nothing{}, 0};
  const Ending ending = ending_with(holder, result);
  RecordBuffer bytes;
  holder.let_go();
  const std::array proposals{holder.propose_end(ending, bytes), *bid.propose()};
  std::vector<Landing> landings = ledger->write_many(proposals, OnRefusal::try_again);

  Relayed relayed;
  const bool confirmed = holder.record_end(ending, landings.data());
  relayed.completed.emplace_back(report_success(holder, result, confirmed, Status::executed), Nothing{});
  BegunInBatch<void>& begun_next = relayed.begun.emplace_back();
  try {
    bid.accept(std::move(landings.back()));
    settle(bid, false);
    static_cast<Begun<void>&>(begun_next) = begun<void>(std::move(state), bid);
  } catch (const Error&) {
    begun_next.error = std::current_exception();
  }
  return relayed;
}

/// `complete_many` and then `begin_many`, in fewer round trips where it can be done.
inline Relayed relay(const std::shared_ptr<Ledger>& ledger, std::vector<Completion<void>> finished,
                     std::span<const Request> next) {
  if (finished.size() == 1 && next.size() == 1) {
    const Holder& holder = ClaimAccess::state(finished[0].claim).holder;
    if (holder.holding() && std::string_view{holder.key()} != StoredKey{ledger->settings(), next[0].key})
      return relay_one(ledger, finished[0].claim, next[0]);
  }
  return {complete_many(*ledger, finished), begin_many<void>(ledger, next)};
}

}  // namespace idem::detail
