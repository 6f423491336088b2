// Version 1 of the stored format. If one of these tests fails, stores in the field would no longer open.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "support/manual_time.hpp"
#include "version1.hpp"

namespace idem::test {

static std::string bytes_of(std::string_view hex) {
  std::string digits{hex};
  std::erase(digits, ' ');
  std::string bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    bytes += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

template <Codable T>
static bool is_stored_as(const T& value, std::string_view bytes) {
  return Codec<T>::encode(value) == bytes && Codec<T>::decode(bytes) == value;
}

struct Version1 : ManualTime {
  void plant(std::string_view key, std::string_view hex) const {
    REQUIRE(store.put_if(key, absent, bytes_of(hex), forever));
  }

  /// Whether the record under `key` is `hex`, but for what differs between runs: who wrote it, and when.
  bool holds(std::string_view key, std::string_view hex) const {
    const std::string expected = bytes_of(hex);
    const detail::Record model = detail::decode(expected);
    const std::string stored = store.get(key).value().value;
    detail::Record record = detail::decode(stored);
    record.owner = model.owner;
    if (record.replaced) record.replaced = model.replaced;
    if (record.since != 0) record.since = model.since;
    if (!record.holder.empty()) record.holder = model.holder;
    detail::RecordBuffer bytes;
    detail::encode(record, bytes);
    return bytes.view() == expected;
  }

  const Fingerprint body = fingerprint("body");
  const Token token{"00112233445566778899aabbccddeeff"};
  const std::string token_key = "tok:s:ann:e33b41a13f1589310e9dacb5a1a40441";
};

TEST_CASE("version 1 keys", "[format]") {
  CHECK(key("ann", 42, -7).str() == "ann:42:-7");
  CHECK(key("a:b", "100%", "{x}").str() == "a%3ab:100%25:%7bx%7d");
  CHECK(key(std::string{"a b\0\x7f", 5}, "订").str() == "a%20b%00%7f:%e8%ae%a2");
  CHECK(key("!\"#$&'()*+,-./;<=>?@[\\]^_`|~").str() == "!\"#$&'()*+,-./;<=>?@[\\]^_`|~");
  // Long parts are searched a block at a time.
  for (std::size_t at = 0; at < 40; ++at) {
    CHECK(key(std::string(40, 'x').replace(at, 1, ":")).str() == std::string(40, 'x').replace(at, 1, "%3a"));
  }
}

TEST_CASE_METHOD(Version1, "version 1 stored keys", "[format]") {
  const TokenGuard<> guard{store, "s"};
  const Token issued = guard.issue("ann");
  static_cast<void>(guard.issue_code("ann"));
  CHECK(RequestIdRegistry<>{store, "my scope"}.run({"ann", 1}, effect));
  CHECK(DedupKey<>{store, "s"}.insert("k"));
  CHECK(VersionedUpdate<int>{store, "s"}.create("k", 1));
  const auto held = LeaseLock<>{store, "s"}.try_lock("k");

  std::set<std::string> keys;
  store.scan("", [&](std::string_view key, const Entry& /*entry*/) { return keys.emplace(key).second; });
  CHECK(keys == std::set<std::string>{"req:my%20scope:ann:1", "dup:s:k", "ver:s:k", "lock:s:k", "code:s:ann",
                                      "tok:s:ann:" + to_string(fingerprint(issued.str()))});
}

TEST_CASE_METHOD(Version1, "version 1 fingerprints and downstream keys", "[format]") {
  CHECK(to_string(fingerprint("")) == "99aa06d3014798d86001c324468d497f");
  CHECK(to_string(body) == "177aefccffa6f74acbf1c497eac76e10");
  CHECK(to_string(fingerprint(std::string(5000, 'x'))) == "c40b706e6ba9af508d8567cbc9ee3d90");
  CHECK(to_string(fingerprint(42)) == "b080ccd44c7163e91217cb28c0ef2191");
  CHECK(to_string(fingerprint("ann", 42, 1.5)) == "1ef7fbf5a2ca820ffdc738997676033a");
  CHECK(registry().begin("k").claim->attempt().downstream_key("bank") == "45d5793df8fec71ff8fd719f447bd3b5");
}

TEST_CASE("version 1 values", "[format]") {
  enum class Size : std::uint8_t { large = 200 };
  CHECK(is_stored_as(std::string{"text"}, "text"));
  CHECK((is_stored_as(-42, "-42") && is_stored_as(true, "1") && is_stored_as('a', "97") &&
         is_stored_as(Size::large, "200")));
  CHECK((is_stored_as(1.5, "f3ff8000000000000") && is_stored_as(1.5F, "f3ff8000000000000")));
  CHECK((is_stored_as(std::optional<int>{}, "") && is_stored_as(std::optional{7}, bytes_of("01 37"))));
  CHECK(is_stored_as(std::vector{1, 23}, bytes_of("01 31 02 3233")));
  CHECK(is_stored_as(std::vector<unsigned char>{0, 255}, bytes_of("00ff")));
  CHECK(is_stored_as(std::pair{std::string(300, 'x'), 1},
                     bytes_of("ac02") + std::string(300, 'x') + bytes_of("01 31")));
  CHECK(is_stored_as(std::tuple{1, std::string{}, std::vector{2}}, bytes_of("01 31 00 02 0132")));
}

TEST_CASE_METHOD(Version1, "version 1 records of requests are read", "[format]") {
  const auto meeting = [&](const char* key, std::string_view record) {
    plant(std::string{"req:pay:"} + key, record);
    return registry().run(key, body, effect);
  };
  CHECK(meeting("done", version1::done).value() == "receipt 1");
  CHECK(meeting("large", version1::done_without_result).status() == Status::not_replayable);
  CHECK(meeting("pending", version1::pending).retry_after() == 30s);
  CHECK(meeting("doubt", version1::doubt).status() == Status::in_doubt);
  CHECK(meeting("brief", version1::done_for_a_minute).value() == "receipt 1");
  CHECK(meeting("failed", version1::failed).attempt() == 2);
  CHECK(meeting("erased", version1::tombstone).attempt() == 1);
  clock.advance(1min);
  CHECK_FALSE(registry().inspect("brief"));

  const RecordInfo info = registry().inspect("doubt").value();
  CHECK(fmt::format("{}|{}|{}|{}|{}|{}", info, info.holder, info.trace_id, info.operation, info.note,
                    info.last_error) ==
        "doubt in_doubt (attempts: 2)|web-1:4242|trace-1|charge|order 7|the bank timed out");
  CHECK(info.since.time_since_epoch() == 1'798'848'000s);
  const auto resumed = registry({.on_doubt = OnDoubt::rerun}).begin("doubt", body);
  CHECK(resumed.claim->attempt().step("reserve", effect) == "seat 12");
  CHECK_THROWS_AS(resumed.claim->attempt().step("print", effect), NoValue);
}

TEST_CASE_METHOD(Version1, "version 1 records of requests are written", "[format]") {
  const auto receipt = [] { return std::string{"receipt 1"}; };
  CHECK(registry().run("done", body, receipt));
  CHECK(holds("req:pay:done", version1::done));
  CHECK(registry({.max_result_bytes = 1}).run("large", body, receipt));
  CHECK(holds("req:pay:large", version1::done_without_result));
  CHECK(unlucky({.retention = 1min}).run("brief", body, receipt));
  CHECK(holds("req:pay:brief", version1::done_for_a_minute));

  const CallOptions labels{.trace_id = "trace-1", .operation = "charge", .note = "order 7"};
  auto begun = registry({.max_result_bytes = 20}).begin("k", body, labels);
  CHECK(holds("req:pay:k", version1::pending));
  begun.claim->attempt().step("reserve", [] { return std::string{"seat 12"}; });
  begun.claim->attempt().step("print", receipt);
  begun.claim->fail("declined");
  CHECK(holds("req:pay:k", version1::failed));
  CHECK_THROWS_AS(registry().run("k", body, times_out, labels), OutcomeUnknown);
  CHECK(holds("req:pay:k", version1::doubt));
  CHECK(unlucky().forget("k"));
  CHECK(holds("req:pay:k", version1::tombstone));
}

TEST_CASE_METHOD(Version1, "version 1 records of the other policies are read and written", "[format]") {
  const DedupKey<> likes{store, "s"};
  plant("dup:s:old", version1::inserted);
  CHECK((!likes.insert("old") && likes.insert("new") && holds("dup:s:new", version1::inserted)));

  const VersionedUpdate<int> stock{store, "s"};
  plant("ver:s:old", version1::versioned_value);
  CHECK((stock.create("new", stock.read("old")->value) && holds("ver:s:new", version1::versioned_value)));

  const LeaseLock<> jobs{network, "s", manual(LockOptions{})};
  plant("lock:s:old", version1::held_lock);
  const auto held = jobs.try_lock("new");
  CHECK((!jobs.try_lock("old") && holds("lock:s:new", version1::held_lock)));

  const TokenGuard<> guard{store, "s"};
  CHECK(holds(fmt::format("tok:s:{}", guard.key("bob", guard.issue("bob"))), version1::issued_token));
  plant(token_key, version1::issued_token);
  CHECK((guard.consume("ann", token) && holds(token_key, version1::spent_token)));

  plant("code:s:ann", version1::code_after_a_wrong_guess);
  CHECK(guard.verify_code("ann", "000000").guesses_left() == 3);
  CHECK(guard.verify_code("ann", "042517"));
  const std::string code = guard.issue_code("bob");
  CHECK_FALSE(guard.verify_code("bob", "wrong"));
  CHECK(store.get("code:s:bob")->value.contains('\x06' + code + '\x0a' + "3600000000"));
}

}  // namespace idem::test
