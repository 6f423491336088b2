#include <string>
#include <vector>

#include "checks.hpp"

namespace idem::test {

using redis::detail::Endpoint;
using redis::detail::parse_url;

TEST_CASE("a Redis URL gives its hosts, login and database") {
  const auto plain = parse_url("redis://cache");
  CHECK(plain.endpoints == std::vector<Endpoint>{{"cache", 6379}});
  CHECK_FALSE(plain.tls);

  const auto full = parse_url(" REDISS://app:p%40ss%2Fw@[::1]:7000, b:7001/3\n");
  CHECK(full.endpoints == std::vector<Endpoint>{{"::1", 7000}, {"b", 7001}});
  CHECK(full.tls);
  CHECK(full.login.user == "app");
  CHECK(full.login.password == "p@ss/w");
  CHECK(full.login.database == 3);

  const auto sentinel = parse_url("rediss+sentinel://:pw@a,b:1/main/2");
  CHECK(sentinel.endpoints == std::vector<Endpoint>{{"a", 26379}, {"b", 1}});
  CHECK(sentinel.service == "main");
  CHECK(sentinel.tls);
  CHECK(sentinel.login.database == 2);

  const auto socket = parse_url("unix://app:pw@/run/redis@1.sock?db=4");
  CHECK(socket.endpoints == std::vector<Endpoint>{{"/run/redis@1.sock", 0}});
  CHECK(socket.login.password == "pw");
  CHECK(socket.login.database == 4);
}

TEST_CASE("a password stays whole however it is written") {
  CHECK(parse_url("redis://secret@host").login.password == "secret");
  CHECK(parse_url("redis://:a@b/c?d#e:f,g@host/1").login.password == "a@b/c?d#e:f,g");
}

TEST_CASE("a malformed Redis URL is refused without being quoted") {
  const std::string url = GENERATE(
      "", "secret", "http://:secret@host", "redis://", "redis://:secret@", "redis://app:secret",
      "redis://:secret@host:0", "redis://:secret@host:65536", "redis://:secret@::1", "redis://:secret@[::1",
      "redis://:secret@host/one", "redis://:secret@host/-1", "redis://host?password=secret",
      "redis://:secret%@host", "redis://:secret%4@host", "redis://:secret@a,,b",
      "redis+sentinel://:secret@host", "unix://secret", "redis://host:6379?password=a@secret",
      "redis://:a@host/0?password=a@secret", "unix:///socket?password=secret");
  CAPTURE(url);
  CHECK_THROWS_AS(RedisStore{url}, InvalidArgument);
  CHECK_THROWS_WITH(RedisStore{url}, !ContainsSubstring("secret"));
}

TEST_CASE("a Redis store that was moved from is still the store") {
  RedisStore store{
      [](const auto&...) -> RedisExchange::result_type { throw StoreError{"reached", Applied::no}; }};
  const RedisStore other = std::move(store);                        // NOLINT(performance-move-const-arg)
  CHECK_THROWS_WITH(store.get("k"), ContainsSubstring("reached"));  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("unusable Redis options are refused by name") {
  const std::string url = "redis://127.0.0.1:1";
  CHECK_THROWS_WITH(RedisStore(url, {.prefix = "{app}"}), ContainsSubstring("prefix"));
  CHECK_THROWS_WITH(RedisStore(url, {.timeout = 0s}), ContainsSubstring("timeout"));
  CHECK_THROWS_WITH(RedisStore(url, {.timeout = forever}), ContainsSubstring("timeout"));
  CHECK_THROWS_WITH(RedisStore(url, {.tls = {.ca_file = "ca.pem"}}), ContainsSubstring("rediss"));
  CHECK_THROWS_WITH(RedisStore("rediss://127.0.0.1:1", {.tls = {.ca_file = "missing.pem"}}),
                    ContainsSubstring("missing.pem"));
}

}  // namespace idem::test
