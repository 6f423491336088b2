// One caller's latency on a store with ten million records and expiry running, against an empty store.

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <idem/stores/redis.hpp>

#include "bulk_load.hpp"
#include "parts.hpp"

namespace bench {
namespace {

idem::AnyStore store_on(const auto& database) { return database.store(); }
idem::AnyStore store_on(const idem::test::RedisServer& server) { return idem::RedisStore{server.url()}; }

void pay(const idem::RequestIdRegistry<>& payments, const std::string& key, idem::Status status) {
  const auto outcome = payments.run(key, idem::fingerprint(request_body), [] { return usual_result; });
  expect(outcome.status() == status && outcome.recorded() && outcome.value() == usual_result,
         "a call at scale");
}

/// First calls, and then their retries.
void time_new_keys(const Lap& lap, const idem::RequestIdRegistry<>& payments) {
  std::vector<double> times(lap.size());
  lap.time("first call", [&](std::size_t i) {
    times[i] = nanoseconds([&] { pay(payments, lap.key(i), idem::Status::executed); });
  });
  std::ranges::sort(times);
  lap.record("first call, 99th percentile", times[times.size() * 99 / 100]);
  lap.record("first call, slowest of 1000", times.back());
  lap.time("replay", [&](std::size_t i) { pay(payments, lap.key(i), idem::Status::replayed); });
}

/// Tells what idem adds to a replay of an old record from what the database takes to find the row.
template <class Database>
void race_bare_select(Effort effort, const std::string& title, const Database& database,
                      const Race::Entrant& replays, const std::invocable auto& old_key) {
  const auto connection = database.connect();
  typename Database::Statement select{
      connection.get(),
      fmt::format("SELECT value FROM idem_records WHERE record_key = {}", Database::key_parameter)};
  Race race{effort, std::chrono::milliseconds{100}};
  race.add(title, "idem", {1000}, replays);
  race.add(title, "a bare SELECT", {1000}, [&](const Lap& lap) {
    lap.time("replay of an old record", [&](std::size_t) {
      expect(select.fetch({"req:payments:" + old_key()}).has_value(), "an old row");
    });
  });
  race.run();
}

template <class Database>
void race_full_against_empty(Effort effort, std::string_view name) {
  const Copies copies{effort == Effort::quick ? 20'000 : 10'000'000};
  const Database full;
  const Database empty;
  pay({store_on(full), "payments"}, idem::new_request_id(), idem::Status::executed);
  const double loading = nanoseconds([&] { load(full, copies); });
  const std::int64_t removed_before = removal_count(full);

  const idem::RequestIdRegistry<> on_full{store_on(full), "payments"};
  const idem::RequestIdRegistry<> on_empty{store_on(empty), "payments"};
  const std::string title = fmt::format("{}, {} rows", name, copies.count);
  Race race{effort, std::chrono::milliseconds{500}};
  std::mt19937_64 random{1};
  const auto old_key = [&] { return copies.live_key(random()); };
  // No cache has seen these.
  const auto replay_old = [&](const Lap& lap) {
    lap.time("replay of an old record",
             [&](std::size_t) { pay(on_full, old_key(), idem::Status::replayed); });
  };
  race.add(title, "idem", {1000}, [&](const Lap& lap) {
    time_new_keys(lap, on_full);
    replay_old(lap);
  });
  race.add(title, "empty store", {1000}, [&](const Lap& lap) {
    time_new_keys(lap, on_empty);
    lap.time("replay of an old record",
             [&](std::size_t i) { pay(on_empty, lap.key(i), idem::Status::replayed); });
  });
  race.run();
  if constexpr (requires { typename Database::Statement; })
    race_bare_select(effort, title + ", against SQL", full, replay_old, old_key);

  const std::int64_t enough = removed_before + copies.count / 10'000;
  expect(idem::test::eventually([&] { return removal_count(full) > enough; }), "expiry was running");
  fmt::print(stderr, "{}: loaded in {:.1f} s; {} expired records were removed during the run\n", title,
             loading / 1e9, removal_count(full) - removed_before);
}

}  // namespace

void race_at_scale(Effort effort, std::string_view only) {
  if (only.empty() || only == "sqlite") race_full_against_empty<Sqlite>(effort, "SQLite");
  if (only.empty() || only == "postgres") race_full_against_empty<Postgres>(effort, "PostgreSQL");
  if (only.empty() || only == "mariadb") race_full_against_empty<Mysql>(effort, "MariaDB");
  if (only.empty() || only == "redis") race_full_against_empty<idem::test::RedisServer>(effort, "Redis");
}

}  // namespace bench
