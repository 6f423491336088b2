#include <chrono>
#include <map>
#include <random>
#include <string>
#include <thread>

#include <idem/testing/conformance.hpp>

#include "support/calls.hpp"
#include "support/store_under_test.hpp"

namespace idem::test {

using namespace std::chrono_literals;

AnyStore store_under_test() { return MemoryStore{}; }

namespace {

/// Makes the same random calls on a MemoryStore and on a plain map.
class Model {
 public:
  Model(unsigned seed, std::size_t max_bytes) : max_bytes_(max_bytes), random_(seed) {}

  /// One write to one of `keys` keys. False if the store's answer differs from the map's.
  bool write(unsigned keys) {
    clock_.advance(Duration{random_() % 2000});
    const auto number = random_() % keys;
    // Long keys that differ only at their start, in their middle or at their end.
    std::string key(number % 80, '-');
    key.insert(key.size() * (number % 3) / 2, std::to_string(number));
    Row& row = rows_[key];
    const Version current = is_live(row) ? row.version : absent;
    const Version expected = random_() % 8 == 0 ? row.version : random_() % 8 == 0 ? absent : current;
    // Most sizes come from the pool, the largest from the heap.
    const std::string value(random_() % (random_() % 16 == 0 ? 600 : 100), static_cast<char>(random_()));
    const Duration ttl = std::array<Duration, 5>{0s, 1ms, 300ms, 3s, 20s}[random_() % 5];
    try {
      const PutResult result = store_.put_if(key, expected, value, ttl);
      if (expected != current) return !result && matches(row, result.current);
      const bool rose = result.version > row.version;
      row = {value, result.version, clock_.now(), ttl};
      return rose;
    } catch (const StoreFull&) {
      ++refusals;
      // Only live entries may fill it.
      return store_.usage().records == live_count() && store_.usage().bytes > max_bytes_ / 10 * 8 &&
             matches(row, store_.get(key));
    }
  }

  void check_all() const {
    std::size_t scanned = 0;
    store_.scan("", [&](std::string_view /*key*/, const Entry& /*entry*/) { return ++scanned > 0; });
    REQUIRE(scanned == live_count());
    REQUIRE(std::all_of(rows_.begin(), rows_.end(),
                        [&](const auto& one) { return matches(one.second, store_.get(one.first)); }));
    REQUIRE(store_.usage().bytes <= max_bytes_);
  }

  int refusals = 0;

 private:
  struct Row {
    std::string value;
    Version version;
    Duration written{};
    Duration ttl{};
  };

  bool is_live(const Row& row) const { return clock_.now() - row.written < row.ttl; }
  std::size_t live_count() const {
    return static_cast<std::size_t>(
        std::count_if(rows_.begin(), rows_.end(), [&](const auto& one) { return is_live(one.second); }));
  }
  bool matches(const Row& row, const std::optional<Entry>& entry) const {
    if (!entry) return !is_live(row);
    return is_live(row) && entry->value == row.value && entry->version == row.version &&
           entry->age == clock_.now() - row.written;
  }

  std::size_t max_bytes_;
  std::mt19937 random_;
  testing::ManualClock clock_;
  MemoryStore store_{{.max_bytes = max_bytes_, .clock = &clock_}};
  std::map<std::string, Row> rows_;
};

}  // namespace

TEST_CASE("MemoryStore passes the conformance kit on a manual clock, with every refinement") {
  testing::ManualClock clock;
  const auto report = testing::check_conformance(MemoryStore{{.clock = &clock}}, {.clock = &clock});
  INFO(to_string(report));
  CHECK(report);
  CHECK(report.not_applicable.empty());
}

TEST_CASE("MemoryStore agrees with a map as its tables grow, are swept and shrink", "[P9]") {
  Model model{GENERATE(1U, 2U), std::size_t{1} << 30};
  for (const unsigned keys : {100U, 100'000U, 100U, 3000U}) {
    int agreed = 0;
    while (agreed < 25'000 && model.write(keys)) ++agreed;
    REQUIRE(agreed == 25'000);
    model.check_all();
  }
  CHECK(model.refusals == 0);
}

TEST_CASE("a full MemoryStore refuses only for live entries, and loses none", "[P6]") {
  Model model{3, 24'000};
  int agreed = 0;
  while (agreed < 10'000 && model.write(500)) ++agreed;
  REQUIRE(agreed == 10'000);
  model.check_all();
  CHECK(model.refusals > 0);
}

TEST_CASE("writes free the expired entries of other keys, and the tables that held them") {
  testing::ManualClock clock;
  const MemoryStore store{{.clock = &clock}};
  for (int key = 0; key < 20'000; ++key) static_cast<void>(store.put_if(std::to_string(key), absent, "", 1s));
  const MemoryStore::Usage full = store.usage();
  CHECK(full.records == 20'000);
  clock.advance(1s);
  for (int write = 0; write < 100'000; ++write) {
    const std::string key = "new " + std::to_string(write % 2000);
    const std::optional<Entry> entry = store.get(key);
    static_cast<void>(store.put_if(key, entry ? entry->version : absent, "", forever));
  }
  CHECK(store.usage().records == 2000);
  CHECK(store.usage().bytes < full.bytes / 4);
}

TEST_CASE("a later MemoryStore gives higher versions, so fences survive a restart", "[P9]") {
  const Version before = MemoryStore{}.put_if("k", absent, "", forever).version;
  std::this_thread::sleep_for(50ms);
  CHECK(MemoryStore{}.put_if("k", absent, "", forever).version > before);
}

}  // namespace idem::test
