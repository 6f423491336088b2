#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include <sqlite3.h>

#include <idem/core/backoff.hpp>
#include <idem/stores/sql/patience.hpp>
#include <idem/stores/sqlite/checkpoints.hpp>
#include <idem/stores/sqlite/schema.hpp>
#include <idem/stores/sqlite/statement.hpp>

namespace idem::detail::sqlite {

/// Sleeps before another try at a lock; false if it is time to give up. SQLite's own pauses grow to 100 ms,
/// and would seldom hit the gaps between a busy process's transactions.
inline bool pause_until(sql::Instant give_up) {
  if (sql::steady_now() >= give_up) return false;
  constexpr Duration pause = std::chrono::milliseconds{1};
  std::this_thread::sleep_for(Backoff{pause, pause}.next());
  return true;
}

/// Repeats `work` while the database is locked, for the cases that SQLite's busy handler does not see.
template <class Work>
void while_locked(sql::Instant give_up, const Work& work) {
  for (;;) {
    try {
      return work();
    } catch (const KeyBusy&) {
      if (!pause_until(give_up)) throw;
    }
  }
}

/// Has the application's transaction take the write lock, through a `statement` that changes nothing.
inline void take_write_lock(sqlite3* db, const std::string& statement, sql::Instant give_up) {
  if (sqlite3_txn_state(db, "main") == SQLITE_TXN_WRITE) return;
  // The application's own busy timeout may be longer than this wait.
  const auto usual = [db] {
    const Statement pragma{db, "PRAGMA busy_timeout"};
    Cursor setting = pragma.with();
    return setting.next() ? static_cast<int>(setting.integer(0)) : 0;
  }();
  const auto restore = [usual](sqlite3* changed) { sqlite3_busy_timeout(changed, usual); };
  const std::unique_ptr<sqlite3, decltype(restore)> restorer{usual > 0 ? db : nullptr, restore};
  if (restorer) sqlite3_busy_timeout(db, 0);
  while_locked(give_up, [&] { execute(db, statement); });
}

struct Close {
  void operator()(sqlite3* db) const noexcept { sqlite3_close_v2(db); }
};

using Handle = std::unique_ptr<sqlite3, Close>;

/// Names the file that `db` has open, whatever the working directory, with its parameters but `mode=rwc`.
inline std::string uri_of(sqlite3* db) {
  const auto escaped = [](std::string_view text) {
    std::string bytes;
    for (const char byte : text) bytes += fmt::format("%{:02x}", static_cast<unsigned char>(byte));
    return bytes;
  };
  const char* const file = sqlite3_db_filename(db, "main");
  std::string uri = "file:" + escaped(file) + '?';
  for (int i = 0; const char* const name = sqlite3_uri_key(file, i); ++i) {
    const std::string_view value = sqlite3_uri_parameter(file, name);
    if (std::string_view{name} != "mode" || value != "rwc") uri += escaped(name) + '=' + escaped(value) + '&';
  }
  return uri;
}

/// Opens the file for durable commits. The connection waits for locks until `*give_up`.
inline Handle open(const Settings& settings, sql::Instant* give_up, Checkpoints& checkpoints) {
  sqlite3* db = nullptr;
  // A second, empty database would forget every record.
  const bool first = settings.pinned.empty();
  const int flags = SQLITE_OPEN_READWRITE | (first ? SQLITE_OPEN_CREATE : 0) | SQLITE_OPEN_URI |
                    SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE;
  const int code = sqlite3_open_v2((first ? settings.path : settings.pinned).c_str(), &db, flags, nullptr);
  Handle handle{db};
  if (code != SQLITE_OK) {
    throw StoreError(fmt::format("idem: SQLite: {}: {}", settings.path, sqlite3_errmsg(db)), Applied::no);
  }
  sqlite3_busy_handler(
      db, [](void* until, int) noexcept { return pause_until(*static_cast<sql::Instant*>(until)) ? 1 : 0; },
      give_up);
  while_locked(*give_up, [&] {
    const Statement statement{db, "PRAGMA journal_mode = WAL"};
    Cursor mode = statement.with();
    if (!mode.next() || mode.bytes(0) != "wal") {
      throw StoreError(fmt::format("idem: SQLite: {} cannot use a write-ahead log", settings.path),
                       Applied::no);
    }
    mode.next();
  });
  // Without fullfsync, macOS leaves a commit in the drive's cache.
  execute(db, "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON");
  checkpoints.watch(db);
  execute(db, settings.on_connect);
  return handle;
}

/// Whether the table exists. Throws if it does and is not this library's.
inline bool has_table(sqlite3* db, const sql::TableName& table) {
  const Statement statement{db, "SELECT sql FROM sqlite_master WHERE name = ? COLLATE NOCASE"};
  Cursor found = statement.with(std::string_view{table.table()});
  if (!found.next()) return false;
  table.check_mark(found.bytes(0));
  return true;
}

inline void create_table(sqlite3* db, const sql::TableName& table) {
  if (has_table(db, table)) return;
  execute(db, "BEGIN IMMEDIATE");
  if (!has_table(db, table)) {
    for (const std::string& statement : ddl(table)) execute(db, statement);
  }
  execute(db, "COMMIT");
}

}  // namespace idem::detail::sqlite
