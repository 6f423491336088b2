#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <idem/stores/mysql/wire.hpp>

namespace idem::detail::mysql {

/// The server's status as of the last statement that succeeded.
inline unsigned status_of(MYSQL* connection) noexcept {
  unsigned status = 0;
  mariadb_get_infov(connection, MARIADB_CONNECTION_SERVER_STATUS, &status);
  return status;
}

/// Whether a statement would be part of a transaction.
inline bool in_transaction(MYSQL* connection) noexcept {
  const unsigned status = status_of(connection);
  return (status & SERVER_STATUS_IN_TRANS) != 0 || (status & SERVER_STATUS_AUTOCOMMIT) == 0;
}

/// Work that stands or falls as one: a transaction, or a savepoint in the application's.
class Scope {
 public:
  Scope(MYSQL* connection, sql::Owner owner, sql::Instant deadline) noexcept
      : connection_(connection),
        wire_(connection, owner, deadline),
        nested_(owner == sql::Owner::application) {}

  Wire& wire() noexcept { return wire_; }
  [[nodiscard]] const Wire& wire() const noexcept { return wire_; }

  /// `command` on a savepoint of this scope's own: a new one would replace an outer one of the same name.
  void savepoint(std::string_view command, std::string_view name) {
    run(fmt::format("{} idem_{}_{}", command, name, fmt::ptr(this)));
  }

  /// For a transaction that a routine starts.
  void adopt() noexcept { open_ = true; }
  /// For one that a routine has ended.
  void disown() noexcept { open_ = false; }

  void open() {
    if (nested_) {
      savepoint("SAVEPOINT", "call");
      check_alive();
    } else {
      // This spares a range of keys the gap locks that would block its neighbours.
      run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED");
      run("START TRANSACTION READ WRITE");
    }
    open_ = true;
  }

  /// Until the scope ends, statements wait for a lock no longer than `patience` says.
  void limit_lock_wait(const sql::Patience& patience) {
    usual_wait_ = run("SELECT @@SESSION.innodb_lock_wait_timeout").only_row().integer(0);
    set_lock_wait(patience.lock_wait_in<std::chrono::seconds>());
  }

  /// Runs `work`, and undoes the scope if that fails.
  template <class Work>
  auto guard(const Work& work) {
    try {
      return work();
    } catch (const KeyBusy&) {
      undo();
      // With innodb_rollback_on_timeout, more than the statement is lost.
      if (nested_) {
        wire_.run("DO 0");
        if ((status_of(connection_) & SERVER_STATUS_IN_TRANS) == 0 && rolls_back_on_timeout()) throw_lost();
      }
      throw;
    } catch (const StoreError&) {
      undo();
      throw;
    }
  }

  Result run(std::string_view statement) {
    return guard([&] { return wire_.run(statement); });
  }

  void close() {
    if (usual_wait_) set_lock_wait(*std::exchange(usual_wait_, std::nullopt));
    if (nested_) {
      savepoint("RELEASE SAVEPOINT", "call");
    } else {
      run("COMMIT");
    }
    open_ = false;
  }

  void undo() noexcept {
    const bool was_open = std::exchange(open_, false);
    const auto usual_wait = std::exchange(usual_wait_, std::nullopt);
    const bool undone = sql::attempt([&] {
      if (usual_wait) set_lock_wait(*usual_wait);
      if (was_open && nested_) return undo_savepoint();
      if (was_open) wire_.run("ROLLBACK");
    });
    // What cannot be undone must not be committed.
    if (!undone) wire_.hang_up();
  }

 private:
  [[noreturn]] static void throw_lost() {
    throw TransactionAborted("idem: MySQL has rolled the joined transaction back");
  }

  void check_alive() const {
    if (!in_transaction(connection_)) throw_lost();
  }

  bool rolls_back_on_timeout() {
    return wire_.run("SELECT @@innodb_rollback_on_timeout").only_row().integer(0) != 0;
  }

  void set_lock_wait(long long seconds) {
    run(fmt::format("SET SESSION innodb_lock_wait_timeout = {}", seconds));
  }

  void undo_savepoint() {
    try {
      savepoint("ROLLBACK TO SAVEPOINT", "call");
      savepoint("RELEASE SAVEPOINT", "call");
    } catch (const ServerError& error) {
      // It went with the whole transaction.
      if (error.code() != ER_SP_DOES_NOT_EXIST) throw;
    }
  }

  MYSQL* connection_;
  Wire wire_;
  bool nested_;
  bool open_ = false;
  std::optional<std::int64_t> usual_wait_;
};

}  // namespace idem::detail::mysql
