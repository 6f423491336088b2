// Every policy on one store. Titles read "<store> / <work>", which the report lays out as one table.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include <malloc.h>

#include "../memory/peers.hpp"
#include "laps.hpp"
#include "map_policies.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

using Requests = idem::RequestIdRegistry<>;
using Versions = idem::VersionedUpdate<int>;
using MapGuard = HandWrittenGuard<MutexMap>;

/// Servers compress long values, and take far longer over JSON than over one repeated letter.
std::string json_result(std::size_t bytes) {
  std::string text = "[";
  for (std::size_t i = 0; text.size() < bytes; ++i) {
    text += fmt::format(R"({{"id":"{}","sku":"sku-{}","quantity":{},"state":"reserved"}},)",
                        idem::new_request_id(), i * 7919 % 100'003, 1 + i % 9);
  }
  text.resize(bytes);
  return text;
}

class Tour {
 public:
  /// `open` gives the store for a lap, and a lap makes `calls` calls.
  Tour(Effort effort, std::string_view store, std::function<idem::AnyStore()> open, std::size_t calls)
      : race_(effort, 40ms), store_(store), open_(std::move(open)), calls_(calls) {
    add_requests();
    add_other_policies();
  }

  Race& race() { return race_; }
  [[nodiscard]] std::string title(std::string_view work) const {
    return fmt::format("{} / {}", store_, work);
  }

  template <class Policy>
  void add(std::string_view work, const Load& load, std::function<void(const Lap&, Policy&)> lap_of) {
    race_.add(title(work), "idem", load, [open = open_, lap_of = std::move(lap_of)](const Lap& lap) {
      Policy policy{open(), "tour"};
      lap_of(lap, policy);
    });
  }

  /// The same, and on MemoryStore also for a hand-written peer.
  template <class Policy, class Peer>
  void add_with_peer(std::string_view work, const Load& load, const auto& lap_of) {
    add<Policy>(work, load, lap_of);
    if (store_ != "Memory") return;
    race_.add(title(work), MapGuard::name, load, [lap_of](const Lap& lap) {
      Peer peer;
      lap_of(lap, peer);
    });
  }

  void add_calls(std::string_view work, const Load& load, std::size_t result_bytes = usual_result.size()) {
    add_with_peer<Requests, MapGuard>(work, load,
                                      [result = json_result(result_bytes)](const Lap& lap, auto& guard) {
                                        laps::requests(lap, guard, result);
                                      });
  }

 private:
  void add_requests() {
    add_calls("RequestIdRegistry on AnyStore", {calls_});
    for (const std::size_t bytes : {16U, 333U, 4096U, 70'001U, 1U << 20}) {
      // About 2,000 bytes for each call of an ordinary lap.
      const std::size_t calls = std::clamp<std::size_t>(calls_ * 2000 / bytes, 2, calls_);
      add_calls(fmt::format("Result of {}", size_name(bytes)), {calls}, bytes);
    }
    add_calls("Key of 211 B", {.calls = calls_, .key_bytes = 211});
    add_with_peer<Requests, MapGuard>("A new key and a replay in turn", {calls_},
                                      [](const Lap& lap, auto& guard) { laps::alternating(lap, guard); });
    add_with_peer<Requests, MapGuard>("One hot key, 2 threads", {calls_, 2},
                                      [](const Lap& lap, auto& guard) { laps::hot_request(lap, guard); });
    add<Requests>("begin and complete", {calls_}, laps::claims);
    add<Requests>("Three steps", {calls_}, laps::steps);
    add<Requests>("co_run", {calls_}, laps::coroutines);
    add<Requests>("Waiting duplicate", {8}, laps::waiting_duplicates);
  }

  void add_other_policies() {
    using Keys = idem::DedupKey<>;
    using Tokens = idem::TokenGuard<>;
    add_with_peer<Keys, MapGuard>("DedupKey", {calls_},
                                  [](const Lap& lap, auto& keys) { laps::inserts(lap, keys); });
    add<Keys>("DedupKey", {calls_}, laps::dedup_runs);
    add<Keys>("DedupKey, batches of 100", {.calls = std::max<std::size_t>(calls_ / 100, 2), .batch = 100},
              time_insert_many);
    add_with_peer<Tokens, MapTokens>("TokenGuard", {calls_},
                                     [](const Lap& lap, auto& guard) { laps::tokens(lap, guard); });
    add<Tokens>("TokenGuard", {calls_}, laps::token_runs);
    add<Tokens>("TokenGuard", {calls_}, laps::codes);
    add_with_peer<Versions, MapVersions>("VersionedUpdate", {calls_},
                                         [](const Lap& lap, auto& values) { laps::versions(lap, values); });
    add_with_peer<Versions, MapVersions>(
        "VersionedUpdate, one hot key, 2 threads", {calls_, 2},
        [](const Lap& lap, auto& values) { laps::hot_version(lap, values); });
    add_with_peer<idem::LeaseLock<>, MapLocks>("LeaseLock", {calls_},
                                               [](const Lap& lap, auto& locks) { laps::locks(lap, locks); });
  }

  Race race_;
  std::string store_;
  std::function<idem::AnyStore()> open_;
  std::size_t calls_;
};

/// Other stores keep a record for ten minutes at least, so their expiry is timed in scale.cpp.
void add_steady_state(Tour& tour, Effort effort) {
  constexpr auto retention = 10ms;
  const std::string title = tour.title("Records expire as fast as they arrive");
  const Load load{400'000};
  tour.race().add(title, "idem", load, [=](const Lap& lap) {
    const idem::MemoryStore store;
    const Requests requests{store, "tour", {.retention = retention}};
    laps::steady_state(lap, requests, [](std::size_t) {});
    expect(effort == Effort::quick || store.usage().records < lap.size(), "expired records were freed");
  });
  tour.race().add(title, MapGuard::name, load, [=](const Lap& lap) {
    MapGuard guard{retention};
    auto swept = std::chrono::steady_clock::now();
    laps::steady_state(lap, guard, [&](std::size_t i) {
      if (i % 1024 != 0 || std::chrono::steady_clock::now() < swept + retention) return;
      guard.sweep_requests();
      swept = std::chrono::steady_clock::now();
    });
  });
}

}  // namespace

void tour_memory(Effort effort) {
  // Laps reuse one heap, as a running server would, rather than time the kernel taking it back.
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  constexpr std::size_t calls = 10'000;
  Tour tour{effort, "Memory", [] { return idem::MemoryStore{}; }, calls};
  tour.race().add(tour.title("RequestIdRegistry on MemoryStore"), "idem", {calls}, [](const Lap& lap) {
    const idem::RequestIdRegistry requests{idem::MemoryStore{}, "tour"};
    laps::requests(lap, requests);
  });
  for (const std::size_t keys : {777U, 137'003U}) tour.add_calls(counted(keys, "key"), {keys});
  add_steady_state(tour, effort);
  tour.race().run();
}

void tour(Effort effort, std::string_view name, const idem::AnyStore& store) {
  Tour{effort, name, [&] { return store; }, 20}.race().run();
}

}  // namespace bench
