#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <idem/consumer/delivery.hpp>
#include <idem/protocol/relay.hpp>

namespace idem::detail {

/// Runs a handler for each message of a batch in turn. A message is claimed only when its turn has come,
/// unless the options say otherwise, and its claim travels with the completion of the one before.
template <std::invocable<std::size_t, Attempt&> H>
class MessageBatch {
 public:
  MessageBatch(const std::shared_ptr<Ledger>& ledger, const ConsumerOptions& options,
               std::span<const Message> messages, const H& handler)
      : ledger_(ledger), options_(options), messages_(messages), handler_(handler) {
    deliveries_.reserve(messages.size());
  }

  std::vector<Disposition> run() && {
    do {
      const std::vector<std::size_t> window = next_window();
      std::vector<Request> requests;
      requests.reserve(window.size());
      for (const std::size_t i : window)
        requests.push_back({*deliveries_[i].key(), messages_[i].fingerprint});

      Relayed relayed = relay(ledger_, std::exchange(finished_, {}), requests);
      auto outcome = relayed.completed.begin();
      for (const std::size_t i : std::exchange(finished_indices_, {})) settle(i, [&] { return *outcome++; });
      for (std::size_t n = 0; n < window.size(); ++n) take_turn(window[n], relayed.begun[n]);
    } while (!finished_.empty() || has_more());

    while (answers_.size() < messages_.size()) answers_.push_back(store_failure(*outage_, options_));
    return std::move(answers_);
  }

 private:
  /// Once the store has failed, the rest would each sit out its timeout.
  [[nodiscard]] bool has_more() const noexcept { return !outage_ && deliveries_.size() < messages_.size(); }

  /// The indices of the messages to claim next.
  std::vector<std::size_t> next_window() {
    std::vector<std::size_t> window;
    while (has_more() && window.size() <= options_.claim_ahead) {
      const std::size_t i = deliveries_.size();
      const Delivery& delivery = deliveries_.emplace_back(*ledger_, options_, messages_[i]);
      if (delivery.key()) window.push_back(i);
      answers_.push_back(delivery.key() ? Disposition{Reason::in_progress} : delivery.unusable());
    }
    return window;
  }

  void take_turn(std::size_t i, BegunInBatch<void>& begun) {
    if (!begun.claim) {
      return settle(i, [&] {
        if (begun.error) std::rethrow_exception(begun.error);
        return *begun.outcome;
      });
    }
    Claim<void>& claim = *begun.claim;
    try {
      deliveries_[i].attempt(claim.attempt(), [&](Attempt& attempt) { handler_(i, attempt); });
    } catch (const OutcomeUnknown&) {
      claim.fail(std::current_exception());
      return settle(i, []() -> Outcome<void> { throw; });
    }
    if (claim.attempt().failure()) return settle(i, [&] { return claim.complete(); });
    finished_.push_back({std::move(claim)});
    finished_indices_.push_back(i);
  }

  template <std::invocable Call>
  void settle(std::size_t i, const Call& call) {
    answers_[i] = deliveries_[i].settle(call);
    if (answers_[i].reason() == Reason::store_failed) outage_ = answers_[i].detail();
  }

  const std::shared_ptr<Ledger>& ledger_;
  const ConsumerOptions& options_;
  std::span<const Message> messages_;
  const H& handler_;
  std::vector<Delivery> deliveries_;
  std::vector<Disposition> answers_;
  /// Handlers that have succeeded, and are yet to be recorded.
  std::vector<Completion<void>> finished_;
  std::vector<std::size_t> finished_indices_;
  std::optional<std::string> outage_;
};

}  // namespace idem::detail
