// Each allocation of a call fails in turn: once, or from then on.

#include <functional>
#include <new>
#include <string>
#include <vector>

#include "heap.hpp"
#include "support/manual_time.hpp"

namespace idem::test {

struct ShortOfMemory : ManualTime {
  /// Makes `call` on a fresh key for each allocation that it can lose, and then lets `check` judge that key.
  void at_every_allocation(
      const std::function<void(const Key&)>& call, const std::function<void(const Key&)>& check,
      const std::function<void(const Key&)>& prepare = [](const Key& /*key*/) {}) {
    bool refused = true;
    std::size_t index = 0;
    for (; refused; ++index) {
      CAPTURE(index, in_place, stays_short);
      const Key key{std::string(200, 'k'), index};
      prepare(key);
      effects = 0;
      threw = unknown = false;
      {
        const RationedHeap heap{{.first_to_fail = index, .later_ones_fail = stays_short}};
        try {
          call(key);
        } catch (const OutcomeUnknown&) {
          threw = unknown = true;
        } catch (const std::exception&) {
          threw = true;
        }
        refused = heap.refused();
      }
      check(key);
    }
    CHECK(index > 2);
  }

  bool stays_short = GENERATE(false, true);
  int effects = 0;
  bool threw = false;
  bool unknown = false;
  const std::string large = std::string(1000, 'x');
};

TEST_CASE_METHOD(ShortOfMemory, "without memory, a handler still runs at most once and its result arrives",
                 "[P1][P6]") {
  const auto payments = registry();
  const auto handler = [&] {
    std::vector<std::string> result{large};
    ++effects;
    return result;
  };
  bool recorded = false;
  at_every_allocation(
      [&](const Key& key) {
        recorded = payments.run(key, fingerprint(large, 1), handler, {.note = large}).recorded();
      },
      [&](const Key& key) {
        CHECK(effects == (threw ? 0 : 1));
        const auto retry = payments.run(key, fingerprint(large, 1), handler);
        CHECK(effects <= 1);
        if (!threw && recorded) CHECK(retry.value().at(0) == large);
      });
}

TEST_CASE_METHOD(ShortOfMemory, "without memory, a step still runs at most once", "[P1]") {
  const auto payments = registry();
  const auto charge = [&]() -> const std::string& { return ++effects, large; };
  const auto order = [&](Attempt& attempt) { return attempt.step("charge", charge) + large; };
  at_every_allocation([&](const Key& key) { static_cast<void>(payments.run(key, order)); },
                      [&](const Key& key) {
                        message_thrown<NoValue>([&] { static_cast<void>(payments.run(key, order)); });
                        CHECK(effects <= 1);
                      });
}

TEST_CASE_METHOD(ShortOfMemory, "without memory, doubt is not taken for failure", "[P4]") {
  const auto payments = registry();
  const OutcomeUnknown timeout{large};
  const auto handler = [&] {
    ++effects;
    throw OutcomeUnknown{timeout};
  };
  at_every_allocation([&](const Key& key) { static_cast<void>(payments.run(key, handler)); },
                      [&](const Key& key) {
                        CHECK(unknown == (effects == 1));
                        if (unknown) CHECK_FALSE(payments.run(key, [] {}));
                      });
}

TEST_CASE_METHOD(ShortOfMemory, "without memory, a replay fails or is whole", "[P2]") {
  const auto payments = registry();
  const auto handler = [&] { return ++effects, std::pair{large, large}; };
  at_every_allocation(
      [&](const Key& key) { effects += payments.run(key, handler).value().second == large ? 0 : 1; },
      [&](const Key& /*key*/) { CHECK(effects == 0); },
      [&](const Key& key) { REQUIRE(payments.run(key, handler)); });
}

TEST_CASE_METHOD(ShortOfMemory, "without memory, an update applies unless it says otherwise", "[P10]") {
  const VersionedUpdate<std::string> notes{store, "notes", {}, manual(UpdateOptions{})};
  at_every_allocation(
      [&](const Key& key) {
        static_cast<void>(notes.update(key, [](const std::string& text) { return text + '!'; }));
      },
      [&](const Key& key) { CHECK(notes.read(key)->value == (threw ? large : large + '!')); },
      [&](const Key& key) { notes.create(key, large); });
}

TEST_CASE_METHOD(ShortOfMemory, "without memory, a lost reply is still not taken for a failure", "[P10]") {
  std::optional<DedupKey<>> likes;
  at_every_allocation([&](const Key& key) { static_cast<void>(likes->insert(key)); },
                      [&](const Key& key) { CHECK((unknown || likes->contains(key) != threw)); },
                      [&](const Key& /*key*/) {
                        const testing::FaultyStore lossy{store};
                        lossy.on_write(Fault::lose_reply);
                        likes.emplace(lossy, "likes", manual(DedupOptions{}));
                      });
}

TEST_CASE_METHOD(ShortOfMemory, "without memory, insert_many never hides that it inserted", "[P10]") {
  const DedupKey<> likes{store, "likes", manual(DedupOptions{})};
  const auto part = [&](const Key& key, int index) { return Key{key, std::string(400, 'p'), index}; };
  at_every_allocation(
      [&](const Key& key) { static_cast<void>(likes.insert_many({part(key, 1), part(key, 2)})); },
      [&](const Key& key) {
        const bool any = likes.contains(part(key, 1)) || likes.contains(part(key, 2));
        CHECK((unknown || any != threw));
      });
}

TEST_CASE_METHOD(ShortOfMemory, "without memory, a batch of claims frees no key that has run", "[P1]") {
  const auto payments = registry();
  at_every_allocation(
      [&](const Key& key) {
        const std::vector<Request> requests{{key}, {{key, "second"}}};
        std::vector<Completion<std::string>> completions;
        for (auto& begun : payments.begin_many<std::string>(requests)) {
          if (!begun.claim) return;
          ++effects;
          completions.push_back({std::move(*begun.claim), large});
        }
        static_cast<void>(payments.complete_many(std::move(completions)));
      },
      [&](const Key& key) {
        CHECK((effects == 0 || payments.run(key, effect).status() != Status::executed));
      });
}

TEST_CASE_METHOD(ShortOfMemory, "without memory, a lock is freed by its lease at the latest") {
  const LeaseLock<> jobs{store, "jobs", manual(LockOptions{.min_hold = 1s})};
  at_every_allocation(
      [&](const Key& key) { static_cast<void>(jobs.with_lock(key, [&] { scheduler.advance(20s); })); },
      [&](const Key& key) { CHECK(jobs.lock_for(key, 31s).has_value()); });
}

TEST_CASE_METHOD(ShortOfMemory, "a lease outlasts a scheduler that was short of memory", "[P3]") {
  const auto payments = registry();
  std::optional<Claim<void>> claim;
  at_every_allocation([&](const Key& /*key*/) { scheduler.advance(11s); },
                      [&](const Key& key) {
                        scheduler.advance(1min);
                        CHECK(payments.inspect(key)->state == RecordState::processing);
                        CHECK_FALSE(claim->attempt().stop_token().stop_requested());
                        CHECK(claim->complete().recorded());
                        scheduler.advance(1min);
                      },
                      [&](const Key& key) { claim = payments.begin(key).claim; });
}

TEST_CASE("a MemoryStore that cannot allocate loses no entry as it grows") {
  const MemoryStore store;
  int refusals = 0;
  for (int number = 0; number < 5000; ++number) {
    const std::string key = std::to_string(number);
    for (std::size_t index = 0; !store.get(key); ++index) {
      const RationedHeap heap{{.first_to_fail = index}};
      try {
        static_cast<void>(store.put_if(key, absent, key, forever));
      } catch (const std::bad_alloc&) {
        ++refusals;
      }
    }
  }
  CHECK(refusals > 64);
  int intact = 0;
  store.scan("",
             [&](std::string_view key, const Entry& entry) { return entry.value == key && ++intact > 0; });
  CHECK(intact == 5000);
  CHECK(store.usage().records == 5000);
}

}  // namespace idem::test
