#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <idem/retry.hpp>
#include <idem/testing/manual_scheduler.hpp>

#include "support/catch.hpp"

using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;
using idem::TryResult;

namespace {

/// A server that gives its answers in turn, and then repeats the last.
struct Script {
  TryResult play(const std::vector<idem::RetryAdvice>& answers, idem::RetryOptions options = {}) {
    options.scheduler = &scheduler;
    const auto send = [&](const std::string& id) {
      ids.insert(id);
      times.push_back(clock.now());
      return answers[std::min(times.size(), answers.size()) - 1];
    };
    return idem::retry(send, std::identity{}, options).result;
  }

  idem::testing::ManualClock clock;
  idem::testing::ManualScheduler scheduler{clock};
  std::set<std::string> ids;
  std::vector<idem::Duration> times;
};

constexpr idem::RetryAdvice settled{TryResult::settled};
constexpr idem::RetryAdvice refused{TryResult::refused};
constexpr idem::RetryAdvice not_applied{TryResult::not_applied};
constexpr idem::RetryAdvice unknown{TryResult::unknown};

}  // namespace

TEST_CASE_METHOD(Script, "every try of an operation has the same id, and the next operation another") {
  CHECK(play({unknown, not_applied, unknown, settled}) == TryResult::settled);
  CHECK(times.size() == 4);
  CHECK(ids.size() == 1);
  play({settled});
  CHECK(ids.size() == 2);
}

TEST_CASE_METHOD(Script, "pauses double up to the longest, with jitter") {
  play({not_applied}, {.max_tries = 20, .first_pause = 100ms, .max_pause = 800ms});
  REQUIRE(times.size() == 20);
  CHECK(clock.now() == times.back());
  std::set<idem::Duration> pauses;
  idem::Duration ceiling = 100ms;
  for (std::size_t i = 1; i < times.size(); ++i, ceiling = std::min<idem::Duration>(2 * ceiling, 800ms)) {
    const idem::Duration pause = times[i] - times[i - 1];
    CHECK((ceiling / 2 <= pause && pause <= ceiling));
    pauses.insert(pause);
  }
  CHECK(pauses.size() > 10);
}

TEST_CASE_METHOD(Script, "the server's pause is the least, even above max_pause") {
  play({{TryResult::not_applied, 30s}, settled});
  CHECK((30s < times.at(1) && times.at(1) <= 30'100ms));
}

TEST_CASE_METHOD(Script, "a pause that would pass the timeout is not sat out") {
  const idem::Duration asked = GENERATE(idem::Duration{61s}, idem::forever);
  CHECK(play({{TryResult::not_applied, asked}}) == TryResult::not_applied);
  CHECK_THROWS_AS(play({{TryResult::unknown, asked}}), idem::OutcomeUnknown);
  CHECK(clock.now() == 0s);
}

TEST_CASE_METHOD(Script, "no try starts after the timeout") {
  play({not_applied}, {.max_tries = 1000, .timeout = 5s});
  CHECK(times.back() == 5s);
  CHECK(play({not_applied}, {.timeout = idem::forever}) == TryResult::not_applied);
}

TEST_CASE_METHOD(Script, "a later refusal does not hide a try that may have landed") {
  const idem::RetryAdvice later = GENERATE(refused, not_applied, unknown);
  try {
    play({unknown, later});
    FAIL("it returned");
  } catch (const idem::RequestInDoubt& doubt) {
    CHECK(ids == std::set{doubt.request_id()});
    CHECK_THAT(doubt.what(), ContainsSubstring(doubt.request_id()));
  }
}

TEST_CASE_METHOD(Script, "a refusal ends the tries") {
  CHECK(play({not_applied, refused, settled}) == TryResult::refused);
  CHECK(times.size() == 2);
}

TEST_CASE_METHOD(Script, "an id from earlier stays in doubt until it is settled") {
  CHECK_THROWS_AS(play({not_applied}, {.request_id = "r-1"}), idem::RequestInDoubt);
  CHECK(play({settled}, {.request_id = "r-1"}) == TryResult::settled);
  CHECK(ids == std::set<std::string>{"r-1"});
}

TEST_CASE_METHOD(Script, "bad options are refused before anything is sent") {
  CHECK_THROWS_AS(play({settled}, {.max_tries = 0}), idem::InvalidArgument);
  CHECK_THROWS_AS(play({settled}, {.timeout = -1s}), idem::InvalidArgument);
  CHECK_THROWS_AS(play({settled}, {.first_pause = 0s}), idem::InvalidArgument);
  CHECK_THROWS_AS(play({settled}, {.request_id = ""}), idem::InvalidArgument);
  CHECK(times.empty());
}

TEST_CASE_METHOD(Script, "an exception may have landed, unless it says otherwise") {
  int tries = 0;
  const auto throwing = [&](const auto& error) {
    const auto send = [&](const std::string&) -> idem::RetryAdvice {
      ++tries;
      throw error;
    };
    idem::retry(send, std::identity{}, {.max_tries = 3, .scheduler = &scheduler});
  };
  SECTION("any exception") {
    try {
      throwing(std::runtime_error{"reset by peer"});
      FAIL("it returned");
    } catch (const idem::OutcomeUnknown& doubt) {
      CHECK_THROWS_WITH(std::rethrow_if_nested(doubt), "reset by peer");
    }
    CHECK(tries == 3);
  }
  SECTION("NotSent") {
    CHECK_THROWS_AS(throwing(idem::NotSent{"no route"}), idem::NotSent);
    CHECK(tries == 3);
  }
  SECTION("InvalidArgument, which may come after the request has left") {
    CHECK_THROWS_AS(throwing(idem::InvalidArgument{"bad"}), idem::RequestInDoubt);
    CHECK(tries == 3);
  }
}

TEST_CASE_METHOD(Script, "an answer that the judge cannot read may have landed") {
  const auto send = [](const std::string&) { return std::make_unique<int>(); };
  const auto judge = [](const auto&) -> idem::RetryAdvice { throw idem::InvalidArgument{"garbled"}; };
  CHECK_THROWS_AS(idem::retry(send, judge, {.scheduler = &scheduler}), idem::RequestInDoubt);
}

TEST_CASE("a stop request ends a pause") {
  std::stop_source stop;
  std::jthread stopper;
  int tries = 0;
  const auto send = [&](const std::string&) {
    ++tries;
    stopper = std::jthread{[&] { stop.request_stop(); }};
    return idem::RetryAdvice{TryResult::unknown, 1h};
  };
  CHECK_THROWS_AS(idem::retry(send, std::identity{}, {.timeout = 2h, .stop = stop.get_token()}),
                  idem::RequestInDoubt);
  CHECK(tries == 1);
}

TEST_CASE("a client can drive the tries itself") {
  std::vector<int> statuses{201, 409, 502};
  const auto send = [&](const std::string&) {
    const int status = statuses.back();
    statuses.pop_back();
    return idem::HttpAnswer{.status = status};
  };
  int pauses = 0;
  const auto pause_for = [&](idem::Duration) { ++pauses; };

  idem::Retries retries;
  auto answer = send(retries.request_id());
  while (const auto pause = retries.after(idem::judge_http(answer))) {
    pause_for(*pause);
    answer = send(retries.request_id());
  }

  CHECK(answer.status == 201);
  CHECK(pauses == 2);
}
