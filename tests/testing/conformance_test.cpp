// The kit has to fail stores that are broken in the ways that real backends are.

#include <algorithm>
#include <cctype>
#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <idem/testing/conformance.hpp>

#include "support/catch.hpp"

namespace idem::test {
namespace {

enum class Flaw {
  none,
  not_atomic,
  folds_case,
  reuses_versions,
  ignores_expiry,
  cuts_long_keys,
  cuts_at_nul,
  keeps_first_ttl,
  has_no_age,
  scans_everything,
  is_down,
};

class FlawedStore {
 public:
  explicit FlawedStore(Flaw flaw) : flaw_(flaw) {}

  std::optional<Entry> get(std::string_view key) {
    const std::lock_guard lock{mutex_};
    return live(spelled(key));
  }

  PutResult put_if(std::string_view key, Version expected, std::string_view value, Duration ttl) {
    std::unique_lock lock{mutex_};
    const std::optional<Entry> current = live(spelled(key));
    if ((current ? current->version : absent) != expected) return PutResult::conflict(current);
    if (flaw_ == Flaw::not_atomic) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds{2});  // a second round trip
      lock.lock();
    }
    const Version version{flaw_ == Flaw::reuses_versions ? expected.number() + 1 : ++last_version_};
    if (flaw_ == Flaw::cuts_at_nul) value = value.substr(0, value.find('\0'));
    Row& row = rows_[spelled(key)];
    row = {std::string{value}, version, clock.now(),
           flaw_ == Flaw::keeps_first_ttl && current ? row.ttl : ttl};
    return PutResult::applied(version);
  }

  void scan(std::string_view prefix, const ScanVisitor& visit) {
    for (const auto& [key, row] : rows_) {
      const bool matches = flaw_ == Flaw::scans_everything || key.starts_with(prefix);
      if (const auto entry = get(key); matches && entry && !visit(key, *entry)) return;
    }
  }

  testing::ManualClock clock;

 private:
  struct Row {
    std::string value;
    Version version;
    Duration written{};
    Duration ttl{};
  };

  std::string spelled(std::string_view key) const {
    std::string text{flaw_ == Flaw::cuts_long_keys ? key.substr(0, 767) : key};
    if (flaw_ == Flaw::folds_case) {
      for (char& letter : text) letter = static_cast<char>(std::tolower(letter));
    }
    return text;
  }

  std::optional<Entry> live(const std::string& key) const {
    if (flaw_ == Flaw::is_down) throw std::runtime_error("connection refused");
    const auto found = rows_.find(key);
    if (found == rows_.end()) return std::nullopt;
    const Row& row = found->second;
    const Duration age = clock.now() - row.written;
    if (age >= row.ttl && flaw_ != Flaw::ignores_expiry) return std::nullopt;
    return Entry{row.value, row.version, flaw_ == Flaw::has_no_age ? Duration{} : age};
  }

  Flaw flaw_;
  std::mutex mutex_;
  std::map<std::string, Row> rows_;
  std::uint64_t last_version_ = 0;
};

testing::ConformanceReport report_on(Flaw flaw) {
  FlawedStore store{flaw};
  return testing::check_conformance(store, {.clock = &store.clock});
}

}  // namespace

TEST_CASE("the kit passes a sound store, and names what it could not check") {
  const auto report = report_on(Flaw::none);
  CHECK(report);
  CHECK(fmt::format("{}", report) == "16 checks passed, 0 failed\nnot applicable: wakes waiters");
}

TEST_CASE("the kit fails a broken store, and names the broken rule") {
  const auto [flaw, check] = GENERATE(table<Flaw, std::string>({
      {Flaw::not_atomic, "creates atomically"},
      {Flaw::not_atomic, "replaces atomically"},
      {Flaw::folds_case, "keeps keys apart"},
      {Flaw::reuses_versions, "versions rise across expiry"},
      {Flaw::ignores_expiry, "expires entries"},
      {Flaw::cuts_long_keys, "keeps the longest keys apart"},
      {Flaw::cuts_at_nul, "keeps any bytes"},
      {Flaw::keeps_first_ttl, "takes the ttl from the last write"},
      {Flaw::has_no_age, "tells the age"},
      {Flaw::scans_everything, "scans by prefix"},
  }));
  const auto report = report_on(flaw);
  INFO(check << '\n' << to_string(report));
  CHECK_FALSE(report);
  CHECK(report.failed(check));
  CHECK_FALSE(report.failed("reads what was written"));
}

TEST_CASE("the kit reports a store that throws") {
  const auto report = report_on(Flaw::is_down);
  CHECK(report.passed.empty());
  CHECK_THAT(to_string(report),
             Catch::Matchers::ContainsSubstring("FAILED versions rise: idem: the store failed"));
}

TEST_CASE("the kit can share a store with other runs, and leaves nothing for long") {
  FlawedStore store{Flaw::none};
  for (int run = 0; run < 2; ++run) CHECK(testing::check_conformance(store, {.clock = &store.clock}));
  store.clock.advance(std::chrono::minutes{20});
  int left = 0;
  store.scan("", [&](std::string_view /*key*/, const Entry& /*entry*/) { return ++left > 0; });
  CHECK(left == 0);
}

}  // namespace idem::test
