#pragma once

// Fills a store that holds one record with copies of it, by the fastest means that its server has.
//
// The copies are an hour old. Their keys rise, which loads quickly, and cover the range of random UUIDs
// evenly. A copy's expiry follows its number modulo 1000, so rows that expire together lie far apart. Those
// below `first_live` have expired and wait to be removed.

#include <chrono>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "drivers/mysql.hpp"
#include "drivers/postgres.hpp"
#include "drivers/sqlite.hpp"
#include "servers/redis.hpp"

namespace bench {

struct Copies {
  static constexpr std::string_view key_tail = "-0000-4000-8000-000000000000";
  /// Redis makes little effort to remove expired keys until they are about a third of all.
  static constexpr std::int64_t first_live = 350;

  /// The key of a copy that does not expire during the run.
  [[nodiscard]] std::string live_key(std::uint64_t random) const {
    const auto pick = static_cast<std::int64_t>(random >> 1);
    const std::int64_t number = pick / 1000 % (count / 1000) * 1000 + first_live + pick % (1000 - first_live);
    return fmt::format("{:08x}{}", number * key_step(), key_tail);
  }

  [[nodiscard]] std::int64_t key_step() const { return (std::int64_t{1} << 32) / count; }

  /// `text` with the constants filled in. Copy number `n` takes its columns from the table `seed`.
  [[nodiscard]] std::string fill(std::string_view text) const {
    const std::string columns = fmt::format(
        "value, version, written_at - 3600000000, written_at + (n % 1000 - {0}) * 86400000 + n "
        "+ CASE WHEN n % 1000 < {0} THEN 0 ELSE 3600000000 END",
        first_live);
    return fmt::format(fmt::runtime(text), fmt::arg("last", count - 1), fmt::arg("step", key_step()),
                       fmt::arg("tail", key_tail), fmt::arg("first_live", first_live),
                       fmt::arg("columns", columns),
                       fmt::arg("table", "idem_records (record_key, value, version, written_at, expires_at)"),
                       fmt::arg("seed",
                                "SELECT substr(record_key, 1, length(record_key) - 36) AS prefix, value, "
                                "version, written_at FROM idem_records"));
  }

  /// A multiple of 1000.
  std::int64_t count;
};

inline void load(const Postgres& database, const Copies& copies) {
  database.server().admin(copies.fill(R"(
    CREATE TEMPORARY TABLE seed AS {seed};
    ANALYZE seed;
    TRUNCATE idem_records;
    INSERT INTO {table} SELECT prefix || lpad(to_hex(n * {step}), 8, '0') || '{tail}', {columns}
      FROM (SELECT *, generate_series(0, {last}::bigint) AS n FROM seed) AS numbered)"));
  // What autovacuum and the checkpointer would have done long ago in a table that grew by itself.
  database.server().admin("VACUUM ANALYZE idem_records");
  database.server().admin("CHECKPOINT");
}

/// Needs MariaDB, which has sequences, and sorts rather than inserts into an empty table without checks.
inline void load(const Mysql& database, const Copies& copies) {
  database.server().admin(copies.fill(R"(
    CREATE TEMPORARY TABLE seed AS {seed};
    TRUNCATE idem_records;
    SET unique_checks = 0, foreign_key_checks = 0;
    INSERT INTO {table} SELECT concat(prefix, lpad(lower(hex(n * {step})), 8, '0'), '{tail}'), {columns}
      FROM seed STRAIGHT_JOIN (SELECT CAST(seq AS SIGNED) AS n FROM seq_0_to_{last}) AS numbers;
    ANALYZE TABLE idem_records;
    FLUSH TABLES idem_records FOR EXPORT)"));
}

inline void load(const Sqlite& database, const Copies& copies) {
  const auto connection = database.connect();
  const std::string sql = copies.fill(R"(
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -500000;
    CREATE TEMPORARY TABLE seed AS {seed};
    DELETE FROM idem_records;
    WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})
    INSERT INTO {table} SELECT prefix || printf('%08x', n * {step}) || '{tail}', {columns}
      FROM seed CROSS JOIN numbers)");
  const int code = sqlite3_exec(connection.get(), sql.c_str(), nullptr, nullptr, nullptr);
  expect(code == SQLITE_OK, sqlite3_errmsg(connection.get()));
}

inline void load(const idem::test::RedisServer& server, const Copies& copies) {
  // Short lives are set last, so that they start when the load has ended.
  const std::string script = copies.fill(R"(
    local seed = redis.call('RANDOMKEY')
    local prefix, value = seed:sub(1, -37), redis.call('GET', seed)
    redis.call('DEL', seed)
    local function copy(n, ttl)
      redis.call('SET', string.format('%s%08x{tail}', prefix, n * {step}), value, 'PX', ttl)
    end
    for n = 0, {last} do if n % 1000 >= {first_live} then copy(n, '86400000') end end
    for n = 0, {last} do if n % 1000 < {first_live} then copy(n, 1) end end)");
  server.call({"EVAL", script, "0"});
}

/// A number that rises as the store removes expired records.
template <class Database>
std::int64_t removal_count(const Database& database) {
  const auto connection = database.connect();
  const auto now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  typename Database::Statement expired{connection.get(),
                                       fmt::format("SELECT CAST(count(*) AS CHAR(20)) FROM idem_records "
                                                   "WHERE expires_at < {} AND expires_at < {}000000",
                                                   std::numeric_limits<std::int64_t>::max(), now)};
  return -std::stoll(expired.fetch({}).value());
}

inline std::int64_t removal_count(const idem::test::RedisServer& server) {
  const std::string info = server.call({"INFO", "stats"}).at(0);
  return std::stoll(info.substr(info.find(':', info.find("expired_keys")) + 1));
}

}  // namespace bench
