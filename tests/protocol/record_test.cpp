#include <string>

#include "support/manual_time.hpp"

namespace idem::test {

TEST_CASE_METHOD(ManualTime, "no damage to a record lets its handler run again", "[P6]") {
  const auto payments = registry({.on_doubt = OnDoubt::rerun});
  REQUIRE(payments.run("k", fingerprint("body"), effect));
  const std::string whole = store.get("req:pay:k")->value;
  const auto refuses = [&](const std::string& bytes) {
    const Version planted =
        store.put_if("req:pay:k", store.get("req:pay:k")->version, bytes, forever).version;
    const auto call = [&] { static_cast<void>(payments.run("k", fingerprint("body"), effect)); };
    return !message_thrown<UnreadableRecord>(call).empty() && store.get("req:pay:k")->version == planted;
  };
  for (std::size_t at = 0; at < whole.size(); ++at) {
    CAPTURE(at);
    CHECK(refuses(whole.substr(0, at)));
    for (int bit = 0; bit < 8; ++bit) {
      std::string flipped = whole;
      flipped[at] = static_cast<char>(flipped[at] ^ (1 << bit));
      CHECK(refuses(flipped));
    }
  }
  CHECK(refuses(whole + '\0'));
  CHECK(effect.runs == 1);
}

TEST_CASE("a state that this release does not know is refused, even with a good checksum", "[P6]") {
  detail::RecordBuffer bytes;
  detail::encode({.state = static_cast<detail::State>('z')}, bytes);
  CHECK_THROWS_AS(detail::decode(bytes.view()), UnreadableRecord);
}

TEST_CASE_METHOD(ManualTime, "every policy refuses an unreadable record and leaves it alone", "[P6]") {
  const Token token{"t"};
  const std::string token_key = fmt::format("tok:s:{}", TokenGuard<>::key("k", token));
  const std::vector<std::string> keys{"dup:s:k", "ver:s:k", "lock:s:k", "code:s:k", token_key};
  for (const std::string& key : keys) REQUIRE(store.put_if(key, absent, "\x02", forever));

  const DedupKey<> likes{store, "s"};
  CHECK_THROWS_AS(likes.insert("k"), UnreadableRecord);
  CHECK_THROWS_AS(likes.insert_many({"k"}), UnreadableRecord);
  CHECK_THROWS_AS(likes.erase("k"), UnreadableRecord);
  const VersionedUpdate<int> stock{store, "s"};
  CHECK_THROWS_AS(stock.create("k", 1), UnreadableRecord);
  CHECK_THROWS_AS(stock.read("k"), UnreadableRecord);
  CHECK_THROWS_AS(LeaseLock<>(store, "s").try_lock("k"), UnreadableRecord);
  const TokenGuard<> checkout{store, "s"};
  CHECK_THROWS_AS(checkout.consume("k", token), UnreadableRecord);
  CHECK_THROWS_AS(checkout.issue_code("k"), UnreadableRecord);
  for (const std::string& key : keys) CHECK(store.get(key)->value == "\x02");
}

}  // namespace idem::test
