// No answer may rest on a write that a failover could lose.

#include <optional>
#include <string>

#include "checks.hpp"
#include "support/proxy.hpp"

namespace idem::test {
namespace {

/// A primary whose replica can be held back.
struct Replicated {
  Replicated() {
    replica.call({"REPLICAOF", "127.0.0.1", std::to_string(link.port())});
    primary.await_replica(replica);
  }

  /// The replica takes over without what was held back.
  void promote() {
    replica.call({"REPLICAOF", "NO", "ONE"});
    link.cut();
    link.thaw();
    await("the primary misses its replica", [&] { return primary.reports("connected_slaves:0"); });
  }

  RedisServer primary{{app_user + " +wait +pttl +pexpire +persist"}};
  RedisServer replica;
  Proxy link{primary.port()};
};

}  // namespace

TEST_CASE("a write counts only once a replica holds it") {
  Replicated servers;
  const RedisStore store{servers.primary.url(), hasty};
  REQUIRE(create(RedisStore{servers.primary.url(), patient}, "early"));
  CHECK(servers.replica.call({"EXISTS", "idem:early"}) == Words{"1"});

  servers.link.freeze();
  const StoreError unacknowledged = refusal_of([&] { return create(store, "late"); });
  CHECK(unacknowledged.may_have_applied());
  REQUIRE(servers.primary.call({"EXISTS", "idem:late"}) == Words{"1"});

  check_refused(store, "acknowledged by 0 of 1 replicas");
  CHECK(servers.primary.call({"EXISTS", "idem:refused"}) == Words{"0"});

  // On a new connection WAIT alone would succeed, and the resend would take its own write for settled.
  const RedisStore other{servers.primary.url(), hasty};
  CHECK_FALSE(refusal_of([&] { return create(other, "late"); }).may_have_applied());
  CHECK_FALSE(serves(RedisStore{servers.primary.url(), hasty}, "late"));

  servers.link.thaw();
  CHECK(create(RedisStore{servers.primary.url(), patient}, "late").current.value().value == "v");
  CHECK(servers.replica.call({"EXISTS", "idem:late"}) == Words{"1"});
}

TEST_CASE("confirming a read changes neither value nor expiry, and works on a full server") {
  Replicated servers;
  const RedisStore store{"redis://app:secret@" + servers.primary.address(), patient};
  const Version lasting = store.put_if("lasting", absent, "v", forever).version;
  const Version expiring = store.put_if("expiring", absent, "v", 24h * 365 * 100).version;
  const long long expiry = std::stoll(servers.primary.call({"PEXPIRETIME", "idem:expiring"}).at(0));
  servers.primary.set("maxmemory", "1");
  CHECK(store.get("lasting").value().version == lasting);
  CHECK(store.get("expiring").value().version == expiring);
  CHECK(servers.primary.call({"PTTL", "idem:lasting"}) == Words{"-1"});
  CHECK(servers.replica.call({"PTTL", "idem:lasting"}) == Words{"-1"});
  const long long drift = std::stoll(servers.primary.call({"PEXPIRETIME", "idem:expiring"}).at(0)) - expiry;
  CHECK((drift >= 0 && drift < 1000));
}

TEST_CASE("confirmed reads do not keep an entry alive") {
  const Replicated servers;
  const RedisStore store{servers.primary.url(), patient};
  REQUIRE(store.put_if("k", absent, "v", 20ms));
  int reads = 0;
  while (store.get("k") && reads < 10'000) ++reads;
  CHECK(reads < 10'000);
}

TEST_CASE("a primary that has lost its replica takes no writes, and the promoted replica does") {
  Replicated servers;
  const RedisStore veteran{servers.primary.url(), hasty};
  REQUIRE(eventually([&] { return serves(veteran); }));
  servers.promote();
  CHECK(create(RedisStore{servers.replica.url(), patient}, "k"));

  SECTION(
      "neither from a store that knew the replica nor from a new one, until the user or the operator says "
      "so") {
    CHECK_THROWS_AS(create(veteran, "unaware"), StoreError);
    check_refused(RedisStore{servers.primary.url(), hasty}, "0 replicas online and needs 1");
    CHECK(create(RedisStore{servers.primary.url(), {.timeout = patience, .replica_acks = 0}}, "k"));
    servers.primary.call({"CONFIG", "RESETSTAT"});
    check_refused(veteran, "0 replicas online");
    CHECK(servers.primary.call({"EXISTS", "idem:refused"}) == Words{"0"});

    servers.primary.set("repl-backlog-ttl", "1");
    CHECK(eventually([&] { return serves(veteran); }));
  }
  SECTION("nor straight after a restart, with or without a snapshot") {
    await("the replica's snapshot is over",
          [&] { return servers.primary.reports("rdb_bgsave_in_progress:0"); });
    if (GENERATE(false, true)) servers.primary.call({"SAVE"});
    servers.primary.start();
    check_refused(veteran, "0 replicas online");
  }
}

TEST_CASE("a replica that joins later is waited for") {
  const RedisServer primary;
  RedisServer replica;
  const RedisStore store{primary.url(), hasty};
  REQUIRE(eventually([&] { return serves(store); }));
  primary.add_replica(replica);
  replica.process().freeze();
  std::this_thread::sleep_for(150ms);
  CHECK(refusal_of([&] { return create(store, "k"); }).may_have_applied());
}

TEST_CASE("a first replica that is still loading holds nobody up") {
  const RedisServer primary{{"repl-diskless-sync-delay 600"}};
  const RedisServer replica{{fmt::format("replicaof 127.0.0.1 {}", primary.port())}};
  await("the replica has connected", [&] { return primary.reports("connected_slaves:1"); });
  CHECK(create(RedisStore{primary.url(), patient}, "k"));
}

TEST_CASE("replica_acks sets the number of replicas") {
  const Replicated servers;
  check_refused(RedisStore{servers.primary.url(), {.timeout = 1s, .replica_acks = 2}},
                "1 replicas online and needs 2");
}

}  // namespace idem::test
