#include <chrono>
#include <map>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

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

  /// Adds entries that `write` never touches.
  void add_ballast(int count, Duration ttl) {
    for (int i = 0; i < count; ++i) {
      const std::string key = "ballast " + std::to_string(i);
      rows_[key] = {"", store_.put_if(key, absent, "", ttl).version, clock_.now(), ttl};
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

TEST_CASE("MemoryStore agrees with a map when its indexes are large, and as they stop being so", "[P9]") {
  Model model{4, std::size_t{1} << 30};
  model.add_ballast(100'000, 40s);
  // Few keys, so that many a write is to the newest key of its shard.
  for (const unsigned keys : {100U, 20'000U, 100U, 3000U}) {
    int agreed = 0;
    while (agreed < 20'000 && model.write(keys)) ++agreed;
    REQUIRE(agreed == 20'000);
    model.check_all();
  }
}

TEST_CASE("threads replace and erase each other's entries") {
  const MemoryStore store;
  in_parallel(4, [&](int thread) {
    for (int i = 0; i < 5000; ++i) {
      const std::string key = std::to_string(i % 50);
      const std::optional<Entry> entry = store.get(key);
      const auto size = static_cast<std::size_t>(i * thread % 500);
      static_cast<void>(store.put_if(key, entry ? entry->version : absent,
                                     std::string(size, static_cast<char>(size)), i % 7 == 0 ? 0s : 1h));
    }
  });
  store.scan("", [&](std::string_view key, const Entry& entry) {
    CHECK(entry.value == std::string(entry.value.size(), static_cast<char>(entry.value.size())));
    return static_cast<bool>(store.put_if(key, entry.version, "", 0s));
  });
  CHECK(store.usage().records == 0);
}

TEST_CASE("the gaps that one thread leaves in the pool serve the next") {
  using detail::memory::Pages;
  constexpr std::size_t bytes = 200;
  detail::memory::Pool pool;
  std::vector<void*> kept;
  for (int turn = 0; turn < 10; ++turn) {
    std::thread{[&] {
      std::vector<void*> burst(4000);
      for (void*& piece : burst) piece = pool.exchange(nullptr, 0, bytes);
      for (std::size_t i = 0; i < burst.size(); ++i)
        i % 20 == 0 ? kept.push_back(burst[i]) : pool.free(burst[i], bytes);
    }}.join();
  }
  std::set<const Pages::Page*> pages;
  for (void* const piece : kept) pages.insert(&Pages::Page::holding(piece));
  // At most 5,800 pieces were in use at once, and a page holds 20.
  CHECK(pages.size() <= 5800 / 20 + 10);
  for (void* const piece : kept) pool.free(piece, bytes);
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
  const std::size_t count = GENERATE(20'000U, 80'000U);
  for (std::size_t key = 0; key < count; ++key)
    static_cast<void>(store.put_if(std::to_string(key), absent, "", 1s));
  const MemoryStore::Usage full = store.usage();
  CHECK(full.records == count);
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
