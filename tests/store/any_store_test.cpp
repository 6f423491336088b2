#include <functional>
#include <memory>
#include <stdexcept>

#include "support/manual_time.hpp"

namespace idem::test {
namespace {

/// A backend with no refinement, whose driver throws its own exceptions.
struct Driver {
  std::optional<Entry> get(std::string_view key) const { return connection().get(key); }
  PutResult put_if(std::string_view key, Version expected, std::string_view value, Duration ttl) {
    if (++writes > writes_until_reset) down = true;
    return connection().put_if(key, expected, value, ttl);
  }
  const MemoryStore& connection() const {
    return down ? throw std::runtime_error("connection reset") : inner;
  }

  MemoryStore inner;
  bool down = false;
  int writes = 0;
  int writes_until_reset = 1000;
};

struct ScanningDriver : Driver {
  void scan(std::string_view prefix, const ScanVisitor& visit) const { connection().scan(prefix, visit); }
};

}  // namespace

TEST_CASE("AnyStore shares a handle, refers to other stores and co-owns a shared one") {
  const AnyStore of_handle = MemoryStore{};
  CHECK(DedupKey{of_handle, "s"}.insert("k"));
  CHECK(of_handle.get("dup:s:k"));
  CHECK(of_handle.grace() == Duration::zero());

  Driver driver;
  CHECK(AnyStore{driver}.put_if("k", absent, "v", forever));
  CHECK(driver.writes == 1);
  CHECK(AnyStore{driver}.grace() == default_grace);

  auto shared = std::make_shared<Driver>();
  const AnyStore co_owner = shared;
  CHECK(shared.use_count() == 2);
  CHECK_REFUSED(AnyStore{std::shared_ptr<Driver>{}}, InvalidArgument, "null");
}

TEST_CASE("a backend's own exceptions reach callers as StoreError", "[P6]") {
  ScanningDriver driver;
  driver.down = true;
  const RequestIdRegistry payments{driver, "pay"};
  CHECK_REFUSED(payments.run("k", throws), StoreError, "connection reset");
  CHECK_REFUSED(payments.inspect("k"), StoreError, "connection reset");
  CHECK_REFUSED(payments.list(), StoreError, "connection reset");
}

TEST_CASE("listing a store without scan says what it lacks") {
  Driver driver;
  CHECK_REFUSED(RequestIdRegistry<>(driver, "pay").list(), StoreError, "no scan");
}

TEST_CASE("a batch on a store without put_many stops at the first failure") {
  Driver driver{.writes_until_reset = 1};
  const std::vector<Write> writes{
      {"a", absent, "", forever}, {"b", absent, "", forever}, {"c", absent, "", forever}};
  const std::vector<BatchResult> results = AnyStore{driver}.put_many(writes);
  const auto may_have_applied = [&](std::size_t index) {
    try {
      std::rethrow_exception(results.at(index).error);
    } catch (const StoreError& error) {
      return error.may_have_applied();
    }
  };
  CHECK(results.at(0).result);
  CHECK(may_have_applied(1));
  CHECK_FALSE(may_have_applied(2));
  CHECK(driver.writes == 2);
}

TEST_CASE("a store that answers every write with a conflict ends in an error, not a hang") {
  struct Obstinate {
    static std::optional<Entry> get(std::string_view /*key*/) { return std::nullopt; }
    static PutResult put_if(std::string_view /*key*/, Version /*expected*/, std::string_view /*value*/,
                            Duration /*ttl*/) {
      return PutResult::conflict(std::nullopt);
    }
  } store;
  CHECK_REFUSED(RequestIdRegistry(store, "pay").run("k", throws), StoreError, "every write");
  CHECK_REFUSED(DedupKey(store, "likes").insert("k"), StoreError, "every write");
  CHECK_REFUSED(DedupKey(store, "likes").insert_many({"k"}), StoreError, "every write");
}

}  // namespace idem::test
