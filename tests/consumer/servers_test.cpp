#include <algorithm>
#include <atomic>
#include <random>
#include <string>
#include <vector>

#include <idem/consumer.hpp>
#include <idem/stores/mysql.hpp>
#include <idem/stores/postgres.hpp>

#include "servers/mysql.hpp"
#include "servers/postgres.hpp"
#include "support/calls.hpp"

namespace idem::test {
namespace {

void execute_on(PGconn* db, const std::string& sql) {
  PGresult* const result = PQexec(db, sql.c_str());
  const bool worked = PQresultStatus(result) == PGRES_COMMAND_OK;
  PQclear(result);
  if (!worked) throw std::runtime_error{PQerrorMessage(db)};
}

void execute_on(MYSQL* db, const std::string& sql) {
  if (mysql_query(db, sql.c_str()) != 0) throw std::runtime_error{mysql_error(db)};
}

/// Consumers get the same messages in different orders, and their handlers lock the same rows, so the server
/// has deadlocks to break. Every tenth message breaks a constraint.
template <class S>
void compete(const S& store, const auto& server) {
  constexpr std::size_t count = 120;
  const DedupKey records{store, "credits"};
  const auto open_accounts = [](auto& tx) {
    execute_on(tx.native(), "INSERT INTO accounts VALUES (0, 0), (1, 0), (2, 0)");
  };
  records.transact("accounts", open_accounts).value();

  const Consumer consumer{records, {.max_attempts = 2}};
  std::atomic<int> wrong_answers = 0;
  std::atomic<unsigned> seed = 0;
  in_parallel(3, [&](auto) {
    std::vector<std::string> ids;
    for (std::size_t n = 1; n <= count; ++n) ids.push_back(std::to_string(n));
    std::shuffle(ids.begin(), ids.end(), std::mt19937{seed++});
    std::vector<Message> waiting;
    waiting.reserve(count);
    for (const std::string& id : ids) waiting.push_back({id});
    const bool drained = eventually([&] {
      const std::vector<Message> batch = std::exchange(waiting, {});
      const auto answers = consumer.transact_many(batch, [&](std::size_t i, auto& tx) {
        const std::string_view id = batch[i].id;
        execute_on(tx.native(),
                   fmt::format("UPDATE accounts SET cents = cents + {0} WHERE id = {0} % 3", id));
        execute_on(tx.native(), fmt::format("INSERT INTO credits VALUES ({})", id));
      });
      for (std::size_t i = 0; i < batch.size(); ++i) {
        if (answers[i].action() == Action::retry_later) {
          waiting.push_back(batch[i]);
        } else if ((answers[i].action() == Action::dead_letter) != batch[i].id.ends_with('0')) {
          ++wrong_answers;
        }
      }
      return waiting.empty();
    });
    if (!drained) ++wrong_answers;
  });
  CHECK(wrong_answers == 0);
  CHECK(server.admin("SELECT count(*) FROM credits") == "108\n");
  CHECK(server.admin("SELECT sum(cents) FROM accounts") == "6480\n");
}

constexpr const char* tables =
    "CREATE TABLE accounts (id int PRIMARY KEY, cents int); CREATE TABLE credits (id int CHECK (id % 10 <> "
    "0))";

}  // namespace

TEST_CASE("batches that compete on PostgreSQL book each good message once") {
  const PostgresServer server{{"--deadlock_timeout=20ms"}};
  server.admin(std::string{"SET ROLE app; "} + tables);
  compete(PostgresStore{server.url()}, server);
}

TEST_CASE("batches that compete on MySQL book each good message once") {
  const MysqlServer server;
  server.admin(tables);
  compete(MysqlStore{server.url()}, server);
}

}  // namespace idem::test
