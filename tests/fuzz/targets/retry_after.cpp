#include <array>
#include <chrono>
#include <ctime>

#include <idem/retry/http.hpp>

#include "fuzz.hpp"

namespace idem::fuzz::retry_after {
namespace {

Duration pause_for(std::string_view retry_after, std::string_view date) {
  return detail::pause_asked({.status = 503, .retry_after = retry_after, .date = date});
}

std::string spelled(std::time_t time, const char* form) {
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), form, &parts)};
}

/// The input is a Retry-After and a Date.
void check(std::string_view input) {
  const std::string asked = next_field(input);
  expect(pause_for(asked, input) >= Duration::zero(), "a pause is never negative");
  if (detail::parse_http_date(detail::trimmed(asked)))
    expect(pause_for(asked, asked) == Duration::zero(), "a date is measured from the Date header");

  const auto seconds = detail::parse_number<std::uint32_t>(asked);
  if (!seconds) return;
  const Duration pause = std::chrono::seconds{*seconds};
  expect(pause_for(" " + asked + " ", input) == pause, "a number is a count of seconds");
  // Two digits name a year only up to 2068.
  if (*seconds > 3'000'000'000) return;
  for (const char* const form : {"%a, %d %b %Y %T GMT", "%A, %d-%b-%y %T GMT", "%a %b %e %T %Y"})
    expect(pause_for(spelled(*seconds, form), "Thu, 01 Jan 1970 00:00:00 GMT") == pause,
           "each form of a date is read as the C library writes it");
}

std::vector<std::string> seeds() {
  return {"120", "1800000000", "99999999999", "Sun, 06 Nov 1994 08:49:37 GMT~Sunday, 06-Nov-94 08:49:30 GMT",
          "Sun Nov  6 08:49:37 1994~"};
}

const bool added = add_target("retry_after", {check, seeds});

}  // namespace
}  // namespace idem::fuzz::retry_after
