#include <algorithm>
#include <array>
#include <atomic>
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

  /// Makes `count` writes, and then compares all.
  void check_writes(int count, unsigned keys) {
    int agreed = 0;
    while (agreed < count && write(keys)) ++agreed;
    REQUIRE(agreed == count);
    check_all();
  }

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
  for (const unsigned keys : {100U, 100'000U, 100U, 3000U}) model.check_writes(25'000, keys);
  CHECK(model.refusals == 0);
}

TEST_CASE("MemoryStore agrees with a map when its indexes are large, and as they stop being so", "[P9]") {
  Model model{4, std::size_t{1} << 30};
  model.add_ballast(100'000, 40s);
  // Few keys, so that many a write is to the newest key of its shard.
  for (const unsigned keys : {100U, 20'000U, 100U, 3000U}) model.check_writes(20'000, keys);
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

TEST_CASE("readers that take no lock see whole values, and none older than a finished write") {
  const MemoryStore store;
  const auto value = [](int number) {
    return std::string(100 + static_cast<std::size_t>(number % 3) * 200, static_cast<char>(number));
  };
  constexpr int writes = 120;
  Version version = store.put_if("k", absent, value(0), forever).version;
  std::atomic<int> written{0};
  std::atomic<int> wrong{0};
  // More threads than seats, so that some share one.
  in_parallel(2 + static_cast<int>(detail::memory::seat_count), [&](int thread) {
    for (int turn = 1; turn <= writes; ++turn) {
      // Long enough to open the shard to readers.
      for (int read = 0; read < 20; ++read) {
        const int least = written;
        const std::string seen = store.get("k").value().value;
        if (seen[0] < least || seen != value(seen[0])) ++wrong;
      }
      if (thread == 0) {
        version = store.put_if("k", version, value(turn), forever).version;
        written = turn;
      }
      std::this_thread::yield();
    }
  });
  CHECK(wrong == 0);
}

TEST_CASE("a writer waits for a reader that took no lock") {
  using detail::memory::ShardLock;
  ShardLock lock;
  detail::memory::Seats seats;
  for (int read = 0; read < 100; ++read) const ShardLock::Reading brief{lock, seats};
  std::atomic<bool> writing{false};
  std::jthread writer;
  {
    const ShardLock::Reading reading{lock, seats};
    writer = std::jthread{[&] {
      const ShardLock::Writing held{lock, seats};
      writing = true;
    }};
    std::this_thread::sleep_for(50ms);
    CHECK_FALSE(writing);
  }
  writer.join();
  CHECK(writing);
}

// It is made before any store, so it has no hash.
const Key early{"ann", 7};

TEST_CASE("a key finds its record whether it was built from parts or is given as text") {
  const MemoryStore store;
  const DedupKey likes{store, "likes"};
  REQUIRE(likes.insert(early));
  CHECK_FALSE(likes.insert({"ann", "7"}));
  CHECK(likes.insert_many({early, key("bob", 7)}) == std::vector{false, true});
  CHECK(likes.contains(early));
  CHECK(likes.contains(Key::parse("bob:7")));
  CHECK(store.get("dup:likes:ann:7"));
}

TEST_CASE("a batch that fills the store says which of its keys went in") {
  const DedupKey likes{MemoryStore{{.max_bytes = 64 << 10}}, "likes"};
  std::vector<Key> keys;
  keys.reserve(3001);
  for (int i = 0; i < 3000; ++i) keys.emplace_back(i);
  keys.emplace_back(0);
  try {
    static_cast<void>(likes.insert_many(keys));
    FAIL("all went in");
  } catch (const PartialInsert& partial) {
    std::vector<Insertion> found;
    found.reserve(keys.size());
    for (const Key& key : keys)
      found.push_back(likes.contains(key) ? Insertion::inserted : Insertion::not_inserted);
    found.back() = Insertion::duplicate;
    CHECK(partial.results() == found);
  }
  CHECK_REFUSED(likes.insert_many({0, std::string(700, 'k')}), StoreFull, "max_bytes");
}

TEST_CASE("a large store that lasts until the program ends is no leak") {
  // LeakSanitizer does not look into huge pages for pointers.
  static const auto* const store = new MemoryStore;
  for (int key = 0; key < 40'000; ++key)
    static_cast<void>(store->put_if(std::to_string(key), absent, std::string(330, 'v'), forever));
  CHECK(store->usage().bytes > 6 * detail::memory::Block::huge);
}

TEST_CASE("a node tells its key from any that differs in one byte, whole or split anywhere") {
  using detail::memory::Node;
  int wrong = 0;
  for (std::size_t size = 0; size <= 80; ++size) {
    alignas(Node) std::array<char, Node::footprint(80, 0)> room{};
    Node& node = *new (room.data()) Node{.key_size = static_cast<std::uint16_t>(size)};
    std::fill_n(node.bytes(), size, 'k');
    // The last is the key itself.
    for (std::size_t odd = 0; odd <= size; ++odd) {
      std::string text(size + 1, 'k');
      text[odd] = 'x';
      const std::string_view other{text.data(), size};
      if (node.has_key(other) != (odd == size) || node.has_key(text)) ++wrong;
      for (std::size_t cut = 0; cut <= size; ++cut)
        if (node.has_key(detail::SplitKey{other.substr(0, cut), other.substr(cut)}) != (odd == size)) ++wrong;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("a huge block is aligned, and can be written from end to end") {
  using detail::memory::Block;
  const std::array blocks{Block{Block::huge}, Block{Block::huge}};
  for (std::byte mark{1}; const Block& block : blocks) {
    CHECK(reinterpret_cast<std::uintptr_t>(block.begin) % Block::alignment == 0);
#ifdef __linux__
    CHECK(reinterpret_cast<std::uintptr_t>(block.begin) % Block::huge == 0);
#endif
    std::fill_n(block.begin, block.bytes, mark <<= 1);
  }
  CHECK(std::count(blocks[0].begin, blocks[0].begin + Block::huge, std::byte{2}) ==
        std::ptrdiff_t{Block::huge});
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
  model.check_writes(10'000, 500);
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
