// One process of the fault harness: faults_worker <store URL> <board file> <index>.
// Its threads send duplicate requests, as impatient clients would, and hold every answer against the board.

#include <chrono>
#include <concepts>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "backend.hpp"
#include "support/eventually.hpp"

namespace idem::test::faults {

using namespace std::chrono_literals;

class Worker {
 public:
  Worker(Backend backend, Board& board, std::int64_t index)
      : backend_(std::move(backend)), board_(board), index_(index) {}

  /// Sends requests until the tickets run out.
  void work() {
    while (const std::optional<std::int64_t> number = next_request()) {
      persist([&] { return transfer(*number); });
      if (board_.mode == Mode::run && *number % 4 == 0) use_other_policies(*number);
      ++board_.workers.at(static_cast<std::size_t>(index_)).answered;
      std::this_thread::sleep_for(board_.tickets_per_request == copies ? 3ms : 0ms);
    }
  }

 private:
  std::optional<std::int64_t> next_request() {
    if (const std::int64_t encore = board_.encore.exchange(Board::nobody)) return encore - 1;
    const std::int64_t ticket = board_.next_ticket++;
    if (ticket >= board_.ticket_limit) return std::nullopt;
    return ticket / board_.tickets_per_request;
  }

  void expect(bool kept, std::string_view promise, std::int64_t number) {
    if (kept) return;
    ++board_.broken_promises;
    fmt::print(stderr, "request {}: broken: {}\n", number, promise);
  }

  /// Repeats a call until it gives a final answer. Any exception but these two ends the worker, and the
  /// trial.
  template <std::predicate Call>
  void persist(const Call& call) {
    const bool answered = eventually([&] {
      ++board_.calls;
      try {
        return call();
      } catch (const StoreError& error) {
        note(error);
      } catch (const OutcomeUnknown& error) {
        note(error);
      }
      return false;
    });
    if (!answered) throw std::runtime_error("service did not resume");
  }

  void note(const Error& error) {
    if (board_.errors++ % 100 == 0) fmt::print(stderr, "{}\n", error.what());
  }

  /// What a handler does after its effect. It is where faults do the most harm, so it takes a while.
  std::int64_t finish_handler(std::int64_t number) {
    std::this_thread::sleep_for(1ms);
    if (std::int64_t me = index_ + 1; board_.trap.compare_exchange_strong(me, Board::nobody)) {
      board_.trapped = number + 1;
      (void)eventually([&] { return board_.trapped != number + 1; });
    }
    return ++board_.receipts;
  }

  Outcome<std::int64_t> guarded_transfer(std::int64_t number) {
    if (board_.mode == Mode::run) {
      return transfers_.run({number}, fingerprint(number), [&] {
        expect(++board_.request(number).effects == 1, "a handler runs once", number);
        return finish_handler(number);
      });
    }
    return backend_.transact(number, [&](const Execute& execute) {
      execute(fmt::format("UPDATE accounts SET balance = balance - 1 WHERE id = {}", number % 10));
      const std::int64_t receipt = finish_handler(number);
      execute(fmt::format("UPDATE accounts SET balance = balance + 1 WHERE id = {}", 10 + number % 10));
      execute(fmt::format("INSERT INTO transfers VALUES ({}, {})", number, receipt));
      return receipt;
    });
  }

  bool transfer(std::int64_t number) {
    Request& request = board_.request(number);
    const bool was_settled = request.settled != 0;
    const Outcome<std::int64_t> outcome = guarded_transfer(number);
    const Status status = outcome.status();
    expect(!was_settled || status == Status::replayed, "a recorded result is replayed", number);
    if (status == Status::in_progress) return false;
    if (status == Status::in_doubt) {
      expect(board_.mode == Mode::run, "a transaction leaves no doubt", number);
      ++request.doubts;
      return true;
    }
    std::int64_t first = 0;
    if (request.receipt.compare_exchange_strong(first, outcome.value())) {
      request.first_status = status;
    } else if (first != outcome.value()) {
      const Status earlier = request.first_status;
      expect(false,
             fmt::format("one result for all: {} {}, then {} {}", earlier, first, status, outcome.value()),
             number);
    }
    if (outcome.recorded()) ++request.settled;
    return true;
  }

