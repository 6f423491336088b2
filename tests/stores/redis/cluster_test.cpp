#include <set>
#include <string>
#include <vector>

#include "checks.hpp"

namespace idem::test {
namespace {

std::set<std::string> keys_in(const RedisStore& store) {
  std::set<std::string> keys;
  store.scan("", [&](std::string_view key, const Entry& /*entry*/) { return keys.emplace(key), true; });
  return keys;
}

void check_batch_spans_nodes(RedisCluster& cluster, const RedisStore& store) {
  std::set<std::string> keys;
  std::vector<Write> writes;
  writes.reserve(300);
  for (int i = 0; i < 300; ++i)
    writes.push_back({*keys.insert(fmt::format("k~{}", i * i)).first, absent, "v", 1h});
  for (const BatchResult& answer : store.put_many(writes)) REQUIRE(answer.result);
  for (const RedisServer& node : cluster.nodes) CHECK(node.call({"DBSIZE"}) != Words{"0"});
  CHECK(keys_in(store) == keys);

  // By now the slots are known, so nothing is redirected.
  for (const RedisServer& node : cluster.nodes) node.call({"CONFIG", "RESETSTAT"});
  for (const BatchResult& answer : store.put_many(writes)) REQUIRE(answer.result.current);
  for (const RedisServer& node : cluster.nodes) CHECK_FALSE(node.reports("MOVED", {"INFO", "errorstats"}));
}

void check_migration(RedisCluster& cluster, const RedisStore& store) {
  const Version version = create(store, "moving").version;
  const unsigned slot = cluster.slot_of("idem:moving");
  cluster.begin_move(slot);
  CHECK(store.get("moving").value().version == version);
  CHECK_THROWS_WITH(keys_in(store), ContainsSubstring("scan again"));

  cluster.move_keys(slot);
  for (const RedisServer& node : cluster.nodes) node.call({"SCRIPT", "FLUSH"});  // NOSCRIPT uses up an ASKING
  CHECK(create(store, "moving").current.value().version == version);
  const Version next = store.put_if("moving", version, "next", 1h).version;
  CHECK(cluster.owner_of(slot).reports("errorstat_ASK", {"INFO", "errorstats"}));

  cluster.end_move(slot);
  CHECK(store.get("moving").value().version == next);
  CHECK(keys_in(store).contains("moving"));
}

/// Answers the first script with an error, as a real server does only in a narrow window.
RedisExchange failing_once(const RedisServer& server, const std::string& error) {
  const auto link = std::make_shared<redis::detail::Connection>(
      redis::detail::Endpoint{"127.0.0.1", server.port()}, redis::detail::Security{}, redis::detail::Login{},
      redis::detail::Deadline{patience});
  return
      [link, failure = "return redis.error_reply('" + error + "')", failed = false](auto commands) mutable {
        std::vector<RedisCommand> sent{commands.begin(), commands.end()};
        if (sent.front().front() == "EVAL" && !std::exchange(failed, true))
          sent.front() = {"EVAL", failure, "0"};
        return link->exchange(sent, redis::detail::Deadline{patience});
      };
}

}  // namespace

TEST_CASE("a cluster is routed by slot, through a migration") {
  RedisCluster cluster{patience, {app_user + " +asking +cluster|slots +cluster|nodes"}};
  const RedisStore store{"redis://app:secret@" + cluster.nodes.front().address(), patient};
  check_batch_spans_nodes(cluster, store);
  check_migration(cluster, store);
  const std::string dead_seed_first =
      fmt::format("redis://127.0.0.1:{},{}", free_port(), cluster.nodes[2].address());
  CHECK(RedisStore(dead_seed_first, patient).get("moving"));
}

TEST_CASE("a cluster's replica serves as a seed, and takes over from a killed primary") {
  RedisCluster cluster{1s};
  RedisServer& primary = cluster.owner_of(cluster.slot_of("idem:k"));
  const RedisServer& replica = cluster.add_replica_of(primary);
  const RedisStore store{replica.url(), patient};
  const Version version = create(store, "k").version;
  primary.process().kill();
  CHECK(store.get("k").value().version == version);
  CHECK(store.put_if("k", version, "next", 1h));
}

TEST_CASE(
    "an error that comes before the script runs is tried again, and any other leaves a write in doubt") {
  const RedisServer server;
  for (const std::string code : {"TRYAGAIN", "CLUSTERDOWN", "LOADING", "BUSY", "MASTERDOWN", "CROSSSLOT"}) {
    CHECK(create(RedisStore{failing_once(server, code + " not now"), patient}, code));
  }
  const RedisStore store{failing_once(server, "ERR half way"), patient};
  CHECK(refusal_of([&] { return create(store, "k"); }).may_have_applied());
}

}  // namespace idem::test
