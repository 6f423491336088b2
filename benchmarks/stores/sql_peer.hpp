#pragma once

// The guard that a competent user would write by hand in SQL, with prepared statements. It checks
// fingerprints and indexes expiry; it has no scopes, leases or owner checks, and never purges.

#include <chrono>
#include <concepts>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "../measure.hpp"

namespace bench {

/// The business write that every contender guards.
inline constexpr std::string_view debit_sql = "UPDATE accounts SET debits = debits + 1 WHERE id = ?";
/// These two start at the table's name.
inline constexpr std::string_view claim_sql = "requests (id, fingerprint, expires_at) VALUES (?, ?, ?)";
inline constexpr std::string_view complete_sql = "requests SET result = ? WHERE id = ?";
inline constexpr std::int64_t account_count = 1000;

template <class Database>
void create_tables(const Database& database) {
  const auto connection = database.connect();
  std::string accounts = "(0, 0)";
  for (std::int64_t id = 1; id < account_count; ++id) accounts += fmt::format(", ({}, 0)", id);
  for (const std::string& sql : std::initializer_list<std::string>{
           "CREATE TABLE accounts (id INTEGER PRIMARY KEY, debits BIGINT NOT NULL)",
           "INSERT INTO accounts VALUES " + accounts}) {
    typename Database::Statement{connection.get(), sql}.execute();
  }
  // BareWrites has tables of its own, so that it does not grow the peer's.
  for (const std::string_view prefix : {"", "bare_"}) {
    for (const std::string_view sql : {"CREATE TABLE {0}requests (id {1} PRIMARY KEY, fingerprint {2} NOT "
                                       "NULL, result {2}, expires_at BIGINT NOT NULL)",
                                       "CREATE INDEX {0}requests_expiry ON {0}requests (expires_at)",
                                       "CREATE TABLE {0}likes (id {1} PRIMARY KEY)"}) {
      const std::string filled =
          fmt::format(fmt::runtime(sql), prefix, Database::key_type, Database::bytes_type);
      typename Database::Statement{connection.get(), filled}.execute();
    }
  }
  // Keys that could expire, as idem's can, though none of these does.
  if constexpr (requires { Database::only_expiring_rows; }) {
    for (const std::string& sql : {std::string{"ALTER TABLE bare_likes ADD expires_at BIGINT"},
                                   fmt::format("CREATE INDEX bare_likes_expiry ON bare_likes (expires_at){}",
                                               Database::only_expiring_rows)}) {
      typename Database::Statement{connection.get(), sql}.execute();
    }
  }
}

inline std::int64_t tomorrow() {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()) + 86'400;
}

/// Whether claim, work and completion share a transaction.
enum class Commits { three, one };

/// One connection. Threads that share it take turns, which on SQLite beats polling for the file's lock.
template <class Database>
class SqlPeer {
 public:
  explicit SqlPeer(const Database& database) : connection_(database.connect()) {}

  /// The handler's result or the recorded one; none for a running duplicate or another payload.
  std::optional<std::string> debit(Commits commits, std::string_view key, std::string_view fingerprint,
                                   std::int64_t account, std::invocable auto handler) {
    const std::int64_t expires = tomorrow();
    const std::lock_guard lock{mutex_};
    std::optional<std::string> result;
    if (commits == Commits::one) begin_.execute();
    if (claim_.execute({key, fingerprint, expires}) == 1) {
      expect(debit_.execute({account}) == 1, "a debit");
      result = handler();
      complete_.execute({*result, key});
    } else {
      result = recorded_.fetch({key, fingerprint});
    }
    if (commits == Commits::one) commit_.execute();
    return result;
  }

  bool insert(std::string_view key) {
    const std::lock_guard lock{mutex_};
    return like_.execute({key}) == 1;
  }

  /// How many debits have been committed.
  std::size_t debits() { return std::stoul(total_.fetch({}).value()); }

 private:
  using Statement = typename Database::Statement;

  Statement prepare(std::string_view sql) { return {connection_.get(), sql}; }
  Statement insertion(std::string_view what) {
    return prepare(fmt::format(Database::insert_if_absent, what));
  }

  std::mutex mutex_;
  decltype(std::declval<const Database&>().connect()) connection_;
  Statement begin_ = prepare("BEGIN");
  Statement commit_ = prepare("COMMIT");
  Statement claim_ = insertion(claim_sql);
  Statement debit_ = prepare(debit_sql);
  Statement complete_ = prepare(fmt::format("UPDATE {}", complete_sql));
  Statement recorded_ =
      prepare("SELECT result FROM requests WHERE id = ? AND fingerprint = ? AND result IS NOT NULL");
  Statement like_ = insertion("likes VALUES (?)");
  Statement total_ = prepare("SELECT CAST(sum(debits) AS CHAR(20)) FROM accounts");
};

/// The peer's writes in the fewest round trips and commits that a server allows. It takes every key to be
/// new, so it guards nothing: it is the limit.
template <class Database>
class BareWrites {
 public:
  explicit BareWrites(const Database& database) : connection_(database.connect()) {}

  void debit(std::string_view key, std::string_view fingerprint, std::int64_t account,
             std::string_view result) {
    open_.execute({key, fingerprint, tomorrow()});
    expect(debit_.execute({account}) == 1, "a debit");
    close_.execute({result, key});
  }

  void insert(std::span<const std::string> keys) {
    expect(Database::insert_all(connection_.get(), "bare_likes", keys) == keys.size(), "a batch of keys");
  }

 private:
  decltype(std::declval<const Database&>().connect()) connection_;
  typename Database::Pair open_{connection_.get(), "START TRANSACTION",
                                fmt::format(Database::insert_if_absent, fmt::format("bare_{}", claim_sql))};
  typename Database::Statement debit_{connection_.get(), debit_sql};
  typename Database::Pair close_{connection_.get(), fmt::format("UPDATE bare_{}", complete_sql), "COMMIT"};
};

}  // namespace bench
