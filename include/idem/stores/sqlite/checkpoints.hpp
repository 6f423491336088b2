#pragma once

#include <sqlite3.h>

namespace idem::detail::sqlite {

/// Decides when a connection copies the write-ahead log into the file. SQLite's own rule is every 1,000
/// pages, which shared commits fill so quickly that checkpoints would take an eighth of their time.
class Checkpoints {
 public:
  /// Takes over for `db`, until a `PRAGMA wal_autocheckpoint`.
  void watch(sqlite3* db) noexcept { sqlite3_wal_hook(db, after_commit, this); }

  /// Notes a commit that left `pages` in the log.
  [[nodiscard]] bool due_at(int pages) noexcept {
    if (pages < pages_) commits_ = 0;
    pages_ = pages;
    if (commits_ < fewest_commits) ++commits_;
    return pages >= (commits_ < fewest_commits ? most_pages : usual_pages);
  }

 private:
  static constexpr int usual_pages = 1000;
  static constexpr int most_pages = 4000;
  static constexpr int fewest_commits = 200;

  static int after_commit(void* self, sqlite3* db, const char* database, int pages) noexcept {
    // The commit stands whatever becomes of this, and the next one tries again.
    if (static_cast<Checkpoints*>(self)->due_at(pages)) sqlite3_wal_checkpoint(db, database);
    return SQLITE_OK;
  }

  int pages_ = 0;
  int commits_ = 0;
};

}  // namespace idem::detail::sqlite
