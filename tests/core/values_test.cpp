#include <chrono>
#include <set>
#include <string>

#include <idem/core/backoff.hpp>
#include <idem/core/fingerprint.hpp>
#include <idem/core/random.hpp>
#include <idem/core/update_result.hpp>
#include <idem/core/version.hpp>

#include "support/calls.hpp"

namespace idem::test {

using namespace std::chrono_literals;

TEST_CASE("slow pauses stay a small share of the wait so far, and still reach their cap") {
  detail::Backoff pauses{1ms, 100ms, 5};
  Duration waited{};
  for (int i = 0; i < 40; ++i) {
    const Duration pause = pauses.next();
    CHECK(pause <= 1ms + waited * 2 / 5);
    waited += pause;
  }
  CHECK(pauses.next() >= 50ms);
}

TEST_CASE("a fingerprint depends on content, not on the string's type") {
  CHECK(fingerprint("body") == fingerprint(std::string{"body"}));
  CHECK(fingerprint("a", 1) == fingerprint(std::string_view{"a"}, 1L));
  CHECK(fingerprint("") != Fingerprint{});
  CHECK(fmt::format("{}", Fingerprint{}).empty());
}

TEST_CASE("bytes cannot shift between the values of a fingerprint") {
  const std::string digests = std::string{fingerprint("a").bytes()} + std::string{fingerprint("b").bytes()};
  std::set<std::string> distinct;
  for (const Fingerprint& one :
       {fingerprint("ab"), fingerprint("a", "b"), fingerprint("b", "a"), fingerprint("ab", ""),
        fingerprint("", "ab"), fingerprint("a", "b", ""), fingerprint(digests)}) {
    CHECK(distinct.insert(to_string(one)).second);
  }
}

TEST_CASE("a version reads back from a form field or an ETag") {
  const Version version{18446744073709551615U};
  for (const std::string& text :
       {version.str(), version.etag(), "W/" + version.etag(), ' ' + version.etag() + "\r\n"}) {
    CHECK(Version::parse(text) == version);
  }
  for (const char* const text :
       {"", "\"", "\"\"", "*", "-1", "1.0", "\"1", "W/1", "\"1\", \"2\"", "18446744073709551616"}) {
    CHECK_REFUSED(Version::parse(text), InvalidArgument, "one decimal number");
  }
  CHECK(fmt::format("{:>3} {}", Version{7}, UpdateResult{UpdateStatus::missing}) == "  7 missing");
}

TEST_CASE("request ids are distinct version 4 UUIDs") {
  CHECK_THAT(new_request_id(),
             Catch::Matchers::Matches("[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"));
  std::set<std::string> ids;
  for (int count = 0; count < 10'000; ++count) ids.insert(new_request_id());
  CHECK(ids.size() == 10'000);
}

TEST_CASE("pauses double up to their cap, with jitter") {
  detail::Backoff backoff{10ms, 70ms};
  for (const Duration ceiling : {10ms, 20ms, 40ms, 70ms, 70ms}) {
    const Duration pause = backoff.next();
    CHECK((pause >= ceiling / 2 && pause <= ceiling));
  }
  std::set<Duration> pauses;
  for (int count = 0; count < 100; ++count) pauses.insert(backoff.next());
  CHECK(pauses.size() > 10);
}

}  // namespace idem::test
