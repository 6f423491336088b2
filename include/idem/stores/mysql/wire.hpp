#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <errmsg.h>
#include <fmt/format.h>
#include <mysql.h>
#include <mysqld_error.h>

#include <idem/stores/mysql/time_limit.hpp>
#include <idem/stores/sql/errors.hpp>
#include <idem/stores/sql/socket.hpp>

namespace idem::detail::mysql {

/// Appends `bytes` as a literal that no character set or SQL mode can misread.
inline void append_literal(std::string& out, std::string_view bytes) {
  out.append("X'").append(hex(bytes)).push_back('\'');
}

inline std::string literal(std::string_view bytes) {
  std::string text;
  append_literal(text, bytes);
  return text;
}

/// The rows that a statement gave.
class Result {
 public:
  explicit Result(MYSQL_RES* result = nullptr) noexcept : result_(result) {}

  explicit operator bool() const noexcept { return result_ != nullptr; }

  /// Moves to the next row, at first to the first.
  bool next() noexcept {
    row_ = result_ ? mysql_fetch_row(result_.get()) : nullptr;
    return row_ != nullptr;
  }

  /// Moves to a row that has to be there.
  Result only_row() && {
    if (!next()) throw StoreError("idem: MySQL: an answer lacks its row");
    return std::move(*this);
  }

  [[nodiscard]] std::string_view bytes(std::size_t column) const noexcept {
    return row_[column] != nullptr
               ? std::string_view{row_[column], mysql_fetch_lengths(result_.get())[column]}
               : "";
  }
  [[nodiscard]] std::int64_t integer(std::size_t column) const noexcept {
    return parse_number<std::int64_t>(bytes(column)).value_or(0);
  }

 private:
  struct Free {
    void operator()(MYSQL_RES* result) const noexcept { mysql_free_result(result); }
  };

  std::unique_ptr<MYSQL_RES, Free> result_;
  MYSQL_ROW row_ = nullptr;
};

/// A failure that has no class of its own.
class ServerError : public StoreError {
 public:
  ServerError(const std::string& cause, Applied applied, unsigned code)
      : StoreError(cause, applied), code_(code) {}

  [[nodiscard]] unsigned code() const noexcept { return code_; }

 private:
  unsigned code_;
};

/// The server has rolled the transaction back, or it has to start over.
constexpr bool asks_for_retry(unsigned code) noexcept {
  return code == ER_LOCK_DEADLOCK || code == ER_CHECKREAD || code == ER_TABLE_DEF_CHANGED;
}

constexpr bool means_connection_lost(unsigned code) noexcept {
  constexpr unsigned killed_in_mariadb = 1927;
  constexpr unsigned idled_out_in_mysql = 4031;
  return (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR && code != CR_COMMANDS_OUT_OF_SYNC) ||
         code == ER_SERVER_SHUTDOWN || code == killed_in_mariadb || code == idled_out_in_mysql;
}

/// Statements with a deadline.
class Wire {
 public:
  Wire(MYSQL* connection, sql::Owner owner, sql::Instant deadline) noexcept
      : connection_(connection), owner_(owner), deadline_(deadline) {}

  void limit(sql::Instant deadline) noexcept { deadline_ = deadline; }
  /// False after anything that a new connection might cure.
  [[nodiscard]] bool sound() const noexcept { return sound_; }

  [[nodiscard]] MYSQL* native() const noexcept { return connection_; }
  /// Puts the deadline on the driver's calls, while the result lives. Without one, the connection's own
  /// timeouts apply.
  [[nodiscard]] std::optional<TimeLimit> time_limit() const noexcept {
    if (deadline_ == sql::Instant::max()) return std::nullopt;
    return std::optional<TimeLimit>{std::in_place, connection_, deadline_};
  }

  /// Gives the statement's first result set.
  Result run(std::string_view statement) {
    const auto limit = time_limit();
    if (mysql_real_query(connection_, statement.data(), static_cast<unsigned long>(statement.size())) != 0)
      fail();
    Result first;
    for (;;) {
      Result next{mysql_store_result(connection_)};
      if (!next && mysql_field_count(connection_) != 0) fail();
      if (!first) first = std::move(next);
      if (mysql_more_results(connection_) == 0) return first;
      if (mysql_next_result(connection_) > 0) fail();
    }
  }

  /// Starts a statement that gives no rows. Nothing else may run before `receive`.
  void send(std::string_view statement) {
    const auto limit = time_limit();
    if (mysql_send_query(connection_, statement.data(), static_cast<unsigned long>(statement.size())) != 0)
      fail();
  }

  /// Gives the number of rows that it changed.
  std::size_t receive() {
    const auto limit = time_limit();
    if (mysql_read_query_result(connection_) != 0) fail();
    return static_cast<std::size_t>(mysql_affected_rows(connection_));
  }

  /// Throws what an error means.
  [[noreturn]] void fail(unsigned code, std::string_view message) {
    const bool late = means_connection_lost(code) && sql::steady_now() >= deadline_;
    const std::string cause =
        fmt::format("idem: MySQL: {} ({})", late ? "timed out waiting for the server" : message, code);
    if (code == ER_LOCK_WAIT_TIMEOUT) sql::throw_key_busy();
    if (asks_for_retry(code)) throw TransactionAborted(cause);
    // The second is also the code for a savepoint that is gone.
    sound_ = sound_ && (code == ER_DUP_ENTRY || code == ER_SP_DOES_NOT_EXIST);
    if (means_connection_lost(code)) {
      hang_up();
      if (owner_ == sql::Owner::store) throw sql::ConnectionLost(cause);
      throw TransactionAborted(cause);
    }
    if (code == ER_RECORD_FILE_FULL || code == ER_DISK_FULL) throw StoreFull(cause);
    const bool sure = owner_ == sql::Owner::application || comes_before_commit(code);
    throw ServerError(cause, sure ? Applied::no : Applied::maybe, code);
  }

  /// Has the server roll back.
  void hang_up() noexcept {
    sound_ = false;
    sql::hang_up(mysql_get_socket(connection_));
  }

 private:
  [[noreturn]] void fail() { fail(mysql_errno(connection_), mysql_error(connection_)); }

  /// Any other error, such as KILL QUERY's, can reach a routine after its COMMIT.
  static constexpr bool comes_before_commit(unsigned code) noexcept {
    switch (code) {
      case CR_COMMANDS_OUT_OF_SYNC:
      case ER_DUP_ENTRY:
      case ER_DBACCESS_DENIED_ERROR:
      case ER_TABLEACCESS_DENIED_ERROR:
      case ER_COLUMNACCESS_DENIED_ERROR:
      case ER_PROCACCESS_DENIED_ERROR:
      case ER_NO_SUCH_TABLE:
      case ER_SP_DOES_NOT_EXIST:
      case ER_OPTION_PREVENTS_STATEMENT:
      case ER_READ_ONLY_MODE:
        return true;
      default:
        return false;
    }
  }

  MYSQL* connection_;
  sql::Owner owner_;
  sql::Instant deadline_;
  bool sound_ = true;
};

}  // namespace idem::detail::mysql
