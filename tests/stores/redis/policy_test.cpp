// The policies on Redis, where the wire and the server show more than the shared suite can see.

#include <string>

#include <idem/idem.hpp>

#include "checks.hpp"
#include "support/proxy.hpp"

namespace idem::test {

TEST_CASE("a first call takes 2 round trips; a replay, a dedup insert and issuing a token take 1") {
  const RedisServer server;
  const RedisServer replica;
  if (GENERATE(false, true)) server.add_replica(replica);
  const Proxy proxy{server.port()};
  const AnyStore store = RedisStore{fmt::format("redis://127.0.0.1:{}", proxy.port()), patient};
  const RequestIdRegistry<> payments{store, "payments", {.lease = 1h}};
  const DedupKey<> likes{store, "likes"};
  const TokenGuard<> checkout{store, "checkout"};
  REQUIRE_FALSE(store.get("connect"));

  std::size_t counted = proxy.round_trips();
  const auto new_round_trips = [&] {
    return proxy.round_trips() - std::exchange(counted, proxy.round_trips());
  };
  CHECK(payments.run({"request"}, [] { return 7; }).status() == Status::executed);
  CHECK(new_round_trips() == 2);
  std::this_thread::sleep_for(150ms);  // a check of the server's settings is due, and rides along
  CHECK(payments.run({"request"}, [] { return 8; }).value() == 7);
  CHECK(new_round_trips() == 1);
  CHECK(likes.insert({"post"}));
  CHECK(new_round_trips() == 1);
  CHECK_FALSE(checkout.issue({"user"}).str().empty());
  CHECK(new_round_trips() == 1);
  CHECK(likes.insert_many({{"a"}, {"b"}, {"post"}}) == std::vector{true, true, false});
  CHECK(new_round_trips() == 1);
}

TEST_CASE("a user's braces do not reach the key, so they cannot choose a slot") {
  const RedisServer server;
  const DedupKey<> likes{AnyStore{RedisStore{server.url(), patient}}, "likes"};
  CHECK(likes.insert({"{tag}1"}));
  CHECK_THAT(server.call({"KEYS", "*"}).at(0), ContainsSubstring("tag") && !ContainsSubstring("{"));
}

TEST_CASE("a claim that no replica holds runs no handler, though the resend finds it") {
  const RedisServer primary;
  RedisServer replica;
  primary.add_replica(replica);
  Proxy proxy{primary.port()};
  const AnyStore store = RedisStore{fmt::format("redis://127.0.0.1:{}", proxy.port()), hasty};
  const RequestIdRegistry<> payments{store, "payments"};
  replica.process().freeze();
  proxy.drop_next_reply("payments");
  int runs = 0;
  CHECK_THROWS_AS(payments.run({"request"}, [&] { ++runs; }), Error);
  CHECK(proxy.faults() == 1);
  CHECK(primary.call({"DBSIZE"}) == Words{"1"});
  CHECK(runs == 0);
}

TEST_CASE("the adapter example shares its records with a store opened by URL") {
  const RedisServer server;
  CHECK(run_checked({IDEM_REDIS_ADAPTER, "127.0.0.1", std::to_string(server.port())}) ==
        "executed: receipt-1\nreplayed: receipt-1\n");
  const RequestIdRegistry<> payments{AnyStore{RedisStore{server.url(), patient}}, "payments"};
  CHECK(payments.run({"user-7", "request-1"}, [] { return std::string{"again"}; }).value() == "receipt-1");
}

}  // namespace idem::test
