#include <string>

#include "support/manual_time.hpp"

namespace idem::test {

TEST_CASE_METHOD(ManualTime, "update backs off, and gives up at its deadline") {
  const VersionedUpdate stock{store, "stock", of<int>, manual(UpdateOptions{.deadline = 2s})};
  stock.create("sku", 0);
  const auto always_overtaken = [&](int count) {
    REQUIRE(stock.update_if("sku", stock.read("sku")->version, count + 1));
    return -1;
  };
  CHECK(stock.update("sku", always_overtaken).status() == UpdateStatus::conflict);
  CHECK(clock.now() == 2s);
  const int tries = stock.read("sku")->value;
  CHECK((tries > 10 && tries < 100));
}

TEST_CASE_METHOD(ManualTime, "an update that declines or throws writes nothing") {
  const VersionedUpdate stock{store, "stock", of<int>};
  const Version version = stock.create("sku", 0).version();
  CHECK(stock.update("sku", [](int /*left*/) { return std::nullopt; }).status() == UpdateStatus::declined);
  CHECK_THROWS_AS(stock.update("sku", [](int left) { return throws(), left; }), Declined);
  CHECK(stock.read("sku")->version == version);
}

TEST_CASE_METHOD(ManualTime, "a version from before expiry is a conflict", "[P9]") {
  const VersionedUpdate drafts{store, "drafts", of<std::string>, {.retention = 1min}};
  const Version old = drafts.create("k", "").version();
  CHECK(drafts.read("k")->value.empty());
  clock.advance(1min);
  CHECK(drafts.update_if("k", old, "late").status() == UpdateStatus::missing);
  CHECK(drafts.create("k", "new").version() > old);
  CHECK(drafts.erase_if("k", old).status() == UpdateStatus::conflict);
}

TEST_CASE_METHOD(ManualTime, "a value that is too large or of another type is an error") {
  const VersionedUpdate drafts{store, "drafts", of<std::string>, {.max_value_bytes = 4}};
  const Version version = drafts.create("k", "four").version();
  CHECK_REFUSED(drafts.update_if("k", version, "seven"), InvalidArgument, "limit is 4");
  CHECK_THROWS_AS(VersionedUpdate<int>(store, "drafts").read("k"), UnreadableRecord);
  CHECK(drafts.read("k")->version == version);
}

}  // namespace idem::test
