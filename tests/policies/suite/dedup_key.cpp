#include "rig.hpp"

namespace idem::test::suite {

struct DedupRig : Rig {
  DedupKey<> likes{store, scope};
  DedupKey<> unlucky_likes{network, scope, {.scheduler = &scheduler}};
  DedupKey<> rival_likes{sound, scope};
};

TEST_CASE_METHOD(DedupRig, "a unique key is inserted once until it is erased", "[suite]") {
  CHECK_FALSE(likes.contains({"post", "ann"}));
  CHECK(likes.insert({"post", "ann"}));
  CHECK_FALSE(likes.insert({"post", "ann"}));
  CHECK(likes.contains({"post", "ann"}));
  CHECK(likes.erase({"post", "ann"}));
  CHECK_FALSE(likes.erase({"post", "ann"}));
  CHECK_FALSE(likes.contains({"post", "ann"}));
  CHECK(likes.insert({"post", "ann"}));
}

TEST_CASE_METHOD(DedupRig, "racing inserts and batches have one winner for each key", "[suite]") {
  std::vector<Key> keys;
  keys.reserve(30);
  for (int key = 0; key < 30; ++key) keys.emplace_back(key);
  std::atomic<std::ptrdiff_t> firsts{0};
  in_parallel(8, [&](std::size_t racer) {
    if (racer % 2 == 0) {
      for (const Key& key : keys) firsts += likes.insert(key) ? 1 : 0;
    } else {
      const std::vector<bool> inserted = likes.insert_many(keys);
      firsts += std::count(inserted.begin(), inserted.end(), true);
    }
  });
  CHECK(firsts == 30);
}

TEST_CASE_METHOD(DedupRig, "insert_many answers in order, also for a key given twice", "[suite]") {
  REQUIRE(likes.insert("old"));
  REQUIRE((likes.insert("erased") && likes.erase("erased")));
  CHECK(likes.insert_many({"z", "old", "a", "z", "erased"}) == std::vector{true, false, true, false, true});
  CHECK(likes.insert_many(std::span<const Key>{}).empty());
}

TEST_CASE_METHOD(DedupRig, "a key that is twice in a batch is first once, even if erased between",
                 "[suite]") {
  const auto erase_z = [&](const Event& event) {
    if (event.kind == EventKind::executed) std::ignore = likes.erase("z");
  };
  const DedupKey<> watched{store, scope, {.on_event = erase_z}};
  CHECK(watched.insert_many({"z", "y", "z"}) == std::vector{true, true, false});
  CHECK_FALSE(likes.contains("z"));
}

TEST_CASE_METHOD(DedupRig, "insert_many reports each key as insert does", "[suite]") {
  EventLog log;
  const DedupKey<> watched{store, scope, {.on_event = log.hook()}};
  REQUIRE(likes.insert("old"));
  REQUIRE(watched.insert_many({"z", "old", "z"}) == std::vector{true, false, false});
  CHECK(log.count(EventKind::executed) == 1);
  CHECK(log.count(EventKind::replayed) == 2);
}

TEST_CASE_METHOD(DedupRig, "the dedup table shows processing, failed and done", "[suite]") {
  const auto refuse = [&] {
    CHECK(likes.inspect("k")->state == RecordState::processing);
    CHECK_FALSE(likes.insert("k"));
    CHECK_THROWS_AS(likes.erase("k"), KeyBusy);
    throws();
  };
  CHECK_THROWS_AS(likes.run("k", refuse, {.operation = "unlock stock", .note = "order 7"}), Declined);
  CHECK(likes.inspect("k")->state == RecordState::failed);
  CHECK_FALSE(likes.contains("k"));

  CHECK(likes.run("k", [&] { effect(); }).status() == Status::executed);
  CHECK(likes.run("k", [&] { effect(); }).status() == Status::replayed);
  CHECK(effect.runs == 1);
  const RecordInfo info = likes.inspect("k").value();
  CHECK(info.state == RecordState::done);
  CHECK(info.attempts == 2);
  CHECK(info.operation == "unlock stock");
  CHECK(info.note == "order 7");
}

TEST_CASE_METHOD(DedupRig, "a refused insert is an error, and its redelivery is first", "[suite][P6]") {
  network.on_write(Fault::refuse);
  CHECK_THROWS_AS(unlucky_likes.insert("k"), StoreError);
  CHECK(unlucky_likes.insert("k"));
}

TEST_CASE_METHOD(DedupRig, "an unanswered insert tells the truth or says that it cannot",
                 "[suite][schedule4]") {
  SECTION("it applied") {
    network.on_write(Fault::lose_reply, [&] { CHECK_FALSE(rival_likes.insert("k")); });
    CHECK(unlucky_likes.insert("k"));
  }
  SECTION("it applied and was erased") {
    network.on_write(Fault::lose_reply, [&] { CHECK(rival_likes.erase("k")); });
    CHECK(unlucky_likes.insert("k"));
    CHECK_FALSE(likes.contains("k"));
  }
  SECTION("a rival was first") {
    network.on_write(Fault::lose_request, [&] { CHECK(rival_likes.insert("k")); });
    CHECK_FALSE(unlucky_likes.insert("k"));
  }
  SECTION("its mark is gone") {
    network.on_write(Fault::lose_reply, [&] { CHECK((rival_likes.erase("k") && rival_likes.insert("k"))); });
    CHECK_THROWS_AS(unlucky_likes.insert("k"), OutcomeUnknown);
  }
  SECTION("the store stays silent") {
    network.begin_outage(Fault::lose_reply);
    CHECK_THROWS_AS(unlucky_likes.insert("k"), OutcomeUnknown);
  }
}

TEST_CASE_METHOD(DedupRig, "a delayed insert cannot bring back an erased key", "[suite][schedule5]") {
  network.on_write(Fault::delay);
  CHECK(unlucky_likes.insert("k"));
  CHECK(unlucky_likes.erase("k"));
  CHECK(network.land_delayed() == 0);
  CHECK_FALSE(likes.contains("k"));
}

TEST_CASE_METHOD(DedupRig, "insert_many says what became of each key when the store fails", "[suite][P10]") {
  for (const Fault fault : {Fault::none, Fault::refuse, Fault::lose_reply}) network.on_write(fault);
  network.begin_outage();
  std::vector<Insertion> results;
  try {
    static_cast<void>(unlucky_likes.insert_many({"a", "b", "c", "a"}));
  } catch (const PartialInsert& partial) {
    results = partial.results();
  }
  CHECK(results ==
        std::vector{Insertion::inserted, Insertion::not_inserted, Insertion::unknown, Insertion::duplicate});
  CHECK_REFUSED(unlucky_likes.insert_many({"d", "e"}), StoreError, "refused");
}

}  // namespace idem::test::suite
