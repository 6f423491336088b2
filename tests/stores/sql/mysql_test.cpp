#include "certificate.hpp"
#include "shop.hpp"

namespace idem::test {

TEST_CASE("a MySQL URL is read as clients write it", "[.mysql]") {
  const detail::mysql::Url url{
      "MariaDB://a%40b:p%3A:?w@[::1]:3307/my%20shop?SSL_MODE=Verify_Identity&ssl-ca=/etc/ca.pem"};
  CHECK(url.user == "a@b");
  CHECK(url.password == "p::?w");
  CHECK(url.host == "::1");
  CHECK(url.port == 3307);
  CHECK(url.database == "my shop");
  CHECK(url.tls == detail::mysql::Tls::verified);
  CHECK(detail::mysql::Url{"mysql://db/shop"}.port == 3306);
  CHECK(detail::mysql::Url{"mysql://db/shop?ssl-ca=ca.pem"}.tls == detail::mysql::Tls::verified);
  for (const char* bad :
       {"mysql://db", "mysql://db:0/shop", "mysql://db:65536/shop", "mysql:///shop", "mysql://::1/shop",
        "mysql://db/shop?ssl-mode=on", "mysql://a%00@db/shop", "mysql://[::1/shop"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(MysqlStore{bad}, InvalidArgument);
  }
  CHECK(SqlStore{{}, "mysql://root@/shop?socket=" + mysql().socket()}.any().put_if("k", absent, "v", 1h));
}

TEST_CASE("a session's time zone, character set and SQL mode change nothing", "[.mysql]") {
  Shop shop;
  shop.app.run("SET time_zone = '+11:00', NAMES gbk, sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'");
  shop.app.begin();
  const std::string value{"\xbf'\\\0\xff", 5};
  REQUIRE(shop.join(shop.app)->put_if({"k", absent, value, 1h}));
  shop.app.run("COMMIT");
  CHECK(shop.any().get("k").value().value == value);
  const Duration written_at{shop.app.number("SELECT written_at FROM " + shop.table())};
  CHECK(std::chrono::abs(written_at - detail::calendar_now()) < 10min);
}

TEST_CASE("a value past max_allowed_packet is refused before it is sent", "[.mysql]") {
  const AnyStore store = SqlStore{}.any();
  CHECK(store.put_if("fits", absent, std::string(std::size_t{7} << 20, 'v'), 1h));
  CHECK_THAT(store_error_of([&] {
               std::ignore = store.put_if("k", absent, std::string(std::size_t{9} << 20, 'v'), 1h);
             }),
             ContainsSubstring("no: ") && ContainsSubstring("max_allowed_packet"));
}

TEST_CASE("join refuses a connection that reconnects, and takes one with autocommit off", "[.mysql]") {
  Shop shop;
  shop.app.run("SET autocommit = 0");
  CHECK(shop.run_joined(shop.app, "k", shop.debiting()).value() == 90);
  shop.app.run("ROLLBACK");
  CHECK_FALSE(shop.state("k"));
  const my_bool on = 1;
  mysql_optionsv(std::get<MYSQL*>(shop.app.native()), MYSQL_OPT_RECONNECT, &on);
  CHECK_THROWS_WITH(shop.join(shop.app), ContainsSubstring("MYSQL_OPT_RECONNECT"));
}

TEST_CASE("a write does not autocommit after a deadlock that the application overlooked", "[.mysql]") {
  Shop shop{patient()};
  const int keys = GENERATE(1, 2);
  Session rival;
  shop.app.begin();
  rival.begin();
  // InnoDB picks the transaction that has done less.
  for (int i = 0; i < 5; ++i) shop.debit(rival, 2);
  shop.debit(shop.app, 1);
  auto survivor = in_background([&] { return shop.debit(rival, 1); });
  await_waiters();
  REQUIRE_THROWS_AS(shop.debit(shop.app, 2), Failure);
  survivor.get();

  const std::vector<Write> writes{{"a", absent, "v", 1h}, {"b", absent, "v", 1h}};
  const auto answers = shop.join(shop.app)->put_many(std::span{writes}.first(static_cast<std::size_t>(keys)));
  REQUIRE(answers.at(0).error);
  CHECK(detail::holds<TransactionAborted>(answers.at(0).error));
  CHECK_FALSE(shop.any().get("a"));
}

TEST_CASE("MariaDB's snapshot isolation aborts a joined duplicate", "[.mysql]") {
  Shop shop;
  const bool isolates = shop.app.try_run("SET innodb_snapshot_isolation = ON");
  shop.app.begin("REPEATABLE READ");
  std::ignore = shop.balance();
  REQUIRE(shop.transact("k", shop.debiting()).recorded());
  if (isolates) {
    CHECK_THROWS_AS(shop.run_joined(shop.app, "k", shop.debiting()), TransactionAborted);
  } else {
    CHECK(shop.run_joined(shop.app, "k", shop.debiting()).status() == Status::replayed);
  }
}

TEST_CASE("a record that a duplicate was told of survives a crash", "[.mysql]") {
  const std::string how = GENERATE("put", "get", "batch", "joined");
  // An earlier version that the store knows to be on disk says nothing of this one.
  const bool rewritten = GENERATE(false, true);
  CAPTURE(how, rewritten);
  const Shop shop;
  Session app;
  if (rewritten) REQUIRE(shop.any().put_if("a", absent, "old", 1us));
  const std::vector<Write> writes{{"a", absent, "v", 1h}, {"b", absent, "v", 1h}};
  // This stretches the moment between a commit showing and reaching the disk. With a binary log there is
  // none.
  admin(
      "SET GLOBAL innodb_flush_log_at_timeout = 2700, GLOBAL innodb_flush_log_at_trx_commit = IF(@@log_bin, "
      "1, 0)");
  REQUIRE(shop.any().put_many(writes).at(0).result);
  admin("SET GLOBAL innodb_flush_log_at_trx_commit = 1");

  if (how == "put") CHECK_FALSE(shop.any().put_if("a", absent, "v", 1h));
  if (how == "get") CHECK(shop.any().get("a"));
  if (how == "batch") CHECK_FALSE(shop.any().put_many(writes).at(0).result);
  if (how == "joined") {
    app.begin();
    CHECK_FALSE(shop.visit(app, [](const auto& store, auto* native) {
      return store.join(native).transaction(0s).put_if("a", absent, "v", 1h);
    }));
    app.run("COMMIT");
  }
  mysql().restart();
  CHECK(Session{}.number("SELECT count(*) FROM " + shop.table()) == 2);
}

TEST_CASE("on MariaDB, calls that meet no obstacle need no routine", "[.mysql]") {
  const Shop shop{{.max_connections = 1}};
  const auto routine_calls = [](Session& session) {
    return static_cast<int>(session.number(fmt::format(
        "SELECT {}", mysql().is_mariadb() ? "variable_value FROM information_schema.session_status "
                                            "WHERE variable_name = 'Com_call_procedure'"
                                          : "0")));
  };
  const int at_first = shop.transact("first", routine_calls).value();
  CHECK(shop.run("plain", [] { return 1; }).recorded());
  CHECK(shop.transact("second", routine_calls).value() == at_first);
  CHECK(shop.transact("first", routine_calls).status() == Status::replayed);
  CHECK(shop.state("plain") == RecordState::done);
  CHECK(shop.transact("third", routine_calls).value() == at_first);

  // Another process's record is flushed once.
  REQUIRE(SqlStore{{.table = shop.table()}}.run("foreign", [] { return 1; }).recorded());
  for (int i = 0; i < 3; ++i) CHECK(shop.state("foreign") == RecordState::done);
  CHECK(shop.transact("fourth", routine_calls).value() == at_first + (mysql().is_mariadb() ? 1 : 0));
}

TEST_CASE("a user who may not create the short routines does without them", "[.mysql]") {
  const std::string table = new_table_name();
  const std::vector<std::string> ddl = MysqlStore::ddl(table);
  Session migration;
  for (std::size_t step = 0; step < 3; ++step) migration.run(ddl.at(step));
  admin(
      "CREATE USER teller IDENTIFIED BY 'pin'; GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON shop.* TO "
      "teller");
  const auto routines = [&] {
    return migration.number(
        fmt::format("SELECT count(*) FROM information_schema.routines WHERE routine_name IN ('{0}_claim_v1', "
                    "'{0}_commit_v1')",
                    table));
  };
  const SqlStore restricted{{.table = table},
                            fmt::format("mysql://teller:pin@127.0.0.1:{}/shop", mysql().port())};
  CHECK(restricted.transact("k", [](Session&) { return 1; }).recorded());
  CHECK(routines() == 0);
  CHECK(SqlStore{{.table = table}}.transact("k", [](Session&) { return 2; }).value() == 1);
  CHECK(routines() == (mysql().is_mariadb() ? 0 : 2));
}

TEST_CASE("transact goes on when a short routine is dropped, and while a backup keeps it from being made",
          "[.mysql]") {
  Shop shop{{.timeout = 5s}};
  const std::string routine = GENERATE("_claim_v1", "_commit_v1");
  shop.app.run(fmt::format("DROP PROCEDURE IF EXISTS {}{}", shop.table(), routine));
  CHECK(shop.transact("on an old connection", shop.debiting()).value() == 90);

  admin(mysql().is_mariadb() ? "DO 0" : "GRANT BACKUP_ADMIN ON *.* TO app");
  Session backup;
  if (!mysql().is_mariadb()) backup.run("LOCK INSTANCE FOR BACKUP");
  const SqlStore fresh{{.table = shop.table(), .timeout = 5s}};
  CHECK(fresh.transact("on a new one", shop.debiting()).value() == 80);
}

TEST_CASE("an empty value stays one where MariaDB takes empty strings for NULL", "[.mysql]") {
  const AnyStore store = SqlStore{{.on_connect = "/*M! SET sql_mode = 'EMPTY_STRING_IS_NULL' */"}}.any();
  const Version first = store.put_if("k", absent, "v", 1h).version;
  CHECK(store.put_if("k", first, "", 1h));
  const std::vector<Write> writes{{"a", absent, "", 1h}, {"b", absent, "v", 1h}};
  CHECK(store.put_many(writes).at(0).result);
  CHECK(store.get("a").value().value.empty());
}

TEST_CASE("a handler that commits by locking tables leaves its key claimed", "[.mysql]") {
  Shop shop;
  const auto locking = [&](Session& session) {
    const int balance = shop.debit(session);
    session.run(fmt::format("LOCK TABLES {} READ", shop.accounts));
    return balance;
  };
  CHECK_THROWS_AS(shop.transact("k", locking), OutcomeUnknown);
  CHECK(shop.transact("k", shop.debiting()).status() == Status::in_progress);
  CHECK(shop.balance() == 90);
}

TEST_CASE("a handler has its session's lock wait, whatever its claim met", "[.mysql]") {
  const Shop shop{{.max_connections = 1, .on_connect = "SET innodb_lock_wait_timeout = 7"}};
  const auto seconds = [](Session& session) {
    return static_cast<int>(session.number("SELECT @@innodb_lock_wait_timeout"));
  };
  CHECK(shop.transact("new", seconds).value() == 7);
  REQUIRE(shop.any().put_if("req:pay:expired", absent, "v", 1us));
  CHECK(shop.transact("expired", seconds).value() == 7);
}

TEST_CASE("versions follow the server's clock when it jumps", "[.mysql]") {
  const Shop shop{{.max_connections = 1}};
  const Version old = shop.any().put_if("old", absent, "v", forever).version;
  const std::string how = GENERATE("create", "replace", "claim");
  const std::int64_t seconds = detail::calendar_now().count() + 60;
  const auto jump = [&](Session& session) {
    return session.run(fmt::format("SET timestamp = {}", seconds)), 0;
  };
  REQUIRE(shop.transact("jumps", jump).recorded());
  const PutResult put = shop.visit(Session{}, [&](const auto& store, auto* /*native*/) {
    if (how == "claim") return store.transaction(0s).put_if("new", absent, "v", 1h);
    return how == "create" ? store.put_if("new", absent, "v", 1h) : store.put_if("old", old, "v", 1h);
  });
  CHECK(put.version == detail::sql::to_version(seconds * 1'000'000));
}

TEST_CASE("a replay goes on while the server takes no writes", "[.mysql]") {
  Shop shop{{.timeout = 2s}};
  const bool own = GENERATE(true, false);
  const SqlStore other{{.table = shop.table()}};
  REQUIRE((own ? static_cast<const SqlStore&>(shop) : other).transact("k", shop.debiting()).recorded());
  // A younger record would have to be flushed.
  shop.app.run(fmt::format("UPDATE {} SET written_at = written_at - 600000000", shop.table()));
  const std::string obstacle = GENERATE("read-only", "locked row", "locked table");
  CAPTURE(own, obstacle);
  if (obstacle == "read-only") admin("SET GLOBAL read_only = ON");
  if (obstacle == "locked table") shop.app.run(fmt::format("LOCK TABLES {} READ", shop.table()));
  if (obstacle == "locked row") {
    shop.app.begin();
    shop.app.run(fmt::format("SELECT 1 FROM {} FOR UPDATE", shop.table()));
  }
  Status status{};
  CHECK_NOTHROW(status = shop.transact("k", shop.debiting()).status());
  admin("SET GLOBAL read_only = OFF");
  CHECK(status == Status::replayed);
}

TEST_CASE("a server that prepares no more statements serves all the same", "[.mysql]") {
  Shop shop;
  admin("SET GLOBAL max_prepared_stmt_count = 2");
  CHECK_NOTHROW(shop.transact("k", shop.debiting()));
  admin("SET GLOBAL max_prepared_stmt_count = DEFAULT");
  CHECK(shop.transact("k", shop.debiting()).status() == Status::replayed);
  CHECK(shop.balance() == 90);
}

TEST_CASE("SqlTable keeps to the read timeout of the application's connection", "[.mysql]") {
  Shop shop;
  const detail::mysql::Handle own{mysql_init(nullptr)};
  const unsigned seconds = 1;
  mysql_optionsv(own.get(), MYSQL_OPT_READ_TIMEOUT, &seconds);
  REQUIRE(mysql_real_connect(own.get(), "127.0.0.1", "app", Server::password, "shop", mysql().port(), nullptr,
                             0) != nullptr);
  shop.app.begin();
  shop.debit(shop.app);
  const SqlTable accounts{shop.accounts, "id", "balance"};
  CHECK_THROWS_WITH(accounts.update_if(own.get(), 1, Version{100}, {}), ContainsSubstring("Lost connection"));
}

TEST_CASE("a read-only transaction can read a new record", "[.mysql]") {
  Shop shop;
  REQUIRE(shop.any().put_if("k", absent, "v", 1h));
  shop.app.run("START TRANSACTION READ ONLY");
  CHECK(shop.join(shop.app)->get("k"));
}

TEST_CASE("a table that is not InnoDB is refused", "[.mysql]") {
  const std::string table = new_table_name();
  Session{}.run(fmt::format(
      "CREATE TABLE {} (record_key VARBINARY(100)) ENGINE = MyISAM COMMENT = 'idem schema 1'", table));
  CHECK_THROWS_WITH(SqlStore{{.table = table}}.any().get("k"), ContainsSubstring("InnoDB"));
}

TEST_CASE("a server with TLS, which rolls back on a lock timeout", "[.mysql]") {
  const Certificate trusted;
  const Certificate other;
  MysqlServer secure{
      {"--ssl-cert=" + trusted.file, "--ssl-key=" + trusted.key, "--innodb-rollback-on-timeout"}};
  const std::string url = secure.url() + "?ssl-ca=" + trusted.file;
  const SqlStore store{{.timeout = 3s, .lock_wait = 0s}, url};

  const auto encrypted = [](Session& session) {
    return session.run("SHOW SESSION STATUS WHERE Variable_name = 'Ssl_cipher' AND Value <> ''").empty() ? 0
                                                                                                         : 1;
  };
  CHECK(store.transact("k", encrypted).value() == 1);
  CHECK_THROWS_WITH(SqlStore({}, secure.url() + "?ssl-ca=" + other.file).any().get("k"),
                    ContainsSubstring("certificate"));

  const auto connect = [&] {
    return detail::mysql::connect(detail::mysql::Url{url}, detail::sql::steady_now() + patience);
  };
  const std::array connections{connect(), connect()};
  Session holder{connections[0].get()};
  Session duplicate{connections[1].get()};
  holder.begin();
  duplicate.begin();
  REQUIRE(store.join(holder)->put_if({"held", absent, "v", 1h}));
  CHECK_THROWS_AS(store.join(duplicate)->put_if({"held", absent, "v", 1h}), TransactionAborted);

  // Larger than the socket's buffers.
  const SqlStore unhurried{patient(), url};
  CHECK(unhurried.any().put_if("large", absent, std::string(std::size_t{7} << 20, 'v'), 1h));

  secure.freeze();
  auto error = in_background([&] { return store_error_of([&] { std::ignore = store.any().get("k"); }); });
  CHECK(error.wait_for(30s) == std::future_status::ready);
  secure.thaw();
  CHECK_THAT(error.get(), ContainsSubstring("timed out"));
}

TEST_CASE("ssl-mode=REQUIRED never falls back to plain text", "[.mysql]") {
  const SqlStore store{{}, address() + "?ssl-mode=REQUIRED"};
  // MySQL makes itself a certificate; MariaDB before 11.4 does not.
  if (Session{}.try_run("SELECT @@have_ssl") && Session{}.run("SELECT @@have_ssl") != "YES") {
    CHECK_THROWS_WITH(store.any().get("k"), ContainsSubstring("TLS") || ContainsSubstring("SSL"));
  } else {
    CHECK(store
              .transact("k",
                        [](Session& session) {
                          return mysql_get_ssl_cipher(std::get<MYSQL*>(session.native())) != nullptr ? 1 : 0;
                        })
              .value() == 1);
  }
}

}  // namespace idem::test
