#include <optional>
#include <string>
#include <vector>

#include <idem/idem.hpp>

#include "support/catch.hpp"

using namespace std::chrono_literals;

namespace {

void leave_in_doubt(const idem::RequestIdRegistry<>& payments, const idem::Key& key) {
  const auto timed_out = []() -> std::string { throw idem::OutcomeUnknown{"timed out"}; };
  CHECK_THROWS_AS(payments.run(key, timed_out), idem::OutcomeUnknown);
}

struct BankWithLookup {
  std::string charge(const std::string& /*key*/) { return receipt = "second receipt"; }
  [[nodiscard]] std::optional<std::string> find(const std::string& /*key*/) const { return receipt; }
  [[nodiscard]] bool cancel(const std::string& /*key*/) const { return receipt.empty(); }
  std::string receipt = "first receipt";
};

}  // namespace

TEST_CASE("manual: recover settles a key in doubt") {
  idem::MemoryStore store;
  const idem::RequestIdRegistry<> payments{store, "payments"};
  const idem::Key key{7, "r1"};
  BankWithLookup bank;
  leave_in_doubt(payments, key);

  auto charge = [&](idem::Attempt& attempt) { return bank.charge(attempt.downstream_key()); };
  auto recover = [&](idem::Attempt& attempt) -> idem::Recovery<std::string> {
    if (auto receipt = bank.find(attempt.downstream_key())) return idem::done(*receipt);
    if (bank.cancel(attempt.downstream_key())) return idem::not_done;
    return idem::still_unknown;
  };
  auto out = payments.run(key, charge, recover);

  CHECK(out.status() == idem::Status::replayed);
  CHECK(out.value() == "first receipt");
}

TEST_CASE("manual: an operator lists and resolves keys in doubt") {
  idem::MemoryStore store;
  const idem::RequestIdRegistry<> payments{store, "payments"};
  leave_in_doubt(payments, {7, "r1"});
  leave_in_doubt(payments, {7, "r2"});
  std::vector<std::string> lines;

  for (const idem::RecordInfo& record : payments.list({.states = {idem::RecordState::in_doubt}})) {
    lines.push_back(fmt::format("{} on {}: {}", record.key, record.holder, record.last_error));
  }
  payments.resolve({7, "r1"}, idem::done("receipt-81"));  // duplicates replay this
  payments.resolve({7, "r2"}, idem::not_done);            // the next call runs

  CHECK(lines.size() == 2);
  const auto charge = [] { return std::string{"new"}; };
  CHECK(payments.run({7, "r1"}, charge).value() == "receipt-81");
  CHECK(payments.run({7, "r2"}, charge).value() == "new");
}

TEST_CASE("manual: the event hook") {
  idem::MemoryStore store;
  std::string alerts;
  const auto alert = [&](const std::string& line) { alerts += line; };

  auto on_event = [&](const idem::Event& event) {
    if (event.kind == idem::EventKind::in_doubt || event.kind == idem::EventKind::not_recorded) {
      alert(fmt::format("{} {} {}", event.kind, event.scope, event.key));
    }
  };
  idem::RequestIdRegistry<> payments{store, "payments", {.on_event = on_event}};

  leave_in_doubt(payments, {7, "r1"});
  CHECK(alerts == "in_doubt payments 7:r1");
}
