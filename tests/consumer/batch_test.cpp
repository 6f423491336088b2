#include <random>
#include <string>
#include <vector>

#include "inbox.hpp"

namespace idem::test {

using testing::Fault;

namespace {

struct TripCountingStore {
  std::optional<Entry> get(std::string_view key) {
    ++trips;
    return inner.get(key);
  }
  PutResult put_if(std::string_view key, Version expected, std::string_view value, Duration ttl) {
    ++trips;
    return inner.put_if(key, expected, value, ttl);
  }
  std::vector<BatchResult> put_many(std::span<const Write> writes) {
    ++trips;
    return inner.put_many(writes);
  }

  AnyStore inner{std::make_shared<MemoryStore>()};
  std::atomic<int> trips = 0;
};

}  // namespace

TEST_CASE_METHOD(Inbox, "each message of a batch gets its own answer") {
  const std::size_t ahead = GENERATE(0U, 2U, 100U);
  const auto rival = records.begin("busy");
  CHECK(records.insert("old"));
  const auto messages = messages_named({"", "a", "old", "fails", "b", "busy", "bad", "", "doubt", "c"});
  std::string ran;
  const auto answers = consumer_with({.claim_ahead = ahead}).handle_many(messages, [&](std::size_t i) {
    const std::string_view id = messages[i].id;
    if (id == "fails") throw Declined{};
    if (id == "bad") throw BadMessage{"garbled"};
    if (id == "doubt") throw OutcomeUnknown{"timed out"};
    ran += id;
  });
  CHECK(
      reasons_of(answers) ==
      "unusable_id executed duplicate failed executed in_progress bad_message unusable_id in_doubt executed");
  CHECK(ran == "abc");
  CHECK(records.inspect("fails")->state == RecordState::failed);
  CHECK(records.inspect("doubt")->state == RecordState::in_doubt);
  CHECK(records.list({.states = {RecordState::done}}).size() == 4);
}

TEST_CASE_METHOD(Inbox, "a message that is twice in a batch runs once") {
  const auto messages = messages_named({"a", "a", "b", "a"});
  int runs = 0;
  const auto count = [&](std::size_t) { ++runs; };
  SECTION("claimed in turn") {
    CHECK(reasons_of(consumer.handle_many(messages, count)) == "executed duplicate executed duplicate");
  }
  SECTION("claimed ahead") {
    CHECK(reasons_of(consumer_with({.claim_ahead = 9}).handle_many(messages, count)) ==
          "executed in_progress executed in_progress");
  }
  CHECK(runs == 2);
  CHECK(consumer.handle_many({}, count).empty());
}

TEST_CASE_METHOD(Inbox, "a crash in a batch would leave only the running message in doubt") {
  const auto messages = messages_named({"0", "1", "2", "3"});
  const auto answers = consumer.handle_many(messages, [&](std::size_t i) {
    const std::vector<RecordInfo> all = records.list();
    CHECK(all.size() == i + 1);
    for (std::size_t n = 0; n < all.size(); ++n)
      CHECK(all[n].state == (n == i ? RecordState::processing : RecordState::done));
  });
  CHECK(reasons_of(answers) == "executed executed executed executed");
}

TEST_CASE("a batch takes one round trip a message, or two for each window claimed ahead") {
  const auto [ahead, trips] = GENERATE(table<std::size_t, int>({{0, 101}, {49, 4}, {99, 2}}));
  TripCountingStore store;
  std::vector<std::string> ids(100);
  std::vector<idem::Message> messages;
  messages.reserve(ids.size());
  for (std::string& id : ids) messages.push_back({id = std::to_string(messages.size())});
  int shipped = 0;
  const auto ship = [&](const std::string&) { ++shipped; };
  const std::vector<std::string>& bodies = ids;
  const Consumer orders{DedupKey{store, "orders", {.lease = std::chrono::hours{1}}}, {.claim_ahead = ahead}};

  const std::vector<idem::Disposition> answers =
      orders.handle_many(messages, [&](std::size_t i) { ship(bodies[i]); });

  CHECK(answers.size() == 100);
  CHECK(shipped == 100);
  CHECK(store.trips == trips);
}

TEST_CASE_METHOD(Inbox, "once the store fails, the rest of a batch is put off untried") {
  const auto messages = messages_named({"a", "b", "c", "d", "e"});
  const auto answers = consumer.handle_many(messages, [&](std::size_t i) {
    if (i == 1) store.begin_outage();
  });
  CHECK(reasons_of(answers) == "executed not_recorded store_failed store_failed store_failed");
  CHECK(answers.back().retry_after() > Duration::zero());
  // Two claims and a completion; then a completion and a claim, sent four times each.
  CHECK(store.writes() == 3 + 2 * 4);
}

TEST_CASE("under any faults, batches acknowledge just the messages that took effect, once") {
  const unsigned seed = GENERATE(range(0U, 150U));
  CAPTURE(seed);
  std::mt19937 random{seed};
  Inbox inbox;
  const Consumer consumer = inbox.consumer_with({.max_attempts = 4, .claim_ahead = seed % 3});
  for (int write = 0; write < 100; ++write)
    inbox.store.on_write(random() % 2 == 0 ? Fault::none : static_cast<Fault>(random() % 5));

  std::map<std::string, int> effects;
  std::vector<Message> waiting = messages_named({"a", "b", "a", "c", "d", "d", "e", "f", "g", "b"});
  for (int round = 0; !waiting.empty(); ++round) {
    REQUIRE(round < 200);
    const std::vector<Message> batch = std::exchange(waiting, {});
    const auto answers = consumer.handle_many(batch, [&](std::size_t i) {
      if (random() % 4 == 0) throw Declined{};
      ++effects[batch[i].id];
    });
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (answers[i].action() == Action::acknowledge) REQUIRE(effects[batch[i].id] == 1);
      if (answers[i].action() == Action::retry_later) waiting.push_back(batch[i]);
    }
    inbox.store.land_delayed();
    inbox.scheduler.advance(std::chrono::seconds{5});
  }
  for (const auto& [id, count] : effects) CHECK(count <= 1);
}

}  // namespace idem::test
