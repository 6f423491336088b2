#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <sqlite3.h>

#include <idem/core/error.hpp>

namespace idem::detail::sqlite {

/// Throws what the last failed call on `db` means.
[[noreturn]] inline void throw_error(sqlite3* db) {
  const char* const file = sqlite3_db_filename(db, "main");
  const std::string cause =
      fmt::format("idem: SQLite: {}: {}", file != nullptr ? file : "", sqlite3_errmsg(db));
  switch (sqlite3_errcode(db) & 0xff) {
    case SQLITE_BUSY:
      // A transaction that began by reading cannot wait for the write lock, since its snapshot goes stale.
      if (sqlite3_txn_state(db, "main") == SQLITE_TXN_READ) throw TransactionAborted(cause);
      throw KeyBusy(cause);
    case SQLITE_FULL:
      throw StoreFull(cause);
    case SQLITE_IOERR:
    case SQLITE_NOMEM:
      // Either can strike after a commit has reached the log.
      throw StoreError(cause, Applied::maybe);
    default:
      throw StoreError(cause, Applied::no);
  }
}

/// Bytes to bind as a BLOB; a plain string_view is bound as TEXT.
struct Bytes {
  std::string_view view;
};

/// One run of a prepared statement. What is bound must outlive it.
class Cursor {
 public:
  explicit Cursor(sqlite3_stmt* statement) noexcept : statement_(statement) {}

  void bind(std::nullptr_t) { check(sqlite3_bind_null(statement_.get(), ++bound_)); }
  void bind(std::int64_t number) { check(sqlite3_bind_int64(statement_.get(), ++bound_, number)); }
  void bind(double number) { check(sqlite3_bind_double(statement_.get(), ++bound_, number)); }
  void bind(std::string_view text) {
    check(sqlite3_bind_text64(statement_.get(), ++bound_, not_null(text), text.size(), SQLITE_STATIC,
                              SQLITE_UTF8));
  }
  void bind(Bytes bytes) {
    check(sqlite3_bind_blob64(statement_.get(), ++bound_, not_null(bytes.view), bytes.view.size(),
                              SQLITE_STATIC));
  }

  /// Moves to the next row; false once the statement has run to its end.
  bool next() {
    const int code = sqlite3_step(statement_.get());
    if (code != SQLITE_ROW && code != SQLITE_DONE) check(code);
    return code == SQLITE_ROW;
  }

  [[nodiscard]] int columns() const noexcept { return sqlite3_column_count(statement_.get()); }
  [[nodiscard]] int type(int column) const noexcept { return sqlite3_column_type(statement_.get(), column); }
  [[nodiscard]] std::int64_t integer(int column) const noexcept {
    return sqlite3_column_int64(statement_.get(), column);
  }
  [[nodiscard]] double real(int column) const noexcept {
    return sqlite3_column_double(statement_.get(), column);
  }
  [[nodiscard]] std::string bytes(int column) const {
    sqlite3_stmt* const statement = statement_.get();
    const void* const data = type(column) == SQLITE_BLOB ? sqlite3_column_blob(statement, column)
                                                         : sqlite3_column_text(statement, column);
    if (data == nullptr) return {};
    return {static_cast<const char*>(data),
            static_cast<std::size_t>(sqlite3_column_bytes(statement, column))};
  }

 private:
  struct Reset {
    void operator()(sqlite3_stmt* statement) const noexcept { sqlite3_reset(statement); }
  };

  /// A null pointer would be bound as NULL.
  static const char* not_null(std::string_view bytes) noexcept { return bytes.empty() ? "" : bytes.data(); }

  void check(int code) const {
    if (code != SQLITE_OK) throw_error(sqlite3_db_handle(statement_.get()));
  }

  std::unique_ptr<sqlite3_stmt, Reset> statement_;
  int bound_ = 0;
};

/// A prepared statement.
class Statement {
 public:
  Statement(sqlite3* db, const std::string& sql) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(db, sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK) throw_error(db);
    statement_.reset(prepared);
  }

  template <class... Arguments>
  [[nodiscard]] Cursor with(const Arguments&... arguments) const {
    Cursor cursor{statement_.get()};
    (cursor.bind(arguments), ...);
    return cursor;
  }

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const noexcept { sqlite3_finalize(statement); }
  };

  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

/// Runs statements that take no values.
inline void execute(sqlite3* db, const std::string& sql) {
  if (sqlite3_exec(db, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) throw_error(db);
}

}  // namespace idem::detail::sqlite
