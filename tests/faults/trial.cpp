#include "trial.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

namespace idem::test::faults {
namespace {

/// What a busy machine may add to a call's deadline. A frozen server stays frozen for longer than both.
constexpr std::chrono::seconds scheduling_allowance{2};

}  // namespace

Trial::Trial(Site site, Plan plan) : site_(std::move(site)), plan_(std::move(plan)) {
  if (plan_.mode == Mode::transact) create_accounts();
  board_->mode = plan_.mode;
  board_->lease = plan_.lease;
  board_->reckless = plan_.reckless;
  board_->tickets_per_request = copies;
  board_->ticket_limit = Board::capacity * copies;
  for (std::size_t i = 0; i < worker_count; ++i) replace_worker(i);
  for (std::size_t i = 0; i < worker_count; ++i) await_answers(i);
}

void Trial::replace_worker(std::size_t index) {
  workers_.at(index).reset();
  workers_.at(index) = std::make_unique<Process>(
      std::vector<std::string>{IDEM_FAULTS_WORKER, site_.url, folder_ / "board", std::to_string(index)},
      ProcessOptions{.log = folder_ / "log", .environment = plan_.environments.at(index)});
}

void Trial::strike(int times, const std::function<void(std::size_t)>& fault) {
  for (int turn = 0; turn < times; ++turn) {
    while (requests_begun() < plan_.requests * (turn + 1) / (times + 1)) await_answers(0);
    fault(static_cast<std::size_t>(turn));
    ++faults_;
    for (std::size_t i = 0; i < worker_count; ++i) await_answers(i);
  }
}

std::int64_t Trial::trap_handler(std::size_t index) {
  board_->trap = static_cast<std::int64_t>(index) + 1;
  await("a handler is trapped", [&] { return board_->trapped != Board::nobody; });
  return board_->trapped - 1;
}

void Trial::await_answers(std::size_t index) {
  const Count& answered = board_->workers.at(index).answered;
  const std::int64_t wanted = answered + 5;
  await(fmt::format("worker {} gets answers", index), [&] { return answered >= wanted; });
}

void Trial::await(const std::string& what, const std::function<bool()>& holds) {
  const auto died = [](const auto& worker) { return !worker->running() && worker->wait() != 0; };
  const auto any_died = [&] { return std::any_of(workers_.begin(), workers_.end(), died); };
  if (!eventually([&] { return any_died() || holds(); }) || any_died()) {
    throw std::runtime_error(fmt::format("gave up waiting until {}\n{}", what, log()));
  }
}

void Trial::await_exits() {
  for (const auto& worker : workers_) {
    while (worker->running()) {
      await("the workers finish", [&, seen = board_->next_ticket.load()] {
        return !worker->running() || board_->next_ticket != seen;
      });
    }
  }
}

Totals Trial::finish() {
  while (requests_begun() < plan_.requests) await_answers(0);
  // The margin lets the copies of the requests under way be sent too.
  Totals totals{.faults = faults_, .requests = std::min(requests_begun() + 50, Board::capacity)};
  board_->ticket_limit = totals.requests * copies;
  await_exits();

  totals.requests = std::max(totals.requests, std::min(requests_begun(), Board::capacity));
  board_->next_ticket = 0;
  board_->tickets_per_request = 1;
  board_->ticket_limit = totals.requests;
  for (std::size_t i = 0; i < worker_count; ++i) replace_worker(i);
  await_exits();

  totals.log = log();
  totals.calls = board_->calls;
  totals.errors = board_->errors;
  totals.broken_promises = board_->broken_promises;
  const auto expect = [&](bool kept, const std::string& promise) {
    if (kept) return;
    ++totals.broken_promises;
    totals.log += "broken: " + promise + '\n';
  };
  if (plan_.mode == Mode::transact) audit_accounts(totals);
  for (std::int64_t number = 0; number < totals.requests; ++number) {
    const Request& request = board_->request(number);
    totals.repeated_effects += std::max<std::int64_t>(request.effects - 1, 0);
    totals.in_doubt += request.settled == 0 ? 1 : 0;
    expect(request.settled == 0 ? request.doubts > 0 : request.effects == 1,
           fmt::format("request {} took effect exactly once, or is known to be in doubt", number));
  }
  if (!slow_calls_excused_) totals.slowest_store_call_ms = board_->slowest_store_call_ms;
  expect(std::chrono::milliseconds{totals.slowest_store_call_ms} < store_timeout + scheduling_allowance,
         "no call outlasts its deadline");
  return totals;
}

void Trial::create_accounts() const {
  // No unique key: the tables must not be what stops a repeat.
  site_.query("CREATE TABLE transfers (request BIGINT, receipt BIGINT)");
  site_.query("CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT)");
  std::string rows = "(0, 0)";
  for (int id = 1; id < 20; ++id) rows += fmt::format(", ({}, 0)", id);
  site_.query("INSERT INTO accounts VALUES " + rows);
}

/// Takes the effects from the application's own tables.
void Trial::audit_accounts(Totals& totals) {
  std::istringstream requests{site_.query("SELECT request FROM transfers ORDER BY receipt")};
  std::istringstream receipts{site_.query("SELECT receipt FROM transfers ORDER BY receipt")};
  bool agree = true;
  for (std::int64_t number = 0, receipt = 0; requests >> number && receipts >> receipt;) {
    ++board_->request(number).effects;
    agree = agree && board_->request(number).receipt == receipt;
  }
  const std::int64_t paid = std::stoll(site_.query("SELECT -SUM(balance) FROM accounts WHERE id < 10"));
  const std::int64_t received = std::stoll(site_.query("SELECT SUM(balance) FROM accounts WHERE id >= 10"));
  if (agree && paid == totals.requests && received == totals.requests) return;
  ++totals.broken_promises;
  totals.log += fmt::format("broken: {} transfers paid {} and received {}; receipts agree: {}\n",
                            totals.requests, paid, received, agree);
}

std::string Trial::log() const {
  std::ostringstream text;
  text << std::ifstream{folder_ / "log"}.rdbuf();
  return text.str();
}

}  // namespace idem::test::faults
