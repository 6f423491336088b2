#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <idem/policies/request_id_registry.hpp>

#include "engine/database.hpp"
#include "workloads/guarded.hpp"

namespace idem::sim {

/// Handlers that debit an account in the transaction of their record.
class Transactions final : public Workload {
 public:
  explicit Transactions(Stage stage) : Workload(std::move(stage)) { add_keys(1); }

  void serve(Process& process) override {
    const Registry registry = open(process);
    repeat([&] { pay(registry, dice_.percent(90) ? 1 : 2, true); });
  }

  void finish(Process& process) override {
    const Subject& subject = subjects_.front();
    require_progress(pay(open(process), subject.facts().fingerprint, false));
  }

 private:
  using Registry = RequestIdRegistry<Database>;

  /// No claim is ever visible, so the only write that lands is the commit.
  struct Payment final : Call {
    Payment(Subject& about, Transactions& in, int request) : Call(about), account(in), fingerprint(request) {}

    Facts land(const Facts& basis, const detail::Record& written) override {
      const Status status = due(basis);
      world.require(status == Status::executed, promise_behind(status),
                    "a transaction committed on a key that was not free");
      const bool done = written.state == detail::State::done;
      if (done) committed = result;
      account.successes_ += done ? 1 : 0;
      world.require(account.debits_ == account.successes_, "P5",
                    "the handler's writes and its record did not commit together");
      return {done ? Phase::done : Phase::failed, account.retention_, result, fingerprint};
    }
    [[nodiscard]] Status due(const Facts& facts) const {
      return status_due(facts, fingerprint, false, false);
    }

    Transactions& account;
    int fingerprint;
    /// Of the handler's last run; empty if that failed.
    std::string result;
    std::optional<std::string> committed;
  };

  [[nodiscard]] Registry open(Process& process) {
    return {Database{stage_.client, debits_},
            stage_.scope,
            {.retention = retention_, .wait = wait_, .scheduler = &process}};
  }

  /// True if the caller got a value.
  bool pay(const Registry& registry, int request, bool may_fail) {
    auto& call = subjects_.front().new_call<Payment>(*this, request);
    const bool joined = dice_.percent(30);
    const Calling calling{call, joined ? "run in the application's transaction" : "transact"};
    const auto debit = [&](Session& session) {
      session.debit();
      call.result.clear();
      stage_.faults.hazard();
      world_.sleep(dice_.up_to(dice_.percent(15) ? 1s : 50ms));
      if (may_fail && dice_.percent(30)) throw Declined{};
      return call.result = new_value();
    };
    try {
      const Outcome<std::string> outcome =
          joined ? pay_joined(registry, call, debit)
                 : registry.transact(*call.subject.key, fingerprint_of(request),
                                     [&](SessionShare& share) { return debit(share.native()); });
      check(call, outcome);
      return outcome.has_value();
    } catch (const Declined&) {
      world_.reach<"transaction: the handler threw">();
    } catch (const Error& error) {
      world_.note("-> throws {}", error.what());
      world_.require(call.faulted, "progress", "a call threw, though the store answered all of its requests");
      world_.require(!call.committed || joined || dynamic_cast<const OutcomeUnknown*>(&error) != nullptr,
                     "P10", "a call reports a plain failure for a transaction that committed");
    }
    return false;
  }

  Outcome<std::string> pay_joined(const Registry& registry, const Payment& call,
                                  const std::function<std::string(Session&)>& debit) {
    const auto session = std::make_shared<Session>(stage_.client, debits_);
    try {
      auto outcome =
          registry.on(JoinedDatabase{session}).run(*call.subject.key, fingerprint_of(call.fingerprint), [&] {
            return debit(*session);
          });
      session->commit();
      return outcome;
    } catch (const Declined&) {
      world_.reach<"transaction: the application swallowed a failure and committed">();
      session->commit();
      throw;
    }
  }

  void check(const Payment& call, const Outcome<std::string>& outcome) {
    const Status status = outcome.status();
    world_.note("-> {}", status);
    if (status == Status::executed) {
      world_.reach<"transaction: an unanswered commit was found to have applied">(call.seen.back().phase ==
                                                                                  Phase::done);
      return world_.require(outcome.recorded() && call.committed == outcome.value(), "P5",
                            "a call reports a result that did not commit");
    }
    const bool busy = status == Status::in_progress && call.met_locked_row;
    world_.reach<"transaction: met a locked row">(busy);
    const auto fits = [&](const Facts& facts) {
      return call.due(facts) == status && (!outcome || outcome.value() == facts.value);
    };
    world_.require(busy || call.saw(fits), "P2", "the answer does not fit anything that the key held");
    world_.require(!outcome || call.committed != outcome.value(), "P10",
                   "a call's own commit was passed off as a replay");
  }

  Duration retention_ = any_retention();
  Duration wait_ = dice_.one_of<Duration>({0s, 300ms});
  int debits_ = 0;
  int successes_ = 0;
};

}  // namespace idem::sim
