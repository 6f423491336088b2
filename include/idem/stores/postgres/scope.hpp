#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include <idem/stores/postgres/wire.hpp>

namespace idem::detail::postgres {

/// Work that stands or falls as one: a transaction, or a savepoint in the application's, where a failed
/// statement would otherwise spoil the whole. Opening and closing ride along with the work's round trips.
class Scope {
 public:
  Scope(PGconn* connection, sql::Owner owner, sql::Instant deadline) noexcept
      : wire_(connection, owner, deadline), nested_(owner == sql::Owner::application) {}

  Wire& wire() noexcept { return wire_; }
  [[nodiscard]] const Wire& wire() const noexcept { return wire_; }

  Query open() {
    open_ = true;
    return {nested_ ? "SAVEPOINT idem_call" : "BEGIN"};
  }

  /// Opens it for statements that wait for a lock no longer than `patience` says.
  void open_with_lock_wait(const sql::Patience& patience) {
    const Result before =
        run({open(),
             {"SELECT current_setting('lock_timeout')"},
             set_lock_timeout(std::to_string(patience.lock_wait_in<std::chrono::milliseconds>()))});
    // A local setting outlives a savepoint that is released.
    if (nested_) lock_timeout_ = before.bytes(0, 0);
  }

  /// Undoes the scope if a query fails.
  Result run(const std::vector<Query>& queries) {
    try {
      return wire_.run(queries);
    } catch (const TransactionAborted&) {
      doom();
      throw;
    } catch (const StoreError&) {
      undo();
      throw;
    }
  }

  Result close_after(std::vector<Query> queries) {
    if (!lock_timeout_.empty()) queries.push_back(set_lock_timeout(std::exchange(lock_timeout_, {})));
    queries.push_back({nested_ ? "RELEASE idem_call" : "COMMIT"});
    Result result = run(queries);
    open_ = false;
    return result;
  }

  /// For a transaction that has to start over. The application's is left failed, so that it cannot commit.
  void doom() noexcept {
    if (nested_) open_ = false;
    undo();
  }

  void undo() noexcept {
    lock_timeout_.clear();
    if (!std::exchange(open_, false) || !wire_.has_open_transaction()) return;
    sql::attempt([&] {
      // The reply to a ROLLBACK can wait for the connection's next use, which spares a replay a round trip.
      if (!nested_) return wire_.send({{"ROLLBACK"}});
      wire_.run({{"ROLLBACK TO idem_call"}, {"RELEASE idem_call"}});
    });
  }

 private:
  static Query set_lock_timeout(std::string value) {
    return {"SELECT set_config('lock_timeout', $1, true)", {Parameter::text(std::move(value))}};
  }

  Wire wire_;
  bool nested_;
  bool open_ = false;
  std::string lock_timeout_;
};

}  // namespace idem::detail::postgres
