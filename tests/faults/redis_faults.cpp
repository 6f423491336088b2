#include <chrono>
#include <functional>
#include <string>
#include <thread>

#include "scenarios.hpp"
#include "servers/redis.hpp"

namespace idem::test::faults {
namespace {

using namespace std::chrono_literals;

const Plan busy{.requests = 2000};

/// A scenario on one server that syncs every write to disk.
Scenario on_one_server(const std::string& name, int times,
                       const std::function<void(Trial&, RedisServer&, std::size_t)>& fault) {
  return {"redis: " + name, [=] {
            RedisServer server{{"appendonly yes", "appendfsync always"}};
            Trial trial{{server.url()}, busy};
            trial.strike(times, [&](std::size_t turn) { fault(trial, server, turn); });
            return trial.finish();
          }};
}

Totals fail_over_with_sentinel() {
  RedisSentinels group{2, 3, 1s};
  Trial trial{{group.url()}, busy};
  trial.strike(1, [&](std::size_t /*turn*/) { group.primary().process().kill(); });
  return trial.finish();
}

Totals fail_over_in_cluster() {
  RedisCluster cluster{2s};
  cluster.add_replica_of(cluster.nodes.front());
  Trial trial{{cluster.url() + ',' + cluster.nodes[1].address()}, busy};
  trial.strike(1, [&](std::size_t /*turn*/) { cluster.nodes.front().process().kill(); });
  return trial.finish();
}

Totals migrate_slots() {
  constexpr unsigned slots_at_once = 200;
  RedisCluster cluster;
  Trial trial{{cluster.url()}, busy};
  trial.strike(3, [&](std::size_t turn) {
    const unsigned first = static_cast<unsigned>(turn) * 6000;
    const RedisServer& source = cluster.owner_of(first);
    for (unsigned slot = first; slot < first + slots_at_once; ++slot) cluster.begin_move(slot);
    trial.await("a call meets a slot on the move",
                [&] { return source.reports("errorstat_ASK", {"INFO", "errorstats"}); });
    for (unsigned slot = first; slot < first + slots_at_once; ++slot) {
      cluster.move_keys(slot);
      cluster.end_move(slot);
    }
  });
  return trial.finish();
}

/// For a while, half of the workers use the promoted replica and half the old primary.
Totals promote_lagging_replica(bool reckless) {
  const RedisServer primary;
  const RedisServer replica;
  Proxy replication{primary.port()};
  replica.call({"REPLICAOF", "127.0.0.1", std::to_string(replication.port())});
  primary.await_replica(replica);
  Trial trial{{primary.url()}, {.requests = 1000, .reckless = reckless}};
  trial.strike(1, [&](std::size_t /*turn*/) {
    replication.freeze();
    std::this_thread::sleep_for(store_timeout);
    replica.call({"REPLICAOF", "NO", "ONE"});
    replication.cut();
    trial.move_to(replica.url());
    for (std::size_t i = 0; i < worker_count; ++i) {
      trial.replace_worker(i);
      trial.await_answers(i);
      if (i == 1) std::this_thread::sleep_for(store_timeout);
    }
  });
  return trial.finish();
}

}  // namespace

std::vector<Scenario> redis_scenarios() {
  return {
      on_one_server("server killed and restarted", 3,
                    [](Trial&, RedisServer& server, std::size_t) { server.start(); }),
      on_one_server("SCRIPT FLUSH", 30,
                    [](Trial&, RedisServer& server, std::size_t) { server.call({"SCRIPT", "FLUSH"}); }),
      on_one_server("connections killed", 30,
                    [](Trial&, RedisServer& server, std::size_t) {
                      server.call({"CLIENT", "KILL", "TYPE", "normal"});
                    }),
      on_one_server("server frozen", 1,
                    [](Trial& trial, RedisServer& server, std::size_t) {
                      server.process().freeze();
                      outlast_deadlines(trial);
                      server.process().thaw();
                    }),
      on_one_server("workers killed", 12,
                    [](Trial& trial, RedisServer&, std::size_t turn) { kill_worker(trial, turn); }),
      {"redis: workers paused past the lease",
       [] { return pause_workers({RedisServer{}.url()}, Mode::run); }},
      {"redis: connections cut after a write",
       [] {
         const RedisServer server;
         Proxy proxy{server.port()};
         return cut_connections({fmt::format("redis://127.0.0.1:{}", proxy.port())}, Mode::run, proxy);
       }},
      {"redis: client clocks skewed", [] { return skew_clocks({RedisServer{}.url()}, Mode::run); }},
      {"redis: Sentinel failover", fail_over_with_sentinel},
      {"redis: cluster failover", fail_over_in_cluster},
      {"redis: slots migrated", migrate_slots},
      {"redis: lagging replica promoted", [] { return promote_lagging_replica(false); }},
      {"redis: the same with replica_acks = 0", [] { return promote_lagging_replica(true); }, true},
  };
}

}  // namespace idem::test::faults
