#pragma once

#include <deque>
#include <optional>
#include <string>
#include <utility>

#include <idem/policies/token_guard.hpp>

#include "workloads/guarded.hpp"

namespace idem::sim {

class Tokens final : public Guarded<std::string> {
 public:
  explicit Tokens(Stage stage) : Guarded(std::move(stage)) { terms_.needs_token = true; }

  void serve(Process& process) override {
    const TokenGuard<> guard = open(process);
    repeat([&] {
      if (tickets_.empty() || dice_.percent(5)) issue(guard);
      if (tickets_.empty()) return;
      const Ticket& ticket = tickets_[dice_.percent(70) ? 0 : dice_.below(tickets_.size())];
      dice_.percent(30) ? consume(guard, ticket) : use(door(guard, ticket));
    });
  }

  void finish(Process& process) override {
    const TokenGuard<> guard = open(process);
    for (const Ticket& ticket : tickets_) complete(door(guard, ticket));
  }

 private:
  /// A token in the hands of a user, who may not be the one it was issued to.
  struct Ticket {
    Subject& subject;
    Key user;
    Token token;
    Key key = TokenGuard<>::key(user, token);
  };

  [[nodiscard]] TokenGuard<> open(Process& process) const {
    auto chosen = options<TokenOptions>(process);
    chosen.lifetime = lifetime_;
    return {store(), stage_.scope, chosen};
  }
  static Door<std::string> door(const TokenGuard<>& guard, const Ticket& ticket) {
    return {ticket.subject, guard, ticket.key, ticket.user, ticket.token};
  }

  void issue(const TokenGuard<>& guard) {
    Subject& subject = add_subject(std::nullopt);
    auto& call = subject.new_call<EditCall>("P1", [lifetime = lifetime_](const Facts& facts) {
      return facts.writes == 0 ? std::optional{Facts{Phase::issued, lifetime}} : std::nullopt;
    });
    call.make("issue", [&] {
      try {
        const Ticket& ticket = tickets_.emplace_back(Ticket{subject, "owner", guard.issue("owner")});
        if (dice_.percent(20)) tickets_.push_back({add_subject(std::nullopt), "thief", ticket.token});
        return true;
      } catch (const StoreError& error) {
        // The record of a token that nobody was told may exist, and does no harm.
        throw OutcomeUnknown(error.what());
      }
    });
  }

  void consume(const TokenGuard<>& guard, const Ticket& ticket) {
    auto& call = ticket.subject.new_call<EditCall>("P1", [retention = terms_.retention](const Facts& facts) {
      return facts.phase == Phase::issued ? std::optional{Facts{Phase::spent, retention}} : std::nullopt;
    });
    call.make("consume", [&] {
      const TokenStatus status = guard.consume(ticket.user, ticket.token).status();
      world_.reach<"token: accepted">(status == TokenStatus::accepted);
      world_.reach<"token: already used">(status == TokenStatus::already_used);
      world_.reach<"token: unknown">(status == TokenStatus::unknown);
      if (status == TokenStatus::accepted) return true;
      world_.require((status == TokenStatus::unknown) == call.saw(Phase::absent), "P1",
                     "a token was refused for the wrong reason");
      return false;
    });
  }

  Duration lifetime_ = dice_.one_of<Duration>({1500ms, 7s, 1h});
  std::deque<Ticket> tickets_;
};

}  // namespace idem::sim
