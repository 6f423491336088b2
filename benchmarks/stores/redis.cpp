// RedisStore against two npm packages, on one server.

#include "servers/redis.hpp"

#include <chrono>
#include <cstddef>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/stores/redis.hpp>

#include "parts.hpp"

namespace bench {
namespace {

/// The Node.js process that runs the peers. It takes its orders through the Redis server.
class NpmPeers {
 public:
  NpmPeers(const idem::test::RedisServer& server, const std::string& folder)
      : server_(server),
        node_({idem::test::find_program("node", "nodejs"), folder + "/peers.mjs", server.url()}) {}

  /// Nanoseconds for a first call and for a replay.
  std::pair<double, double> time(std::string_view peer, const Load& load) {
    server_.call({"RPUSH", "orders", fmt::format("{} {} {}", peer, load.callers, load.calls)});
    idem::test::Words answer;
    for (int seconds = 0; answer.empty() && seconds < 120 && node_.running(); ++seconds)
      answer = server_.call({"BLPOP", "answers", "1"});
    expect(!answer.empty(), node_.output());
    std::pair<double, double> times;
    std::istringstream{answer.back()} >> times.first >> times.second;
    return times;
  }

 private:
  const idem::test::RedisServer& server_;
  idem::test::Process node_;
};

void time_batches(const Lap& lap, const idem::RequestIdRegistry<idem::RedisStore>& payments) {
  const auto begin = [&](std::size_t first) {
    std::vector<idem::Request> requests;
    requests.reserve(lap.load().batch);
    for (std::size_t i = 0; i < lap.load().batch; ++i)
      requests.push_back({lap.key(first + i), idem::fingerprint(request_body)});
    return payments.begin_many<std::string>(requests);
  };
  lap.time("first call", [&](std::size_t first) {
    std::vector<idem::Completion<std::string>> completions;
    completions.reserve(lap.load().batch);
    for (auto& begun : begin(first)) completions.push_back({std::move(begun.claim.value()), usual_result});
    for (const auto& outcome : payments.complete_many(std::move(completions)))
      expect(outcome.recorded(), "complete_many");
  });
  lap.time("replay", [&](std::size_t first) {
    for (const auto& begun : begin(first))
      expect(begun.outcome.value().value() == usual_result, "begin_many");
  });
}

}  // namespace

void race_redis(Effort effort, const std::string& folder) {
  const idem::test::RedisServer server;
  const std::string info = server.call({"INFO", "server"}).at(0);
  const std::size_t version = info.find(':', info.find("redis_version")) + 1;
  about("Redis " + info.substr(version, info.find('\r', version) - version));

  const idem::RedisStore store{server.url()};
  const idem::RequestIdRegistry payments{store, "payments"};
  NpmPeers npm{server, folder};
  const std::vector<std::string_view> peers{"Powertools", "node-idempotency"};
  const Load crowd{.calls = 100, .callers = 64};
  // V8 optimises a function only after many calls.
  for (const std::string_view peer : peers)
    npm.time(peer, {effort == Effort::full ? 300U : 1U, crowd.callers});

  Race race{effort, std::chrono::milliseconds{400}};
  const auto add = [&](const std::string& title, const Load& load, const Load& peer_load,
                       const Race::Entrant& own) {
    race.add(title, "idem", load, [&, own](const Lap& lap) {
      server.call({"FLUSHALL"});
      own(lap);
    });
    for (const std::string_view peer : peers) {
      race.add(title, peer, peer_load, [&, peer](const Lap& lap) {
        server.call({"FLUSHALL"});
        const auto [first, replay] = npm.time(peer, lap.load());
        lap.record("first call", first);
        lap.record("replay", replay);
      });
    }
  };
  for (const Load& load : {Load{500}, crowd}) {
    add("Redis, " + counted(load.callers, "caller"), load, load, [&](const Lap& lap) {
      time_calls(lap, usual_result, [&](std::size_t i, const auto& handler) {
        return payments.run(lap.key(i), idem::fingerprint(request_body), handler);
      });
    });
  }
  add("Redis, batches of 100", {.calls = 64, .batch = 100}, crowd,
      [&](const Lap& lap) { time_batches(lap, payments); });
  race.run();
  tour(effort, "Redis", store);
}

}  // namespace bench
