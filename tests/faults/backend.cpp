#include "backend.hpp"

#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <idem/stores/mysql.hpp>
#include <idem/stores/postgres.hpp>
#include <idem/stores/redis.hpp>
#include <idem/stores/sqlite.hpp>

namespace idem::test::faults {

/// Notes on the board how long the slowest call to a store took.
class TimedStore {
 public:
  static constexpr bool is_handle = true;

  TimedStore(const AnyStore& store, Board& board) : store_(store), board_(&board) {}

  [[nodiscard]] std::optional<Entry> get(std::string_view key) const {
    const Stopwatch watch{*board_};
    return store_.get(key);
  }
  [[nodiscard]] PutResult put_if(std::string_view key, Version expected, std::string_view value,
                                 Duration ttl) const {
    const Stopwatch watch{*board_};
    return store_.put_if(key, expected, value, ttl);
  }
  [[nodiscard]] std::vector<BatchResult> put_many(std::span<const Write> writes) const {
    const Stopwatch watch{*board_};
    return store_.put_many(writes);
  }

 private:
  class Stopwatch {
   public:
    explicit Stopwatch(Board& board) : board_(board) {}
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;
    ~Stopwatch() {
      raise_to(board_.slowest_store_call_ms,
               (std::chrono::steady_clock::now() - start_) / std::chrono::milliseconds{1});
    }

   private:
    Board& board_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  };

  AnyStore store_;
  Board* board_;
};

namespace {

void execute(sqlite3* connection, const std::string& sql) {
  if (sqlite3_exec(connection, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    throw StoreError(sqlite3_errmsg(connection));
  }
}

void execute(PGconn* connection, const std::string& sql) {
  const std::unique_ptr<PGresult, void (*)(PGresult*)> result{PQexec(connection, sql.c_str()), PQclear};
  if (PQresultStatus(result.get()) != PGRES_COMMAND_OK) throw StoreError(PQerrorMessage(connection));
}

void execute(MYSQL* connection, const std::string& sql) {
  if (mysql_query(connection, sql.c_str()) != 0) throw StoreError(mysql_error(connection));
}

template <TransactionalStore S>
Backend sql_backend(const S& store, Board& board) {
  return {TimedStore{store, board},
          [transfers = RequestIdRegistry{store, "transfers", {.lease = board.lease}}](
              std::int64_t request, const Transfer& transfer) {
            return transfers.transact({request}, fingerprint(request), [&](auto& transaction) {
              return transfer([&](const std::string& sql) { execute(transaction.native(), sql); });
            });
          }};
}

}  // namespace

Backend open_backend(const std::string& url, Board& board) {
  const SqlOptions sql{.timeout = store_timeout};
  if (url.starts_with("postgresql:")) return sql_backend(PostgresStore{url, sql}, board);
  if (url.starts_with("mysql:")) return sql_backend(MysqlStore{url, sql}, board);
  if (!url.starts_with("redis")) return sql_backend(SqliteStore{url, sql}, board);
  RedisOptions options{.timeout = store_timeout};
  if (board.reckless) options.replica_acks = 0;
  return {TimedStore{RedisStore{url, options}, board}, {}};
}

}  // namespace idem::test::faults
