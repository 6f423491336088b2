// Each limit is tried at its edge, just past it, and far past it under a cap on memory and time.

#include <ctime>
#include <functional>
#include <string>
#include <vector>

#include "heap.hpp"
#include "support/manual_time.hpp"

namespace idem::test {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// Far past every limit on a size.
static const std::string& far_too_much() {
  static const std::string bytes(64 * mebibyte, 'x');
  return bytes;
}

/// The bytes that `call` allocates in all, which may be at most `max_bytes`.
static std::size_t capped(std::size_t max_bytes, const std::function<void()>& call) {
  far_too_much();  // built before the cap, whichever test comes first
  const std::clock_t start = std::clock();
  std::size_t bytes = 0;
  {
    const RationedHeap heap{{.max_bytes = max_bytes}};
    call();
    bytes = heap.bytes();
  }
  CHECK(bytes <= max_bytes);
  // Processor time, which other processes do not add to.
  CHECK(std::clock() - start < 10 * CLOCKS_PER_SEC);
  return bytes;
}

/// `use` takes `limit` bytes, and refuses more by naming the limit, at a cost that does not grow with them.
static void check_limit(std::size_t limit, const std::function<void(std::string_view)>& use) {
  const std::string_view bytes = far_too_much();
  CHECK_NOTHROW(use(bytes.substr(0, limit)));
  for (const std::size_t size : {limit + 1, bytes.size()}) {
    std::string message;
    capped(64 << 10, [&] { message = message_thrown<InvalidArgument>([&] { use(bytes.substr(0, size)); }); });
    CHECK_THAT(message, Catch::Matchers::ContainsSubstring(fmt::format("the limit is {}", limit)));
  }
}

TEST_CASE_METHOD(ManualTime, "keys, scopes and labels have limits") {
  const auto payments = registry();
  const auto run_with = [&](const CallOptions& call) {
    return payments.run("labelled", effect, call).has_value();
  };
  check_limit(768, [&](std::string_view text) { static_cast<void>(payments.run(text, effect)); });
  check_limit(768, [&](std::string_view text) { static_cast<void>(Key::parse(text)); });
  check_limit(100, [&](std::string_view text) { const DedupKey<> likes{store, text}; });
  check_limit(1024, [&](std::string_view text) { run_with({.trace_id = text}); });
  check_limit(1024, [&](std::string_view text) { run_with({.operation = text}); });
  check_limit(1024, [&](std::string_view text) { run_with({.note = text}); });
  const auto begun = payments.begin("steps");
  check_limit(1024, [&](std::string_view text) { begun.claim->attempt().step(text, [] {}); });
}

TEST_CASE_METHOD(ManualTime, "the longest key in the longest scope fits the store's limit") {
  Key longest{std::string(max_key_bytes / max_key_parts, '\0')};
  for (const Key part = longest; longest.parts().size() < max_key_parts;) longest = key(longest, part);
  CHECK_REFUSED(
      key(Key::parse(
              "1:2:3:4:5:6:7:8:9:10:11:12:13:14:15:16:17:18:19:20:21:22:23:24:25:26:27:28:29:30:31:32"),
          33),
      InvalidArgument, "33 parts");
  CHECK(Key::parse(longest.str()) == longest);
  const auto held = LeaseLock<>{store, std::string(max_scope_bytes, '\0')}.try_lock(longest);
  std::size_t stored = 0;
  store.scan("", [&](std::string_view key, const Entry& /*entry*/) { return (stored = key.size()) > 0; });
  CHECK((stored > 2600 && stored <= max_store_key_bytes));
}

TEST_CASE_METHOD(ManualTime, "a result of 4 MiB replays, and a larger one is not even copied") {
  const auto payments = registry();
  const auto run_returning = [&](std::size_t size, std::size_t max_bytes) {
    std::string result = far_too_much().substr(0, size);
    std::size_t delivered = 0;
    capped(max_bytes,
           [&] { delivered = payments.run(size, [&] { return std::move(result); }).value().size(); });
    CHECK(delivered == size);
    return payments.run(size, effect);
  };
  CHECK(run_returning(4 * mebibyte, 9 * mebibyte).value().size() == 4 * mebibyte);
  CHECK(run_returning(4 * mebibyte + 1, mebibyte).status() == Status::not_replayable);
  CHECK(run_returning(64 * mebibyte, mebibyte).status() == Status::not_replayable);

  const VersionedUpdate<std::string> notes{store, "notes"};
  CHECK(notes.create("fits", far_too_much().substr(0, 4 * mebibyte)));
  capped(mebibyte, [&] { CHECK_REFUSED(notes.create("k", far_too_much()), InvalidArgument, "4194304"); });
}

TEST_CASE_METHOD(ManualTime, "a huge error or token is not stored") {
  auto begun = registry().begin("k");
  capped(mebibyte, [&] { CHECK(begun.claim->fail(far_too_much())); });
  CHECK(registry().inspect("k")->last_error.size() == max_label_bytes);

  const TokenGuard<> guard{store, "checkout"};
  const Token token{far_too_much()};
  static_cast<void>(guard.issue_code("ann"));
  capped(mebibyte,
         [&] { CHECK((!guard.consume("ann", token) && !guard.verify_code("ann", far_too_much()))); });
}

TEST_CASE_METHOD(ManualTime, "a key has at most 256 steps") {
  const auto begun = registry().begin("k");
  const auto step_on = [&] {
    for (int step = 0; step < 1'000'000; ++step) begun.claim->attempt().step(std::to_string(step), effect);
  };
  capped(32 * mebibyte, [&] { CHECK_REFUSED(step_on(), InvalidArgument, "the limit is 256"); });
  CHECK(effect.runs == 256);
}

TEST_CASE("a MemoryStore stays within max_bytes, and refuses cheaply however often it is asked", "[P6]") {
  const MemoryStore store{{.max_bytes = 8 * mebibyte}};
  const auto fits = [&](const std::string& key, std::string_view value) {
    return message_thrown<StoreFull>([&] { static_cast<void>(store.put_if(key, absent, value, forever)); })
        .empty();
  };
  capped(mebibyte, [&] { CHECK_FALSE(fits("huge", far_too_much())); });
  int count = 0;
  capped(16 * mebibyte, [&] {
    while (fits(std::to_string(count), {far_too_much().data(), 50})) ++count;
  });
  CHECK(count > 50'000);
  capped(mebibyte, [&] {
    for (int more = 0; more < 1000; ++more) fits(std::to_string(++count), {far_too_much().data(), 50});
  });
  CHECK(store.usage().bytes <= 8 * mebibyte);
}

TEST_CASE_METHOD(ManualTime, "a batch ten times the size takes ten times the memory") {
  const auto cost_of = [&](int size) {
    std::vector<Key> keys;
    keys.reserve(static_cast<std::size_t>(size));
    for (int key = 0; key < size; ++key) keys.emplace_back(key);
    const DedupKey<> likes{store, std::to_string(size)};
    return capped(256 * mebibyte, [&] { CHECK(likes.insert_many(keys).back()); });
  };
  CHECK(cost_of(20'000) < 15 * cost_of(2000));
}

}  // namespace idem::test
