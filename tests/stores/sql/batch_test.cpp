#include <algorithm>
#include <atomic>
#include <random>

#include "shop.hpp"

namespace idem::test {

TEST_CASE("a batch mixes new, duplicate, expired and changed keys") {
  Shop shop;
  const bool joining = GENERATE(false, true);
  const AnyStore store = shop.any();
  const Version live = store.put_if("live", absent, "old", 1h).version;
  const Version changed = store.put_if("changed", absent, "old", 1h).version;
  const Version expired = store.put_if("expired", absent, "old", 1us).version;
  const std::string bytes{"\0'\\\xff", 4};
  const std::vector<Write> writes{{"new", absent, bytes, forever},
                                  {"live", absent, "x", 1h},
                                  {"expired", absent, "", 1h},
                                  {"changed", changed, "x", 1h},
                                  {"missing", live, "x", 1h}};
  if (joining) shop.app.begin();
  const auto answers = joining ? shop.join(shop.app)->put_many(writes) : store.put_many(writes);
  if (joining) shop.app.run("COMMIT");

  CHECK(answers[0].result.version == store.get("new").value().version);
  CHECK(store.get("new").value().value == bytes);
  CHECK(answers[1].result.current.value().version == live);
  CHECK(answers[2].result.version > expired);
  CHECK(store.get("expired").value().value.empty());
  CHECK(answers[3].result.version > changed);
  CHECK(store.get("changed").value().value == "x");
  CHECK_FALSE((answers[4].result || answers[4].result.current || answers[4].error || store.get("missing")));
}

TEST_CASE("a batch that is wrongly taken for new tells its duplicate from the rest") {
  const DedupKey seen{SqlStore{patient()}.any(), "seen"};
  // A new thread has lost no such bet yet.
  auto second = in_background([&] {
    std::ignore = seen.insert_many({key("b"), key("d")});
    return seen.insert_many({key("a"), key("b"), key("c")});
  });
  CHECK(second.get() == std::vector{true, false, true});
  CHECK(seen.insert_many({key("a"), key("c"), key("e")}) == std::vector{false, false, true});
}

TEST_CASE("overlapping batches in any order insert each key once") {
  const SqlStore store{patient()};
  const DedupKey seen{store.any(), "seen"};
  std::atomic<std::ptrdiff_t> inserted = 0;
  in_parallel(4, [&](int thread) {
    std::vector<Key> keys = numbered_keys(500 * thread, 1500);
    std::ranges::shuffle(keys, std::mt19937{static_cast<unsigned>(thread)});
    const std::vector<bool> firsts = seen.insert_many(keys);
    inserted += std::count(firsts.begin(), firsts.end(), true);
  });
  CHECK(inserted == 3000);
}

TEST_CASE("a batch larger than one statement is split") {
  const AnyStore store = SqlStore{patient()}.any();
  const std::string value(std::size_t{3} << 19, 'v');
  std::vector<Write> writes;
  for (const char* key : {"g", "f", "e", "d", "c", "b", "a"}) writes.push_back({key, absent, value, 1h});
  const auto answers = store.put_many(writes);
  for (std::size_t i = 0; i < writes.size(); ++i)
    CHECK(answers[i].result.version == store.get(writes[i].key).value().version);
}

TEST_CASE("a lock on a duplicate does not keep a batch from its answer", "[.server]") {
  Shop shop{patient()};
  const Version held = shop.any().put_if("b", absent, "v", 1h).version;
  shop.app.begin();
  REQUIRE(shop.join(shop.app)->put_if({"b", held, "uncommitted", 1h}));
  const std::vector<Write> writes{{"a", absent, "v", 1h}, {"b", absent, "v", 1h}, {"c", absent, "v", 1h}};
  const auto answers = in_background([&] { return shop.any().put_many(writes); }).get();
  CHECK(answers[1].result.current.value().version == held);
  // One version means one statement, and not key by key.
  CHECK(answers[0].result.version != absent);
  CHECK(answers[0].result.version == answers[2].result.version);
}

TEST_CASE("one busy key does not fail the rest of a batch", "[.server]") {
  Shop shop{impatient()};
  shop.app.begin();
  REQUIRE(shop.join(shop.app)->put_if({"b", absent, "v", 1h}));
  const std::vector<Write> writes{{"c", absent, "v", 1h}, {"b", absent, "v", 1h}, {"a", absent, "v", 1h}};
  const auto answers = shop.any().put_many(writes);
  CHECK(answers[0].result);
  REQUIRE(answers[1].error);
  CHECK(detail::holds<KeyBusy>(answers[1].error));
  CHECK(answers[2].result);
}

}  // namespace idem::test
