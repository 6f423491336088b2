// The SQL stores against hand-written statements on the same database.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "drivers/mysql.hpp"
#include "drivers/postgres.hpp"
#include "drivers/sqlite.hpp"
#include "parts.hpp"
#include "sql_peer.hpp"

namespace bench {
namespace {

constexpr std::size_t most_callers = 16;

/// One database, with idem and the peer on it.
template <class Database>
class Shop {
 public:
  Shop(Effort effort, std::size_t peer_connections) : effort_(effort) {
    about(fmt::format("{} {}", name(), database_.version()));
    create_tables(database_);
    while (peers_.size() < peer_connections) peers_.emplace_back(database_);
  }

  [[nodiscard]] std::string_view name() const { return database_.name(); }

  void race_transact(const std::string& title, std::size_t callers, Commits commits) {
    Race race = new_race();
    const Load load{.calls = callers == 1 ? 200U : 40U, .callers = callers};
    race.add(title, "idem", load, [this](const Lap& lap) {
      time_debits(lap, [&](std::size_t i, std::int64_t account, const auto& handler) {
        return payments_.transact(lap.key(i), idem::fingerprint(request_body), [&](auto& transaction) {
          expect(debit_on(transaction.native()).execute({account}) == 1, "a debit");
          return handler();
        });
      });
    });
    race.add(title, commits == Commits::three ? "three commits" : "one transaction", load,
             [&](const Lap& lap) {
               time_debits(lap, [&](std::size_t i, std::int64_t account, const auto& handler) {
                 return peer(lap, i).debit(commits, lap.key(i), idem::fingerprint(request_body).bytes(),
                                           account, handler);
               });
             });
    if (commits == Commits::three) {
      add_limit(race, title, load, [this](const Lap& lap, auto& writers) {
        this->expect_one_debit_each(lap, [&] {
          lap.time("first call", [&](std::size_t i) {
            writers[lap.caller_of(i)].debit(lap.key(i), idem::fingerprint(request_body).bytes(),
                                            account_of(i), usual_result);
          });
        });
      });
    }
    race.run();
  }

  /// With a `batch` of 1, idem's `insert`; otherwise its `insert_many`.
  void race_inserts(const std::string& title, std::size_t callers, std::size_t batch) {
    Race race = new_race();
    const Load singly{.calls = callers == 1 ? 400U : 80U, .callers = callers};
    if (batch == 1) {
      race.add(title, "idem", singly, [this](const Lap& lap) {
        lap.time("insert", [&](std::size_t i) { expect(likes_.insert(lap.key(i)), "insert"); });
      });
    } else {
      const Load batches{.calls = callers == 1 ? 10U : 2U, .callers = callers, .batch = batch};
      race.add(title, "idem", batches, [this](const Lap& lap) { time_insert_many(lap, likes_); });
      add_limit(race, title, batches, [](const Lap& lap, auto& writers) {
        lap.time("insert",
                 [&](std::size_t first) { writers[lap.caller_of(first)].insert(lap.batch(first)); });
      });
    }
    race.add(title, "a statement per key", singly, [this](const Lap& lap) {
      lap.time("insert",
               [&](std::size_t i) { expect(peer(lap, i).insert(lap.key(i)), "the peer's insert"); });
      expect(!peer(lap, 0).insert(lap.key(0)), "the peer's duplicate insert");
    });
    race.run();
  }

  void tour_policies() { tour(effort_, name(), store_); }

 private:
  using Store = decltype(std::declval<const Database&>().store());

  [[nodiscard]] Race new_race() const { return {effort_, std::chrono::milliseconds{250}}; }

  /// On a server, adds the contender that gives `lap_of` a BareWrites for each caller.
  void add_limit(Race& race, const std::string& title, const Load& load, const auto& lap_of) {
    if constexpr (requires { typename Database::Pair; }) {
      const auto writers = std::make_shared<std::deque<BareWrites<Database>>>();
      while (writers->size() < load.callers) writers->emplace_back(database_);
      race.add(title, limit, load, [writers, lap_of](const Lap& lap) { lap_of(lap, *writers); });
    }
  }

  SqlPeer<Database>& peer(const Lap& lap, std::size_t index) {
    return peers_[lap.caller_of(index) % peers_.size()];
  }

  static std::int64_t account_of(std::size_t call) { return static_cast<std::int64_t>(call) % account_count; }

  void expect_one_debit_each(const Lap& lap, const auto& make_calls) {
    const std::size_t before = peers_.front().debits();
    make_calls();
    expect(peers_.front().debits() == before + lap.size(), "one debit for each key");
  }

  void time_debits(const Lap& lap, const auto& debit) {
    expect_one_debit_each(lap, [&] {
      time_calls(lap, usual_result,
                 [&](std::size_t i, const auto& handler) { return debit(i, account_of(i), handler); });
    });
  }

  /// The business statement, prepared once on each of idem's connections.
  typename Database::Statement& debit_on(typename Database::Native connection) {
    const std::lock_guard lock{mutex_};
    return debits_.try_emplace(connection, connection, debit_sql).first->second;
  }

  Effort effort_;
  Database database_;
  std::deque<SqlPeer<Database>> peers_;
  Store store_ = database_.store();
  idem::RequestIdRegistry<Store> payments_{store_, "payments"};
  idem::DedupKey<> likes_{store_, "likes"};
  std::mutex mutex_;
  std::map<typename Database::Native, typename Database::Statement> debits_;
};

template <class Database>
void race_server(Effort effort) {
  Shop<Database> shop{effort, most_callers};
  const auto title = [&](std::string_view call, std::size_t callers) {
    return fmt::format("{} {}, {}", shop.name(), call, counted(callers, "caller"));
  };
  for (const std::size_t callers : {std::size_t{1}, most_callers}) {
    shop.race_transact(title("transact", callers), callers, Commits::three);
    shop.race_transact(title("transact against one transaction", callers), callers, Commits::one);
  }
  shop.tour_policies();
  // Last, as they leave many rows behind.
  for (const std::size_t callers : {std::size_t{1}, most_callers})
    shop.race_inserts(title("insert_many", callers), callers, 500);
}

}  // namespace

void race_postgres(Effort effort) { race_server<Postgres>(effort); }
void race_mysql(Effort effort) { race_server<Mysql>(effort); }

void race_sqlite(Effort effort) {
  Shop<Sqlite> shop{effort, 1};
  for (const std::size_t threads : {std::size_t{1}, most_callers}) {
    shop.race_transact("SQLite transact, " + counted(threads, "thread"), threads, Commits::one);
    shop.race_inserts("SQLite DedupKey, " + counted(threads, "thread"), threads, 1);
  }
  shop.tour_policies();
}

}  // namespace bench
