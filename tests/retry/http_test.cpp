#include <string_view>

#include <idem/retry/http.hpp>

#include "support/catch.hpp"

using namespace std::chrono_literals;
using idem::TryResult;

TEST_CASE("each status is judged by what it says of this try and of earlier ones") {
  const auto judged = [](int status, bool replayed = false) {
    return idem::judge_http({.status = status, .replayed = replayed}).result;
  };
  for (const int status : {200, 201, 204, 303, 400, 402, 412}) CHECK(judged(status) == TryResult::settled);
  for (const int status : {302, 401, 403, 404, 422, 501}) CHECK(judged(status) == TryResult::refused);
  for (const int status : {408, 425, 429}) CHECK(judged(status) == TryResult::not_applied);
  for (const int status : {-1, 0, 409, 500, 502, 503, 504}) CHECK(judged(status) == TryResult::unknown);
  for (const int status : {302, 404, 409, 422}) CHECK(judged(status, true) == TryResult::settled);
  CHECK(judged(500, true) == TryResult::unknown);
}

TEST_CASE("Retry-After is read as seconds or as a date") {
  const auto asked = [](std::string_view text, std::string_view date = "Thu, 31 Dec 2026 23:59:00 GMT") {
    return idem::judge_http({.status = 503, .retry_after = text, .date = date}).retry_after;
  };
  CHECK(asked("120") == 120s);
  CHECK(asked(" 007\t") == 7s);
  CHECK(asked("99999999999999999999999") == idem::forever);

  CHECK(asked("Fri, 01 Jan 2027 00:00:30 GMT") == 90s);
  CHECK(asked("Friday, 01-Jan-27 00:00:30 GMT") == 90s);
  CHECK(asked("Fri Jan  1 00:00:30 2027") == 90s);
  CHECK(asked("Thu, 31 Dec 2026 23:00:00 GMT") == 0s);

  // Without a usable Date header, the caller's own calendar counts.
  CHECK(asked("Fri, 01 Jan 2500 00:00:00 GMT", "") > 24h * 365 * 300);
  CHECK(asked("Sat, 01 Jan 2000 00:00:00 GMT", "yesterday") == 0s);

  for (const char* text : {"", "soon", "-5", "1e3", "Fri, 01 Jan 2027", "Fri, 31 Feb 2027 00:00:30 GMT",
                           "Fri, 01 Jan 2027 00:00:30 CET"}) {
    CAPTURE(text);
    CHECK(asked(text) == 0s);
  }
}
