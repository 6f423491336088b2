#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/protocol/claim.hpp>

namespace idem {

/// One operation of a batch.
struct Request {
  Key key;
  Fingerprint fingerprint{};
};

/// What `begin_many` gives for one request: a claim, an outcome, or the error that `begin` would have thrown.
template <Result T>
struct BegunInBatch : Begun<T> {
  std::exception_ptr error{};
};

/// A claim and its result, for `complete_many`.
template <Result T>
struct Completion {
  Claim<T> claim;
  detail::ValueOf<T> value{};
};

namespace detail {

/// For each of `count` items, the index of the first item with the same key. A store takes each key once a
/// batch.
template <std::invocable<std::size_t> KeyAt>
std::vector<std::size_t> first_occurrences(std::size_t count, const KeyAt& key_at) {
  // Sorted, since keys that were chosen to collide would make a hash table quadratic. The hash only spares
  // most comparisons of whole keys.
  std::vector<std::pair<std::size_t, std::size_t>> order(count);
  for (std::size_t i = 0; i < count; ++i) order[i] = {std::hash<std::string_view>{}(key_at(i)), i};
  std::sort(order.begin(), order.end(), [&](const auto& a, const auto& b) {
    if (a.first != b.first) return a.first < b.first;
    return std::pair{key_at(a.second), a.second} < std::pair{key_at(b.second), b.second};
  });
  std::vector<std::size_t> first(count);
  for (std::size_t n = 0; n < count; ++n) {
    const auto [hash, i] = order[n];
    const bool repeats = n > 0 && hash == order[n - 1].first && key_at(i) == key_at(order[n - 1].second);
    first[i] = repeats ? first[order[n - 1].second] : i;
  }
  return first;
}

/// Asks each of `count` writers for a Proposal, sends them together and hands back the landings, until none
/// proposes any more. A writer that throws drops out; its error is given at its index.
template <std::invocable<std::size_t> Propose, std::invocable<std::size_t, Landing> Accept>
std::vector<std::exception_ptr> write_in_rounds(const Ledger& ledger, std::size_t count,
                                                const Propose& propose, const Accept& accept) {
  std::vector<std::exception_ptr> errors(count);
  const auto noting_error = [&](std::size_t writer, const auto& step) {
    try {
      if (!errors[writer]) step();
    } catch (const Error&) {
      errors[writer] = std::current_exception();
    }
  };
  for (;;) {
    std::vector<Proposal> proposals;
    std::vector<std::size_t> writers;
    proposals.reserve(count);
    writers.reserve(count);
    for (std::size_t writer = 0; writer < count; ++writer) {
      noting_error(writer, [&] {
        if (const std::optional<Proposal> proposal = propose(writer)) {
          proposals.push_back(*proposal);
          writers.push_back(writer);
        }
      });
    }
    if (proposals.empty()) return errors;
    std::vector<Landing> landings = ledger.write_many(proposals);
    for (std::size_t n = 0; n < writers.size(); ++n) {
      noting_error(writers[n], [&] { accept(writers[n], std::move(landings[n])); });
    }
  }
}

template <Result T>
std::vector<BegunInBatch<T>> begin_many(const std::shared_ptr<Ledger>& ledger,
                                        std::span<const Request> requests) {
  const auto first = first_occurrences(requests.size(), [&](std::size_t i) { return requests[i].key.str(); });
  const CallOptions without_waiting{.wait = Duration::zero()};
  std::vector<BegunInBatch<T>> results(requests.size());
  std::vector<std::unique_ptr<DetachedHolder>> states;
  std::vector<Bid> bids;
  states.reserve(requests.size());
  bids.reserve(requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (first[i] != i) continue;
    states.push_back(
        std::make_unique<DetachedHolder>(ledger, requests[i].key, requests[i].fingerprint, without_waiting));
    bids.emplace_back(states.back()->holder);
  }
  const auto errors = write_in_rounds(
      *ledger, bids.size(), [&](std::size_t n) { return bids[n].propose(); },
      [&](std::size_t n, Landing&& landing) { bids[n].accept(std::move(landing)); });
  for (std::size_t i = 0, n = 0; i < requests.size(); ++i) {
    Begun<T>& result = results[i];
    try {
      if (first[i] != i) {
        if (results[first[i]].error) std::rethrow_exception(results[first[i]].error);
        result = begin<T>(ledger, requests[i].key, requests[i].fingerprint, without_waiting);
      } else if (const std::size_t bid = n++; errors[bid]) {
        results[i].error = errors[bid];
      } else {
        result = begun<T>(std::move(states[bid]), bids[bid]);
      }
    } catch (const Error&) {
      results[i].error = std::current_exception();
    }
  }
  return results;
}

template <Result T>
std::vector<Outcome<T>> complete_many(const Ledger& ledger, std::vector<Completion<T>>& completions) {
  struct Item {
    std::unique_ptr<DetachedHolder> state;
    std::optional<Encoded<ValueOf<T>>> result;
    RecordBuffer bytes;
  };
  std::vector<Item> items(completions.size());
  std::vector<Outcome<T>> outcomes;
  outcomes.reserve(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) items[i].state = ClaimAccess::take(completions[i].claim);
  const auto first = first_occurrences(items.size(), [&](std::size_t i) {
    return items[i].state ? items[i].state->holder.key() : std::string_view{};
  });

  std::vector<Proposal> proposals;
  proposals.reserve(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!items[i].state) continue;
    Holder& holder = items[i].state->holder;
    if (first[i] != i || &holder.ledger() != &ledger || items[i].state->attempt.failure() || !holder.let_go())
      continue;
    const auto& result = items[i].result.emplace(completions[i].value, ledger.settings().max_result_bytes);
    proposals.push_back(holder.propose_end(ending_with(holder, result), items[i].bytes));
  }
  std::vector<Landing> landings = ledger.write_many(proposals, OnRefusal::try_again);

  auto landing = landings.begin();
  for (std::size_t i = 0; i < items.size(); ++i) {
    auto& [state, result, bytes] = items[i];
    if (result) {
      const bool confirmed = state->holder.record_end(ending_with(state->holder, *result), &*landing++);
      outcomes.emplace_back(report_success(state->holder, *result, confirmed, Status::executed),
                            std::move(completions[i].value));
    } else if (state) {
      outcomes.push_back(conclude<T>(state->holder, state->attempt, std::move(completions[i].value)));
    }
  }
  if (outcomes.size() != items.size()) {
    throw InvalidArgument(
        "idem: a claim of the batch had already ended, or was moved from; the others are completed");
  }
  return outcomes;
}

}  // namespace detail
}  // namespace idem
