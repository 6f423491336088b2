#pragma once

#include <algorithm>
#include <filesystem>

#include <idem/stores/sql/source.hpp>
#include <idem/stores/sqlite/fork_gate.hpp>
#include <idem/stores/sqlite/writer.hpp>

namespace idem::detail::sqlite {

/// One writer and a pool of readers on a file.
class FileSource {
 public:
  using Connection = sqlite::Connection;
  static constexpr bool is_joined = false;
  static constexpr bool has_one_writer = true;

  /// A lease that keeps `fork` waiting.
  template <class Lease>
  struct Gated : private ForkGate::Pass, Lease {
    using Lease::Lease;
  };

  FileSource(const std::filesystem::path& file, const SqlOptions& options)
      : database_(options), settings_(file, options) {
    // Creates the table now: at a `join`, the application would be holding the write lock.
    settings_.pinned = uri_of(reader(sql::Patience::of(options))->native());
  }

  sql::Database& database() noexcept { return database_; }
  [[nodiscard]] const Settings& settings() const noexcept { return settings_; }
  static void create_table() noexcept {}

  Gated<sql::Pool<Connection>::Lease> reader(const sql::Patience& patience) {
    return {readers(), database_, patience, settings_};
  }

  Gated<Writer::Turn> writer(const sql::Patience& patience, sql::Purpose purpose) {
    if (database_.held_by_this_thread()) {
      // Slipping the write into that transaction would let a rollback erase the record of a real effect.
      throw StoreError(
          "idem: SQLite has one writer, and this thread's transaction is it: inside its handler, "
          "write through on(store.join(tx.native()))",
          Applied::no);
    }
    return {writer_.get(settings_), patience, purpose,
            std::min(database_.options().timeout, sql::longest_wait)};
  }

 private:
  sql::Pool<Connection>& readers() { return readers_.get(database_.options().max_connections); }

  sql::Database database_;
  Settings settings_;
  PerProcess<sql::Pool<Connection>> readers_;
  PerProcess<Writer> writer_;
  ForkGate::Closer closer_{[this] {
    readers().close_idle();
    writer_.get(settings_).close();
  }};
};

}  // namespace idem::detail::sqlite
