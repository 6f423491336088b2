#include <string>

#include "checks.hpp"

namespace idem::test {

TEST_CASE("through Sentinel") {
  RedisSentinels group{1, 1, 1s};
  const RedisServer& sentinel = group.sentinels.front();
  const RedisStore store{group.url(), patient};
  REQUIRE(create(store, "before"));

  SECTION("mistakes are named, and a dead or frozen Sentinel is passed over") {
    check_refused(RedisStore{"redis+sentinel://" + sentinel.address() + "/other", patient},
                  "no service called other");
    check_refused(RedisStore{sentinel.url(), patient}, "is a Sentinel");
    RedisServer frozen;
    frozen.process().freeze();
    const std::string hosts =
        fmt::format("127.0.0.1:{},{},{}", free_port(), frozen.address(), sentinel.address());
    CHECK(RedisStore("redis+sentinel://" + hosts + "/main", patient).get("before"));

    sentinel.call({"ACL", "SETUSER", "app", "on", ">secret", "+sentinel|get-master-addr-by-name",
                   "+subscribe", "&+promoted-slave", "&+switch-master"});
    sentinel.call({"ACL", "SETUSER", "default", "off"});
    check_refused(RedisStore{group.url(), patient}, "NOAUTH");
    CHECK(
        RedisStore(group.url(), {.timeout = patience, .sentinel_user = "app", .sentinel_password = "secret"})
            .get("before"));
  }

  SECTION("the replica takes over from a killed primary, with the records") {
    group.primary().process().kill();
    CHECK(store.get("before"));
    CHECK(create(store, "after"));
  }

  SECTION("a deposed primary that still accepts writes is left, even without acknowledgements") {
    const RedisStore reckless{group.url(), {.timeout = patience, .replica_acks = 0}};
    REQUIRE(serves(reckless));
    const RedisServer& deposed = group.primary();
    await("Sentinel finds the replica fit", [&] {
      return sentinel.call({"SENTINEL", "REPLICAS", "main"}).at(9) == "slave" &&
             group.servers[1].reports("link_status:up");
    });
    sentinel.call({"SENTINEL", "FAILOVER", "main"});
    await("the failover has happened", [&] { return &group.primary() != &deposed; });
    CHECK(create(reckless, "after"));
    CHECK(group.primary().call({"EXISTS", "idem:after"}) == Words{"1"});
  }
}

}  // namespace idem::test
