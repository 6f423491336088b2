#include <string>

#include "support/manual_time.hpp"

namespace idem::test {

TEST_CASE_METHOD(ManualTime, "each call reports one event with its scope and key") {
  REQUIRE(registry().run({"ann", "line\nbreak"}, effect));
  CHECK(events.lines().at(0).scope == "pay");
  CHECK(events.lines().at(0).key == "ann:line%0abreak");
  CHECK(events.take() == "executed");

  CHECK_THROWS_AS(registry().run("k", throws), Declined);
  CHECK(events.lines().at(0).detail == "declined");
  CHECK(registry().run("k", [&] { return registry().run("k", effect).has_value(); }));
  CHECK(registry().run("k", effect));
  CHECK_FALSE(registry().run("k", fingerprint(1), effect));
  CHECK(events.take() == "failed in_progress executed replayed mismatch");

  make_doubt("doubted");
  CHECK_FALSE(registry().run("doubted", effect));
  CHECK(events.take() == "in_doubt in_doubt");

  CHECK(registry({.max_result_bytes = 1}).run("large", effect));
  CHECK_FALSE(registry().run("large", effect));
  CHECK(events.take() == "executed not_recorded not_replayable");
}

TEST_CASE_METHOD(ManualTime, "a claim that is dropped reports its doubt") {
  static_cast<void>(registry().begin("k"));
  CHECK(events.take() == "in_doubt");
}

TEST_CASE_METHOD(ManualTime, "a store's failures are reported with their cause") {
  network.begin_outage();
  CHECK_THROWS_AS(unlucky().run("k", effect), StoreError);
  CHECK_THROWS_AS(unlucky().inspect("k"), StoreError);
  CHECK_THROWS_AS(unlucky().list(), StoreError);
  CHECK_THAT(events.lines().at(0).detail, Catch::Matchers::ContainsSubstring("refused"));
  CHECK(events.take() == "store_error store_error store_error");
}

TEST_CASE_METHOD(ManualTime, "a value that cannot be decoded is reported under the caller's key") {
  REQUIRE(VersionedUpdate{store, "stock", of<std::string>}.create("sku-1", "many"));
  const VersionedUpdate stock{store, "stock", of<int>, {.on_event = events.hook()}};
  CHECK_THROWS(stock.read("sku-1"));
  CHECK_THROWS(stock.update("sku-1", [](int left) { return left; }));
  CHECK(events.lines().at(0).key == "sku-1");
  CHECK(events.lines().at(1).key == "sku-1");
}

TEST_CASE_METHOD(ManualTime, "a lost lease is reported once") {
  auto begun = registry().begin("k");
  REQUIRE(registry().forget("k"));
  if (GENERATE(false, true)) scheduler.advance(1min);
  CHECK_FALSE(begun.claim->complete().recorded());
  CHECK(events.take() == "lease_lost not_recorded executed");
}

TEST_CASE_METHOD(ManualTime, "a hook that throws changes nothing") {
  const auto broken = [&](const Event& /*event*/) { throw effect(); };
  const RequestIdRegistry<> payments{network, "pay", {.on_event = broken, .scheduler = &scheduler}};
  CHECK_THROWS_AS(payments.run("k", throws), Declined);
  const auto slow = [&] {
    network.on_write(Fault::refuse);
    scheduler.advance(1min);
    return std::string{"x"};
  };
  CHECK(payments.run("k", slow).recorded());
  CHECK(payments.run("k", slow).status() == Status::replayed);
  CHECK(effect.runs == 4);
}

TEST_CASE_METHOD(ManualTime, "a hook may call its own policy") {
  std::optional<RequestIdRegistry<>> payments;
  const auto settle = [&](const Event& event) {
    if (event.kind == EventKind::in_doubt) payments->resolve(Key::parse(event.key), done("settled"));
  };
  payments.emplace(store, "pay", Options{.on_event = settle});
  CHECK_THROWS_AS(payments->run("k", times_out), OutcomeUnknown);
  CHECK(payments->run("k", effect).value() == "settled");
}

}  // namespace idem::test
