#include <idem/testing/conformance.hpp>

#include "rig.hpp"

namespace idem::test::suite {

TEST_CASE("the store passes the conformance kit", "[suite]") {
  const auto report = testing::check_conformance(store_under_test());
  INFO(to_string(report));
  CHECK(report);
}

TEST_CASE_METHOD(Rig, "keys that a collation would fold stay apart", "[suite][P8]") {
  const RequestIdRegistry<> registry{store, scope};
  const std::string nul(1, '\0');
  const std::vector<Key> keys{"Ab",
                              "ab",
                              "ab ",
                              "áb",
                              {"a:b", "c"},
                              {"a", "b:c"},
                              {"a", "b", "c"},
                              "{a}",
                              "'; --",
                              "%",
                              "%25",
                              nul,
                              nul + nul,
                              "订单",
                              std::string(max_key_bytes, '\xff')};
  for (const Key& key : keys)
    CHECK(registry.run(key, [&] { return to_string(key); }).status() == Status::executed);
  for (const Key& key : keys) CHECK(registry.run(key, effect).value() == key.str());
}

TEST_CASE_METHOD(Rig, "scopes and policies never share a record", "[suite][P8]") {
  CHECK(RequestIdRegistry<>{store, scope}.run({"a", "b"}, effect).status() == Status::executed);
  CHECK(RequestIdRegistry<>{store, scope + ":a"}.run("b", effect).status() == Status::executed);
  CHECK(DedupKey<>{store, scope}.insert({"a", "b"}));
  CHECK(VersionedUpdate<int>{store, scope}.create({"a", "b"}, 1));
  CHECK(LeaseLock<>{store, scope}.try_lock({"a", "b"}));
  CHECK(TokenGuard<>{store, scope}.verify_code({"a", "b"}, "123456").status() == TokenStatus::unknown);
}

TEST_CASE_METHOD(Rig, "an empty key is refused before the store is asked", "[suite][P8]") {
  CHECK_REFUSED(unlucky().run("", effect), InvalidArgument, "empty");
  CHECK_REFUSED(unlucky().run({"user", std::string{}}, effect), InvalidArgument, "part 2");
  CHECK(effect.runs == 0);
  CHECK(network.writes() == 0);
}

TEST_CASE_METHOD(Rig, "a damaged or newer record stops the call and is left alone", "[suite][P6]") {
  const auto [bytes, cause] =
      GENERATE(table<std::string, std::string>({{"", "damaged"},
                                                {"somebody else's text", "not idem's"},
                                                {"\x02 from a later release", "newer format"}}));
  const std::string stored = "req:" + scope + ":k";
  const Version planted = store.put_if(stored, absent, bytes, 1h).version;
  const auto registry = rival({.on_doubt = OnDoubt::rerun});

  CHECK_REFUSED(registry.run("k", effect), UnreadableRecord, cause);
  CHECK(effect.runs == 0);
  CHECK(store.get(stored)->version == planted);
  CHECK(registry.inspect("k")->state == RecordState::unreadable);

  CHECK(registry.forget("k"));
  CHECK(registry.run("k", effect).value() == "run 1");
}

}  // namespace idem::test::suite
