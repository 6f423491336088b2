// One server: the stored format, and what a misconfigured or unwell server looks like to a caller.

#include <set>
#include <string>
#include <vector>

#include "checks.hpp"

namespace idem::test {

TEST_CASE("a value is stored under the prefix, behind its version and time") {
  const RedisServer server;
  const RedisStore store{server.url() + "/2", {.prefix = "shop:", .timeout = patience}};
  const Version version = store.put_if("k", absent, std::string{"a\0b", 3}, forever).version;
  const Words stored = server.call(
      {"EVAL", "redis.call('SELECT', 2) return {redis.call('GET', 'shop:k'), redis.call('PTTL', 'shop:k')}",
       "0"});
  CHECK(stored == Words{"idem1" + version.str() + version.str() + std::string{"a\0b", 3}, "-1"});
}

TEST_CASE("a version 1 value from a clock that ran ahead is read, and outranked") {
  const RedisServer server;
  server.call({"SET", "idem:k", "idem190000000000000011000000000000000bytes"});
  const RedisStore store{server.url(), patient};
  const Entry entry = store.get("k").value();
  CHECK(entry.value == "bytes");
  CHECK(entry.version == Version{9'000'000'000'000'001});
  CHECK(entry.age > 24h * 365 * 20);
  CHECK(store.put_if("k", entry.version, "next", 1h).version == Version{9'000'000'000'000'002});
  CHECK(store.get("k").value().age < 1h);
}

TEST_CASE("each write of a batch keeps its own condition, value and ttl") {
  const RedisServer server;
  server.call({"SET", "idem:ahead", "idem190000000000000011000000000000000old"});
  const RedisStore store{server.url(), patient};
  const auto made = store.put_many(std::vector<Write>{{"a", absent, "", 1h}, {"b", absent, "", 1h}});
  const Version shared = made.at(0).result.version;
  REQUIRE(made.at(1).result.version == shared);

  const std::vector<Write> writes{
      {"missing", shared, "1", 1h}, {"a", shared, "2", 1h},
      {"b", shared, "3", forever},  {"ahead", Version{9'000'000'000'000'001}, "4", forever},
      {"c", absent, "5", forever},  {"d", absent, "6", 2h}};
  const auto answers = store.put_many(writes);
  CHECK_FALSE((answers[0].result || answers[0].error || store.get("missing")));
  for (std::size_t i = 1; i < writes.size(); ++i) {
    const Entry entry = store.get(writes[i].key).value();
    CHECK(entry.value == writes[i].value);
    CHECK(entry.version == answers[i].result.version);
    const std::chrono::seconds left{
        std::stol(server.call({"TTL", fmt::format("idem:{}", writes[i].key)}).at(0))};
    CHECK(std::chrono::abs(left - (writes[i].ttl == forever ? -1s : writes[i].ttl)) < 10min);
  }
  CHECK(answers[3].result.version == Version{9'000'000'000'000'002});
  CHECK(answers[4].result.version < answers[3].result.version);
}

TEST_CASE("a foreign value is named and left alone") {
  const RedisServer server;
  const Words planting =
      GENERATE(Words{"SET", "idem:k", "text"}, Words{"SET", "idem:k", ""}, Words{"SET", "idem:k", "absent"},
               Words{"SET", "idem:k", "idem1" + std::string(40, 'x')}, Words{"HSET", "idem:k", "a", "b"});
  server.call(planting);
  const Words before = server.call({"DUMP", "idem:k"});
  const RedisStore store{server.url(), patient};
  check_refused(store, "foreign value under idem:k", "k");
  CHECK_THROWS_WITH(store.get("k"), ContainsSubstring("foreign value"));
  const auto results =
      store.put_many(std::vector<Write>{{"k", Version{1}, "v", 1h}, {"other", absent, "v", 1h}});
  CHECK(results[0].error);
  CHECK(results[1].result);
  CHECK(server.call({"DUMP", "idem:k"}) == before);
}

TEST_CASE("a user needs only the documented permissions, and a wrong password is named but not shown") {
  const RedisServer server{
      {"requirepass first-secret", app_user, "user weak on >third-secret ~idem:* +info"}};
  CHECK(create(RedisStore{"redis://:first-secret@" + server.address(), patient}, "a"));
  CHECK(create(RedisStore{"redis://app:secret@" + server.address(), patient}, "b"));
  check_refused(RedisStore{server.url(), patient}, "NOAUTH");
  check_refused(RedisStore{"redis://weak:third-secret@" + server.address(), patient}, "NOPERM");
  const RedisStore wrong{"redis://app:wrong-secret@" + server.address(), patient};
  check_refused(wrong, "WRONGPASS");
  CHECK_THROWS_WITH(wrong.get("a"), !ContainsSubstring("secret"));
}

TEST_CASE("a server without AUTH does not get to echo the password") {
  const RedisServer server{{"rename-command AUTH \"\""}};
  CHECK_THROWS_WITH(RedisStore("redis://:secret@" + server.address(), patient).get("k"),
                    ContainsSubstring("AUTH") && !ContainsSubstring("secret"));
}

TEST_CASE("a server that can evict is refused, also when it becomes one later") {
  const RedisServer server{{"maxmemory-policy volatile-lru"}};
  const RedisStore store{server.url(), patient};
  CHECK(create(store, "without-a-limit"));
  server.set("maxmemory", "1gb");
  check_refused(RedisStore{server.url(), patient}, "Set maxmemory-policy to noeviction");
  CHECK(eventually([&] { return !serves(store); }));
  CHECK(create(RedisStore{server.url(), {.timeout = patience, .allow_eviction = true}}, "at-own-risk"));
  server.set("maxmemory-policy", "noeviction");
  CHECK(eventually([&] { return serves(store); }));
}

TEST_CASE("a full server refuses writes and still shows what it holds") {
  const RedisServer server;
  const RedisStore store{server.url(), patient};
  const Version version = create(store, "old").version;
  server.set("maxmemory", "1");
  CHECK_THROWS_AS(create(store, "new"), StoreFull);
  CHECK(create(store, "old").current.value().version == version);
  const auto results = store.put_many(std::vector<Write>{{"new", absent, "v", 1h}, {"old", absent, "v", 1h}});
  CHECK_THROWS_AS(std::rethrow_exception(results[0].error), StoreFull);
  CHECK(results[1].result.current.value().version == version);
}

TEST_CASE("a replica is refused, also a primary that becomes one") {
  const RedisServer primary;
  const RedisServer demoted;
  const RedisStore store{demoted.url(), hasty};
  REQUIRE(eventually([&] { return serves(store); }));
  primary.add_replica(demoted);
  check_refused(store, "read-only replica");
  CHECK_FALSE(serves(store));
}

TEST_CASE("several hosts that are no cluster are refused, since each would have records of its own") {
  const RedisServer first;
  const RedisServer second;
  check_refused(RedisStore{first.url() + "," + second.address(), patient}, "cluster support disabled");
}

TEST_CASE("a Unix socket and a host name reach the server") {
  const TempFolder folder;
  const RedisServer server{{"unixsocket " + folder / "redis.sock"}};
  CHECK(create(RedisStore{"unix://" + folder / "redis.sock", patient}, "k"));
  CHECK(RedisStore(fmt::format("redis://localhost:{}", server.port()), patient).get("k"));
}

TEST_CASE("a scan takes its prefix literally and keeps to the store's own keys") {
  const RedisServer server;
  const RedisStore store{server.url(), {.prefix = "a*", .timeout = patience}};
  server.call({"SET", "ab[x]?1", "another application's"});
  for (const char* key : {"[x]?1", "[x]?\\", "x11", "[x]!"}) REQUIRE(create(store, key));
  std::set<std::string> seen;
  store.scan("[x]?", [&](std::string_view key, const Entry& /*entry*/) { return seen.emplace(key), true; });
  CHECK(seen == std::set<std::string>{"[x]?1", "[x]?\\"});
}

TEST_CASE("TLS verifies the certificate and the name") {
  const TlsRedisServer tls;
  const RedisOptions trusting{.timeout = patience, .tls = {.ca_file = tls.certificate()}};
  CHECK(create(RedisStore{tls.url(), trusting}, "by-address"));
  CHECK(create(RedisStore{tls.url("localhost"), trusting}, "by-name"));
  check_refused(RedisStore{tls.url(), patient}, "self-signed");
  for (const char* name : {"other.test", "127.0.0.2"}) {
    RedisOptions misnamed = trusting;
    misnamed.tls.server_name = name;
    check_refused(RedisStore{tls.url(), misnamed}, "mismatch");
  }
}

TEST_CASE("TLS presents a client certificate") {
  const TlsRedisServer tls{true};
  RedisOptions options{.timeout = 1s, .tls = {.ca_file = tls.certificate()}};
  CHECK_FALSE(serves(RedisStore{tls.url(), options}));
  options = {.timeout = patience, .tls = {tls.certificate(), tls.certificate(), tls.key()}};
  CHECK(create(RedisStore{tls.url(), options}, "k"));
}

}  // namespace idem::test
