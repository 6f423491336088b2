#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include <idem/stores/sqlite.hpp>

#include "../../measure.hpp"
#include "parameters.hpp"
#include "support/process.hpp"

namespace bench {

class Sqlite {
 public:
  using Native = sqlite3*;
  static constexpr std::string_view key_type = "BLOB";
  static constexpr std::string_view key_parameter = "CAST(? AS TEXT)";
  static constexpr std::string_view bytes_type = "BLOB";
  static constexpr std::string_view insert_if_absent = "INSERT INTO {} ON CONFLICT DO NOTHING";

  class Statement {
   public:
    Statement(Native connection, std::string_view sql) : connection_(connection) {
      sqlite3_stmt* statement = nullptr;
      check(sqlite3_prepare_v2(connection, sql.data(), static_cast<int>(sql.size()), &statement, nullptr));
      handle_.reset(statement);
    }

    std::size_t execute(Parameters parameters = {}) {
      fetch(parameters);
      return static_cast<std::size_t>(sqlite3_changes(connection_));
    }

    std::optional<std::string> fetch(Parameters parameters) {
      sqlite3_stmt* const statement = handle_.get();
      for (int i = 0; const auto& parameter : parameters) {
        const auto* const bytes = std::get_if<std::string_view>(&parameter);
        check(bytes != nullptr ? sqlite3_bind_blob64(statement, ++i, bytes->data(), bytes->size(), nullptr)
                               : sqlite3_bind_int64(statement, ++i, std::get<std::int64_t>(parameter)));
      }
      std::optional<std::string> value;
      if (sqlite3_step(statement) == SQLITE_ROW) {
        const auto* const start = static_cast<const char*>(sqlite3_column_blob(statement, 0));
        value.emplace(start, static_cast<std::size_t>(sqlite3_column_bytes(statement, 0)));
      }
      check(sqlite3_reset(statement));
      return value;
    }

   private:
    struct Finalize {
      void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
    };

    void check(int code) const {
      if (code != SQLITE_OK) expect(false, sqlite3_errmsg(connection_));
    }

    Native connection_;
    std::unique_ptr<sqlite3_stmt, Finalize> handle_;
  };

  static std::string_view name() { return "SQLite"; }
  [[nodiscard]] idem::SqliteStore store() const { return idem::SqliteStore{file()}; }
  [[nodiscard]] static std::string version() { return sqlite3_libversion(); }

  /// For one thread at a time.
  [[nodiscard]] std::shared_ptr<sqlite3> connect() const {
    sqlite3* opened = nullptr;
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    expect(sqlite3_open_v2(file().c_str(), &opened, flags, nullptr) == SQLITE_OK, "opening the SQLite file");
    std::shared_ptr<sqlite3> connection{opened, sqlite3_close_v2};
    for (const char* pragma : {"PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL"})
      Statement{opened, pragma}.execute();
    return connection;
  }

 private:
  [[nodiscard]] std::string file() const { return folder_ / "shop.db"; }

  idem::test::TempFolder folder_;
};

}  // namespace bench
