#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <idem/idem.hpp>

#include "../race.hpp"

namespace bench {

inline constexpr std::string_view request_body = R"({"account":"1042","amount":1999,"currency":"EUR"})";
inline const std::string usual_result(100, 'r');

/// Makes one guarded call, and checks its answer. `call(handler)` gives something with a `value()`.
void checked_call(const std::string& result, bool should_run, const auto& call) {
  bool ran = false;
  const auto outcome = call([&] {
    ran = true;
    return result;
  });
  expect(ran == should_run && outcome.value() == result, "a guarded call");
}

/// Times first calls and then their replays. `call(index, handler)` gives something with a `value()`.
void time_calls(const Lap& lap, const std::string& result, const auto& call) {
  for (const bool first : {true, false}) {
    lap.time(first ? "first call" : "replay", [&](std::size_t i) {
      checked_call(result, first, [&](const auto& handler) { return call(i, handler); });
    });
  }
}

inline void time_insert_many(const Lap& lap, const idem::DedupKey<>& keys) {
  lap.time("insert", [&](std::size_t first) {
    std::vector<idem::Key> batch;
    batch.reserve(lap.load().batch);
    for (std::size_t i = 0; i < lap.load().batch; ++i) batch.emplace_back(lap.key(first + i));
    expect(keys.insert_many(batch) == std::vector<bool>(batch.size(), true), "insert_many");
  });
  expect(keys.contains(lap.key(lap.size() - 1)), "a key of insert_many");
}

/// Every policy on MemoryStore, beside a mutex and an unordered_map.
void tour_memory(Effort effort);
/// Every policy on another store.
void tour(Effort effort, std::string_view name, const idem::AnyStore& store);

/// `folder` holds peers.mjs and its packages.
void race_redis(Effort effort, const std::string& folder);
void race_postgres(Effort effort);
void race_mysql(Effort effort);
void race_sqlite(Effort effort);

/// `only` is a store's name in lower case, or empty for all four.
void race_at_scale(Effort effort, std::string_view only);

}  // namespace bench