  void use_other_policies(std::int64_t number) {
    persist([&] { return insert(number), true; });
    persist([&] { return spend_token(number), true; });
    persist([&] { return increment(number), true; });
    persist([&] { return take_lock(number), true; });
  }

  void insert(std::int64_t number) {
    Request& request = board_.request(number);
    const bool was_answered = request.inserts_answered != 0;
    if (seen_.insert({number}))
      expect(++request.inserts_first == 1 && !was_answered, "a key is first once", number);
    ++request.inserts_answered;
  }

  void spend_token(std::int64_t number) {
    using State = Request::TokenState;
    Request& request = board_.request(number);
    if (request.token_state == State::none) {
      const Token token = tokens_.issue({number});
      if (State none = State::none; request.token_state.compare_exchange_strong(none, State::being_issued)) {
        token.str().copy(request.token.data(), request.token.size() - 1);
        request.token_state = State::issued;
      }
    }
    if (request.token_state != State::issued) return;
    const TokenCheck check = tokens_.consume({number}, Token{request.token.data()});
    expect(check.status() != TokenStatus::unknown, "an issued token is known", number);
    if (check) expect(++request.token_uses == 1, "a token is spent once", number);
  }

  /// The counter must lie between the increments that surely applied and those that may have.
  void increment(std::int64_t number) {
    const std::int64_t certain = board_.increments_certain;
    ++board_.increments_possible;
    UpdateResult result{UpdateStatus::missing};
    try {
      result = counters_.update("total", [&](std::int64_t total) {
        expect(total >= certain, "no update is lost", number);
        expect(total < board_.increments_possible, "no update applies twice", number);
        return total + 1;
      });
    } catch (const StoreError&) {
      --board_.increments_possible;
      throw;
    }
    result ? ++board_.increments_certain : --board_.increments_possible;
    if (result.status() != UpdateStatus::missing) return;
    expect(certain == 0, "a value stays", number);
    counters_.create("total", 0);
  }

  void take_lock(std::int64_t number) {
    const auto name = static_cast<std::size_t>(number / 4) % board_.highest_fences.size();
    Count& highest = board_.highest_fences.at(name);
    const std::int64_t earlier = highest;
    if (const auto held = locks_.try_lock({name})) {
      const auto fence = static_cast<std::int64_t>(held->fence());
      expect(fence > earlier, "fences rise", number);
      raise_to(highest, fence);
    }
  }

  Backend backend_;
  Board& board_;
  std::int64_t index_;
  RequestIdRegistry<> transfers_{backend_.store, "transfers", {.lease = board_.lease}};
  DedupKey<> seen_{backend_.store, "seen"};
  TokenGuard<> tokens_{backend_.store, "tokens"};
  VersionedUpdate<std::int64_t> counters_{backend_.store, "counters", of<std::int64_t>, {.deadline = 100ms}};
  LeaseLock<> locks_{backend_.store, "locks", {.lease = board_.lease}};
};

/// A worker may start while the server is down.
Backend open_when_up(const std::string& url, Board& board) {
  std::optional<Backend> backend;
  const bool opened = eventually([&] {
    try {
      backend.emplace(open_backend(url, board));
    } catch (const StoreError& error) {
      fmt::print(stderr, "{}\n", error.what());
    }
    return backend.has_value();
  });
  if (!opened || !backend) throw std::runtime_error("the store did not open");
  return std::move(*backend);
}

}  // namespace idem::test::faults

int main(int argc,
         char** argv) {  // NOLINT(bugprone-exception-escape): the harness reports a worker that aborts
  using namespace idem::test::faults;
  const std::vector<std::string> arguments{argv + 1, argv + argc};
  const auto board = map_board(arguments.at(1));
  const std::int64_t index = std::stoi(arguments.at(2));
  board->workers.at(static_cast<std::size_t>(index)).calendar = std::chrono::system_clock::now();
  Worker worker{open_when_up(arguments.at(0), *board), *board, index};
  std::array<std::jthread, 3> threads;
  for (std::jthread& thread : threads) thread = std::jthread{[&] { worker.work(); }};
}
