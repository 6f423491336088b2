#include <atomic>
#include <set>

#include "shop.hpp"

namespace idem::test {
namespace {

std::vector<std::string> ddl_for(const std::string& table) {
  if (backend() == Backend::sqlite) return SqliteStore::ddl(table);
  return backend() == Backend::postgres ? PostgresStore::ddl(table) : MysqlStore::ddl(table);
}

}  // namespace

TEST_CASE("stores that start together create the table once") {
  const std::string table = new_table_name();
  const std::string where = address();
  std::atomic<int> winners = 0;
  in_parallel(8, [&](int) {
    if (SqlStore{{.table = table, .timeout = patience}, where}.any().put_if("k", absent, "v", forever))
      ++winners;
  });
  CHECK(winners == 1);
}

TEST_CASE("a store accepts the table that its DDL made") {
  const std::string table = new_table_name();
  Session migration;
  for (const std::string& statement : ddl_for(table)) migration.run(statement);
  CHECK(SqlStore{{.table = table}}.any().put_if("order:7", absent, "v", forever));
  CHECK(migration.run("SELECT record_key FROM " + table) == "order:7");
}

TEST_CASE("a table that was dropped is created again by the next store") {
  const std::string table = Shop{}.table();
  Session{}.run("DROP TABLE " + table);
  CHECK(SqlStore{{.table = table}}.any().put_if("k", absent, "v", 1h));
}

TEST_CASE("a foreign table, or one in a newer schema, is refused") {
  const std::string table = new_table_name();
  std::vector<std::string> statements = ddl_for(table);
  const std::string mark = GENERATE("idem schema 2", "idem schema 10", "orders");
  Session migration;
  for (std::string& statement : statements) {
    if (const auto at = statement.find("idem schema 1"); at != std::string::npos)
      statement.replace(at, 13, mark);
    migration.run(statement);
  }
  CHECK_THAT(store_error_of([&] { std::ignore = SqlStore{{.table = table}}.any().get("k"); }),
             ContainsSubstring("newer release"));
}

TEST_CASE("bad options are refused") {
  for (const std::string& name : {std::string{}, std::string{"a;drop"}, std::string{"Orders"},
                                  std::string{"a.b.c"}, std::string(49, 'a')}) {
    CHECK_THROWS_AS(SqlStore{{.table = name}}, InvalidArgument);
  }
  CHECK_THROWS_AS(SqlStore{{.max_connections = 0}}, InvalidArgument);
  CHECK_THROWS_AS(SqlStore{{.timeout = 0s}}, InvalidArgument);
  CHECK_THROWS_AS(SqlStore{{.lock_wait = -1s}}, InvalidArgument);
  for (const std::string& name : {std::string{"order"}, std::string(48, 'a')}) {
    CHECK(SqlStore{{.table = name, .timeout = forever, .lock_wait = forever}}.any().put_if("k", absent, "v",
                                                                                           1h));
  }
}

TEST_CASE("the longest key fits even if it does not compress, and a longer one is refused") {
  const AnyStore store = SqlStore{}.any();
  std::string key;
  while (key.size() < max_store_key_bytes)
    key += static_cast<char>('!' + detail::secure_random<unsigned>() % 90);
  CHECK(store.put_if(key, absent, "whole", 1h));
  CHECK_FALSE(store.get(key.substr(0, key.size() - 1)));
  CHECK_THROWS_AS(store.put_if(key + 'x', absent, "cut", 1h), InvalidArgument);
  CHECK_THROWS_AS(store.get(std::string_view{"a\0b", 3}), InvalidArgument);
  for (const char* twin : {"Ab", "ab", "ab ", "a'b", "a\\b"}) CHECK(store.put_if(twin, absent, "", 1h));
}

TEST_CASE("versions rise past a row that was written before the clock was set back") {
  Shop shop;
  constexpr std::uint64_t ahead = 4'000'000'000'000'000;
  REQUIRE(shop.any().put_if("k", absent, "v", 1h));
  shop.app.run(fmt::format("UPDATE {} SET version = {}, expires_at = 1", shop.table(), ahead));
  CHECK(shop.any().put_if("k", absent, "v", 1h).version == Version{ahead + 1});
  CHECK(shop.any().put_if("k", Version{ahead + 1}, "v", 1h).version == Version{ahead + 2});
  CHECK_FALSE(shop.any().put_if("k", Version{~std::uint64_t{0}}, "v", 1h));
}

TEST_CASE("a result lives for its ttl, and at most a thousandth longer, whatever its claim's was") {
  Shop shop;
  constexpr Duration ttl = 1000h;
  const Duration claim_ttl = GENERATE(as<Duration>{}, 999h, 1000h, 1000h + 30min, 1002h, forever);
  CAPTURE(claim_ttl.count());
  shop.visit(shop.app, [&](const auto& store, auto* /*native*/) {
    auto transaction = store.transaction(0s);
    const Version claim = transaction.put_if("k", absent, "claim", claim_ttl).version;
    transaction.commit({"k", claim, "result", ttl});
    CHECK(store.get("k").value().version > claim);
  });
  const Duration life{shop.app.number("SELECT expires_at - written_at FROM " + shop.table())};
  CHECK(life >= ttl);
  CHECK(life <= ttl + 1h);
  if (claim_ttl == 1000h + 30min) CHECK(life > ttl);
}

TEST_CASE("a scan crosses pages and brings large values whole") {
  Shop shop{{.max_connections = 1}};
  shop.add_expired_rows(1500);
  const AnyStore store = shop.any();
  std::vector<std::string> keys(1100);
  for (int i = 0; std::string& key : keys) key = fmt::format("old:_{}", i++);
  const std::string large(100'000, 'x');
  std::vector<Write> writes{
      {"old:~large", absent, large, 1h}, {"old;", absent, "beyond", 1h}, {"old:empty", absent, "", 1h}};
  for (const std::string& key : keys) writes.push_back({key, absent, key, 1h});
  std::ignore = store.put_many(writes);

  std::multiset<std::string> seen;
  std::size_t bytes = 0;
  store.scan("old:", [&](std::string_view key, const Entry& entry) {
    seen.emplace(key);
    if (entry.value != key) bytes += entry.value.size() + store.get(key).value().value.size();
    return true;
  });
  CHECK(seen.size() == 1102);
  CHECK(bytes == 2 * large.size());
}

TEST_CASE("a forked child uses its own connections and leaves the parent's open") {
  auto store = std::make_optional<SqlStore>();
  REQUIRE(store->any().put_if("parent", absent, "v", 1h));
  const auto session_id = [&](const char* key) {
    const char* const query = backend() == Backend::mysql ? "SELECT CONNECTION_ID()" : "SELECT 1";
    return store->transact(key, [&](Session& session) { return static_cast<int>(session.number(query)); })
        .value();
  };
  const int before = session_id("before");
  CHECK(in_child([&] {
          const bool wrote = store->any().get("parent") && store->any().put_if("child", absent, "v", 1h);
          store.reset();
          return wrote;
        }) == 0);
  CHECK(store->any().get("child"));
  CHECK(session_id("after") == before);
}

TEST_CASE("a transaction that a forked child inherits is inert there") {
  const SqlStore store;
  store.visit(Session{}, [](const auto& typed, auto* /*native*/) {
    std::optional transaction{typed.transaction(0s)};
    REQUIRE(transaction->put_if("k", absent, "claim", 1h));
    CHECK(in_child([&] {
            const std::string error =
                store_error_of([&] { transaction->commit({"k", absent, "child", 1h}); });
            transaction.reset();
            return error.contains("parent process");
          }) == 0);
    transaction->commit({"k", absent, "parent", 1h});
  });
  CHECK(store.any().get("k").value().value == "parent");
}

}  // namespace idem::test
