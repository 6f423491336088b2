#include "rig.hpp"

namespace idem::test::suite {

struct StockRig : Rig {
  void sell(int times) const {
    for (int sale = 0; sale < times; ++sale) CHECK(stock.update("sku", [](int left) { return left - 1; }));
  }

  VersionedUpdate<int> stock{store, scope, of<int>, {.deadline = patience}};
  VersionedUpdate<int> unlucky_stock{network, scope, of<int>, {.scheduler = &scheduler}};
  Version created = stock.create("sku", 100).version();
};

TEST_CASE_METHOD(StockRig, "update_if applies once for each version", "[suite]") {
  CHECK(stock.create("sku", 5).status() == UpdateStatus::conflict);
  CHECK(stock.read("sku")->version == created);
  const UpdateResult first = stock.update_if("sku", Version::parse(created.etag()), 99);
  CHECK(first.version() > created);
  const UpdateResult repeat = stock.update_if("sku", created, 98);
  CHECK(repeat.status() == UpdateStatus::conflict);
  CHECK(repeat.version() == first.version());
  CHECK(stock.read("sku")->value == 99);
}

TEST_CASE_METHOD(StockRig, "a missing value is not a conflict", "[suite]") {
  CHECK_FALSE(stock.read("other"));
  CHECK(stock.update_if("other", created, 1).status() == UpdateStatus::missing);
  CHECK(stock.update_if("other", absent, 1).status() == UpdateStatus::missing);
  CHECK(stock.update("other", [](int left) { return left; }).status() == UpdateStatus::missing);
  CHECK(stock.erase("other").status() == UpdateStatus::missing);
}

TEST_CASE_METHOD(StockRig, "a version from before an erase is a conflict", "[suite][P9]") {
  CHECK(stock.erase_if("sku", Version{created.number() + 1}).status() == UpdateStatus::conflict);
  CHECK(stock.erase("sku"));
  CHECK(stock.update_if("sku", created, 1).status() == UpdateStatus::missing);
  CHECK(stock.create("sku", 100).version() > created);
  CHECK(stock.update_if("sku", created, 1).status() == UpdateStatus::conflict);
}

TEST_CASE_METHOD(StockRig, "racing buyers neither lose an update nor oversell", "[suite]") {
  std::atomic<int> sold{0};
  std::atomic<int> declined{0};
  in_parallel(8, [&](std::size_t /*buyer*/) {
    for (int purchase = 0; purchase < 15; ++purchase) {
      const auto result =
          stock.update("sku", [](int left) { return left > 0 ? std::optional{left - 1} : std::nullopt; });
      sold += result ? 1 : 0;
      declined += result.status() == UpdateStatus::declined ? 1 : 0;
    }
  });
  CHECK(sold == 100);
  CHECK(declined == 20);
  CHECK(stock.read("sku")->value == 0);
}

TEST_CASE_METHOD(StockRig, "an update keeps to its key, although the updater assigns to the caller's",
                 "[suite]") {
  REQUIRE(stock.create("other", 7));
  Key key{"sku"};
  CHECK(stock.update(key, [&](int left) {
    key = "other";
    if (left == 100) sell(1);
    return left - 1;
  }));
  CHECK(stock.read("sku")->value == 98);
  CHECK(stock.read("other")->value == 7);
}

TEST_CASE_METHOD(StockRig, "an unanswered decrement applies at most once", "[suite][schedule4][P10]") {
  const bool lands = GENERATE(true, false);
  const int rivals = GENERATE(0, 1, 2);
  CAPTURE(lands, rivals);
  network.on_write(lands ? Fault::lose_reply : Fault::delay, [&] { sell(rivals); });
  const auto decrement = [&] {
    return unlucky_stock.update("sku", [&](int left) { return effect(), left - 1; });
  };

  // After two more writes, the record no longer shows whether this one came before them.
  const bool knowable = rivals < 2;
  if (knowable) {
    CHECK(decrement());
  } else {
    CHECK_THROWS_AS(decrement(), OutcomeUnknown);
  }
  CHECK(effect.runs == (!lands && rivals == 1 ? 2 : 1));
  CHECK(network.land_delayed() == 0);
  CHECK(stock.read("sku")->value == 100 - rivals - (knowable || lands ? 1 : 0));
}

}  // namespace idem::test::suite
