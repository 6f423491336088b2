#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include <sys/wait.h>

#include "shop.hpp"

namespace idem::test {

TEST_CASE("SQLite commits are synced to a write-ahead log", "[.sqlite]") {
  const auto settings = [](Session& session) {
    return session.run("PRAGMA journal_mode") == "wal"
               ? static_cast<int>(session.number("PRAGMA synchronous"))
               : 0;
  };
  constexpr int full = 2;
  CHECK(SqlStore{}.transact("k", settings).value() == full);
}

TEST_CASE("the log is checkpointed at 1,000 pages, or at 4,000 if few commits wrote them", "[.sqlite]") {
  const auto pages_when_due = [](detail::sqlite::Checkpoints& checkpoints, int per_commit) {
    int pages = per_commit;
    while (!checkpoints.due_at(pages)) pages += per_commit;
    return pages;
  };
  detail::sqlite::Checkpoints checkpoints;
  CHECK(pages_when_due(checkpoints, 2) == 1000);
  // A reader kept that one from finishing.
  CHECK(checkpoints.due_at(1002));
  CHECK(pages_when_due(checkpoints, 40) == 4000);
  CHECK(pages_when_due(checkpoints, 4) == 1000);
}

TEST_CASE("the log stays bounded, unless the application turns checkpoints off", "[.sqlite]") {
  const bool off = GENERATE(false, true);
  const TempFolder folder;
  const SqliteStore store{folder / "app.db", {.on_connect = off ? "PRAGMA wal_autocheckpoint = 0" : ""}};
  const std::string mebibyte(std::size_t{1} << 20, 'v');
  for (int i = 0; i < 24; ++i) REQUIRE(store.put_if(std::to_string(i), absent, mebibyte, 1h));
  CHECK((std::filesystem::file_size(folder / "app.db-wal") > 20 * mebibyte.size()) == off);
}

TEST_CASE("a file that cannot hold a store is refused, by name", "[.sqlite]") {
  const TempFolder folder;
  std::ofstream{folder / "notes.txt"} << std::string(5000, 'x');
  CHECK_THROWS_WITH(SqliteStore{folder / "notes.txt"},
                    ContainsSubstring("notes.txt") && ContainsSubstring("not a database"));
  CHECK_THROWS_WITH(SqliteStore{folder / "no/folder.db"}, ContainsSubstring("no/folder.db"));
  CHECK_THROWS_AS(SqliteStore{":memory:"}, InvalidArgument);
  CHECK_THROWS_AS(SqliteStore{""}, InvalidArgument);
  CHECK_THROWS_WITH(SqliteStore{"file:x?mode=memory"}, ContainsSubstring("write-ahead log"));
}

TEST_CASE("a store keeps to the file that it first opened", "[.sqlite]") {
  const std::string name = GENERATE("u.db", "file:u.db", "file:u.db?mode=rwc&psow=1");
  const TempFolder first;
  const TempFolder second;
  const auto home = std::filesystem::current_path();
  std::filesystem::current_path(first / ".");
  const SqliteStore store{name};
  std::filesystem::current_path(second / ".");
  CHECK_NOTHROW(store.put_if("k", absent, "v", 1h));
  std::filesystem::current_path(home);
  CHECK(SqliteStore{first / "u.db"}.get("k"));
  CHECK_FALSE(std::filesystem::exists(second / "u.db"));
}

TEST_CASE("a deleted file is not made again", "[.sqlite]") {
  const TempFolder folder;
  const SqliteStore store{folder / "gone.db"};
  std::filesystem::remove(folder / "gone.db");
  CHECK_THROWS_WITH(store.put_if("k", absent, "v", 1h), ContainsSubstring("gone.db"));
  CHECK_FALSE(std::filesystem::exists(folder / "gone.db"));
}

TEST_CASE("a SQL store that was moved from is still the store", "[.sqlite]") {
  const TempFolder folder;
  SqliteStore store{folder / "moved.db"};
  const SqliteStore other = std::move(store);
  CHECK(store.put_if("k", absent, "v", 1h));  // NOLINT(bugprone-use-after-move)
  CHECK(other.get("k"));
}

TEST_CASE("switching to WAL waits for a writer", "[.sqlite]") {
  const TempFolder folder;
  sqlite3* db = nullptr;
  sqlite3_open((folder / "old.db").c_str(), &db);
  const detail::sqlite::Handle closer{db};
  Session writer{db};
  sqlite3_busy_timeout(db, 60'000);
  writer.run("CREATE TABLE orders (id); BEGIN IMMEDIATE; INSERT INTO orders VALUES (1)");
  auto opening = in_background([&] { return SqliteStore{folder / "old.db", patient()}; });
  await_waiters();
  writer.run("COMMIT");
  CHECK(opening.get().put_if("k", absent, "v", 1h));
}

TEST_CASE("processes that start together on a new file share its records", "[.sqlite]") {
  const TempFolder folder;
  std::vector<pid_t> children;
  for (int i = 0; i < 4; ++i) {
    children.push_back(checked(fork(), "fork"));
    if (children.back() != 0) continue;
    int won = 0;
    const bool ran = detail::sql::attempt([&] {
      const SqliteStore store{folder / "new.db", patient()};
      for (int key = 0; key < 50; ++key) won += store.put_if(std::to_string(key), absent, "v", 1h) ? 1 : 0;
    });
    _exit(ran ? won : 200);
  }
  int won = 0;
  for (const pid_t child : children) {
    int status = 0;
    waitpid(child, &status, 0);
    won += WEXITSTATUS(status);
  }
  CHECK(won == 50);
}

TEST_CASE("a parent that closes the file does not take the log from under its child", "[.sqlite]") {
  const TempFolder folder;
  auto store = std::make_optional<SqliteStore>(folder / "shared.db");
  REQUIRE(store->put_if("parent", absent, "v", 1h));
  const auto reached = [&](const char* step) {
    return eventually([&] { return std::filesystem::exists(folder / step); });
  };
  const pid_t child = checked(fork(), "fork");
  if (child == 0) {
    detail::sql::attempt([&] {
      std::ignore = store->put_if("early", absent, "v", 1h);
      std::ofstream{folder / "opened"}.close();
      if (reached("closed")) std::ignore = store->put_if("late", absent, "v", 1h);
    });
    _exit(0);
  }
  CHECK(reached("opened"));
  store.reset();
  std::ofstream{folder / "closed"}.close();
  waitpid(child, nullptr, 0);
  CHECK(SqliteStore{folder / "shared.db"}.get("late"));
}

TEST_CASE("a child that is forked inside a transaction is refused, and the parent goes on", "[.sqlite]") {
  Shop shop;
  const auto forking = [&](Session& session) {
    CHECK(in_child([&] {
            return store_error_of([&] { std::ignore = shop.any().get("k"); }).contains("forked");
          }) == 0);
    return shop.debit(session);
  };
  CHECK(shop.transact("k", forking).recorded());
}

TEST_CASE("a group stays open for as many threads as the last commit saw, but not for long", "[.sqlite]") {
  detail::sqlite::Gathering gathering;
  const detail::sql::Instant start{1h};
  const auto begin_with = [&](int members) {
    gathering.begin(start);
    for (int i = 0; i < members; ++i) gathering.add_member();
  };
  begin_with(1);
  CHECK_FALSE(gathering.linger(start));
  gathering.end(100us, 2);

  begin_with(2);
  CHECK(gathering.linger(start + 199us));
  CHECK_FALSE(gathering.linger(start + 200us));
  gathering.add_member();
  CHECK_FALSE(gathering.linger(start));
  gathering.end(1s, 0);

  begin_with(1);
  CHECK(gathering.linger(start));
  CHECK_FALSE(gathering.linger(start + 1ms));
  gathering.end(1s, 0);

  begin_with(1);
  CHECK_FALSE(gathering.linger(start));
}

TEST_CASE("a group that waits for threads that never come commits, however short the timeout", "[.sqlite]") {
  const TempFolder folder;
  const detail::sqlite::Settings settings{folder / "group.db", {}};
  const auto patience_now = [] { return detail::sql::Patience::of(patient()); };
  using detail::sqlite::Writer;
  Writer writer{settings};
  const auto put = [&](const std::string& key, Duration timeout) {
    Writer::Turn turn{writer, patience_now(), detail::sql::Purpose::write, timeout};
    std::ignore = turn->put({key, absent, "", 1h});
    turn.settle();
  };
  // Slow commits that others queue up behind, so that the next group expects company.
  const auto slow_commit = [](void*, sqlite3*, const char*, int) {
    return std::this_thread::sleep_for(2ms), SQLITE_OK;
  };
  {
    Writer::Turn turn{writer, patience_now(), detail::sql::Purpose::write, patience};
    sqlite3_wal_hook(turn->native(), slow_commit, nullptr);
  }
  detail::sqlite::Connection reader{settings, patience_now()};
  for (int round = 0; round < 10; ++round) {
    in_parallel(4, [&](int thread) { put(fmt::format("{}:{}", round, thread), patience); });
    put(std::to_string(round), 1us);
    CHECK(reader.get(std::to_string(round)));
  }
}

TEST_CASE("threads share commits, and one that breaks the transaction harms no other", "[.sqlite]") {
  Shop shop{patient()};
  static std::atomic<int> commits;
  commits = 0;
  std::ignore = shop.transact("hook", [](Session& session) {
    sqlite3_wal_hook(
        std::get<sqlite3*>(session.native()),
        [](void*, sqlite3*, const char*, int) { return ++commits, SQLITE_OK; }, nullptr);
    return 0;
  });
  constexpr int each = 40;
  std::atomic<int> refused = 0;
  in_parallel(12, [&](int thread) {
    for (int i = 0; i < each; ++i) {
      if (thread >= 4) {
        std::ignore = shop.transact({thread, i}, shop.debiting()).value();
      } else if (thread > 0) {
        std::ignore = shop.run({thread, i}, [] { return 0; }).value();
      } else if (i % 8 == 0) {
        const auto breaking = [&](Session& session) {
          return shop.debit(session) + (session.try_run("ROLLBACK") ? 1 : 0);
        };
        if (store_error_of([&] { std::ignore = shop.transact({thread, i}, breaking); }).starts_with("no: "))
          ++refused;
      }
    }
  });
  CHECK(refused == each / 8);
  CHECK(shop.balance() == 100 - 10 * 8 * each);
  CHECK(shop.app.number("SELECT count(*) FROM " + shop.table()) == 1 + 11 * each + refused);
  CHECK(commits < (8 + 2 * 3) * each);
}

TEST_CASE("a deferred foreign key fails only the handler that broke it", "[.sqlite]") {
  Shop shop{{.on_connect = "PRAGMA foreign_keys = ON"}};
  shop.app.run(
      fmt::format("CREATE TABLE cards (account REFERENCES {} DEFERRABLE INITIALLY DEFERRED)", shop.accounts));
  const auto orphan = [](Session& session) {
    return session.try_run("INSERT INTO cards VALUES (3)") ? 1 : 0;
  };
  CHECK_THROWS_WITH(shop.transact("k", orphan), ContainsSubstring("FOREIGN KEY"));
  CHECK(shop.transact("k", shop.debiting()).value() == 90);
}

TEST_CASE("a statement that a handler leaves running does not wedge the writer", "[.sqlite]") {
  Shop shop{impatient()};
  sqlite3_stmt* left = nullptr;
  const auto careless = [&](Session& session) {
    sqlite3_prepare_v2(std::get<sqlite3*>(session.native()), ("SELECT * FROM " + shop.accounts).c_str(), -1,
                       &left, nullptr);
    return sqlite3_step(left);
  };
  CHECK(shop.transact("first", careless).value() == SQLITE_ROW);
  shop.debit(shop.app);
  CHECK(shop.transact("second", shop.debiting()).value() == 80);
  sqlite3_finalize(left);
}

TEST_CASE("a full database gives StoreFull, and replays go on", "[.sqlite]") {
  const TempFolder folder;
  const SqlStore store{{.on_connect = "PRAGMA max_page_count = 8"}, folder / "small.db"};
  REQUIRE(store.run("earlier", [] { return 7; }).recorded());
  CHECK_THROWS_AS(store.any().put_if("large", absent, std::string(100'000, 'v'), 1h), StoreFull);
  CHECK(store.run("earlier", [] { return 0; }).value() == 7);
  CHECK(store.any().put_if("small", absent, "v", 1h));
}

TEST_CASE("a full database that ends the application's transaction gives TransactionAborted", "[.sqlite]") {
  Shop shop;
  shop.app.run("PRAGMA max_page_count = 1; BEGIN IMMEDIATE");
  shop.debit(shop.app);
  const std::string large(std::size_t{32} << 20, 'v');
  CHECK_THROWS_AS(shop.join(shop.app)->put_if({"k", absent, large, 1h}), TransactionAborted);
  CHECK(shop.balance() == 100);
}

TEST_CASE("a joined write leaves last_insert_rowid alone", "[.sqlite]") {
  Shop shop;
  shop.app.run(fmt::format("BEGIN IMMEDIATE; INSERT INTO {} VALUES (77, 0)", shop.accounts));
  REQUIRE(shop.run_joined(shop.app, "k", shop.debiting()).recorded());
  CHECK(shop.app.number("SELECT last_insert_rowid()") == 77);
}

}  // namespace idem::test
