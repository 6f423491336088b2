// Deadlines, lost replies, reconnection, threads and fork.

#include <atomic>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#include "checks.hpp"
#include "support/proxy.hpp"

namespace idem::test {
namespace {

std::string url_of(const Proxy& proxy) { return fmt::format("redis://127.0.0.1:{}", proxy.port()); }

template <std::invocable<int> Work>
void on_threads(int count, const Work& work) {
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

}  // namespace

TEST_CASE("a dead server fails a write for certain, and service resumes when it is back") {
  RedisServer server;
  const RedisStore store{server.url(), hasty};
  REQUIRE(eventually([&] { return serves(store); }));
  server.process().kill();
  check_refused(store, "Connection refused");
  server.start();
  CHECK(eventually([&] { return serves(store); }));
}

TEST_CASE("reconnection backs off, however many threads call") {
  const RedisServer server;
  Proxy proxy{server.port()};
  proxy.refuse(true);
  const RedisStore store{url_of(proxy), hasty};
  const auto start = std::chrono::steady_clock::now();
  on_threads(16, [&](int /*thread*/) { (void)serves(store); });
  CHECK(proxy.connections() <=
        10 + static_cast<std::size_t>((std::chrono::steady_clock::now() - start) / 100ms));
}

TEST_CASE("a write whose reply is lost is in doubt and is not resent, while a read is") {
  const RedisServer server;
  Proxy proxy{server.port()};
  const RedisStore store{url_of(proxy), patient};
  proxy.drop_next_reply("idem:k");
  CHECK(refusal_of([&] { return create(store, "k"); }).may_have_applied());
  CHECK(server.reports("cmdstat_set:calls=1,", {"INFO", "commandstats"}));
  proxy.drop_next_reply("idem:k");
  CHECK(store.get("k").value().value == "v");
  CHECK(proxy.faults() == 2);
}

TEST_CASE("a flushed script cache and a connection closed while idle cost no call") {
  const RedisServer server;
  const RedisStore store{server.url(), patient};
  CHECK(create(store, "first"));
  server.call({"SCRIPT", "FLUSH"});
  CHECK(create(store, "second"));
  CHECK(server.call({"CLIENT", "KILL", "TYPE", "normal"}) == Words{"1"});
  CHECK(create(store, "third"));
}

TEST_CASE("no thread outlasts its deadline on a frozen server") {
  const bool tls = GENERATE(false, true);
  TlsRedisServer servers;
  const RedisStore store =
      tls ? RedisStore{servers.url(), {.timeout = 1s, .tls = {.ca_file = servers.certificate()}}}
          : RedisStore{servers.server().url(), hasty};
  REQUIRE(eventually([&] { return serves(store); }));
  servers.server().process().freeze();
  const std::string large(std::size_t{16} << 20, 'x');  // more than the socket buffers take
  std::atomic<int> failed_in_time = 0;
  // Were the deadlines to add up, the last thread would wait for half a minute.
  on_threads(32, [&](int thread) {
    const auto start = std::chrono::steady_clock::now();
    (void)refusal_of(
        [&] { return store.put_if(std::to_string(thread), absent, thread == 0 ? large : "v", 1h); });
    if (std::chrono::steady_clock::now() - start < 10s) ++failed_in_time;
  });
  CHECK(failed_in_time == 32);
  servers.server().process().thaw();
  CHECK(eventually([&] { return serves(store); }));
}

TEST_CASE("a server that hangs up in the middle of a write raises no SIGPIPE") {
  TlsRedisServer servers;
  servers.server().set("proto-max-bulk-len", "1mb");
  const auto earlier = std::signal(SIGPIPE, SIG_DFL);
  const std::string large(std::size_t{32} << 20, 'x');
  for (const RedisStore& store :
       {RedisStore{servers.server().url(), patient},
        RedisStore{servers.url(), {.timeout = patience, .tls = {.ca_file = servers.certificate()}}}}) {
    CHECK_THROWS_AS(store.put_if("k", absent, large, 1h), StoreError);
    CHECK_FALSE(store.get("k"));
  }
  (void)std::signal(SIGPIPE, earlier);
}

TEST_CASE("callers that find the connection busy share one round trip, and one of them wins a key") {
  const RedisServer server;
  Proxy proxy{server.port()};
  const RedisStore store{url_of(proxy), patient};
  REQUIRE(serves(store));
  constexpr int callers = 32;
  std::atomic<int> started = 0;
  std::atomic<int> winners = 0;
  const std::size_t before = proxy.round_trips();
  proxy.freeze();
  {
    const std::jthread thaw{[&] {
      (void)eventually([&] { return started == callers; });
      std::this_thread::sleep_for(200ms);
      proxy.thaw();
    }};
    on_threads(callers, [&](int thread) {
      ++started;
      if (create(store, std::to_string(thread % 4))) ++winners;
    });
  }
  CHECK(winners == 4);
  CHECK(proxy.round_trips() - before < callers / 2);
  CHECK(proxy.connections() == 1);
}

TEST_CASE("a batch of any size applies, in slices") {
  const RedisServer server;
  const RedisStore store{server.url(), patient};
  std::vector<std::string> keys(10'000);
  std::vector<Write> writes;
  writes.reserve(keys.size());
  for (std::string& key : keys) writes.push_back({key = std::to_string(writes.size()), absent, "v", 1h});
  const auto results = store.put_many(writes);
  CHECK(std::all_of(results.begin(), results.end(),
                    [](const BatchResult& answer) { return bool{answer.result}; }));
  CHECK(server.call({"DBSIZE"}) == Words{"10000"});
}

TEST_CASE(
    "after fork the child uses a connection of its own, though the parent's is in the middle of a call") {
  const RedisServer server;
  Proxy proxy{server.port()};
  std::optional<RedisStore> store{std::in_place, url_of(proxy), patient};
  REQUIRE(serves(*store));
  server.call({"CLIENT", "PAUSE", "500", "WRITE"});
  bool parent_wrote = false;
  std::jthread caller{[&] { parent_wrote = bool{create(*store, "parent")}; }};
  std::this_thread::sleep_for(100ms);
  const pid_t child = fork();
  if (child == 0) {
    const bool wrote = bool{create(*store, "child")};
    store.reset();
    _exit(wrote ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  caller.join();
  CHECK(status == 0);
  CHECK(parent_wrote);
  CHECK(store->get("child"));
  CHECK(proxy.connections() == 2);
}

}  // namespace idem::test
