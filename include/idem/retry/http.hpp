#pragma once

// What HTTP answers mean to a client that retries.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <iomanip>
#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include <idem/core/text.hpp>
#include <idem/retry/advice.hpp>

namespace idem {

/// The parts of a response that `judge_http` reads. A header that is absent is empty.
struct HttpAnswer {
  int status = 0;
  std::string_view retry_after{};
  /// The Date header. A Retry-After date is measured from it, so the two hosts' clocks need not agree.
  std::string_view date{};
  /// It has `Idempotent-Replayed: true`.
  bool replayed = false;
};

namespace detail {

/// Seconds since 1970, from any of the three forms in RFC 9110.
inline std::optional<std::chrono::seconds> parse_http_date(std::string_view text) {
  for (const char* const form : {"%a, %d %b %Y %T GMT", "%a, %d-%b-%y %T GMT", "%a %b %d %T %Y"}) {
    // The full stop keeps get_time from taking a date that is cut short.
    std::istringstream in{std::string{text} + '.'};
    in.imbue(std::locale::classic());
    std::tm time{};
    if (!(in >> std::get_time(&time, form)) || in.get() != '.') continue;
    using namespace std::chrono;
    const year_month_day date = year{time.tm_year + 1900} / (time.tm_mon + 1) / time.tm_mday;
    if (!date.ok()) break;
    return sys_days{date}.time_since_epoch() + hours{time.tm_hour} + minutes{time.tm_min} +
           seconds{time.tm_sec};
  }
  return std::nullopt;
}

/// The pause that Retry-After asks for; none if it cannot be read.
inline Duration pause_asked(const HttpAnswer& answer) {
  const std::string_view text = trimmed(answer.retry_after);
  if (text.empty()) return {};
  if (text.find_first_not_of("0123456789") == std::string_view::npos) {
    const auto seconds = parse_number<std::uint32_t>(text);
    return seconds ? std::chrono::seconds{*seconds} : forever;
  }
  const auto until = parse_http_date(text);
  if (!until) return {};
  return std::max<Duration>(*until - parse_http_date(trimmed(answer.date)).value_or(calendar_now()), {});
}

inline TryResult result_of(const HttpAnswer& answer) {
  // Gateways, logins and the check of the key give these without a look at what an earlier try did.
  constexpr std::array turned_away{301, 302, 307, 308, 401, 403, 404, 405, 407, 421, 422, 501, 505, 511};
  constexpr std::array too_soon{408, 425, 429};
  const auto among = [&](const auto& list) {
    return std::count(list.begin(), list.end(), answer.status) != 0;
  };

  if (answer.replayed && answer.status < 500) return TryResult::settled;
  if (among(turned_away)) return TryResult::refused;
  if (among(too_soon)) return TryResult::not_applied;
  // 409 says that the key is being worked on. A proxy may answer even 503 after passing the request on.
  if (answer.status == 409 || answer.status >= 500 || answer.status < 200) return TryResult::unknown;
  return TryResult::settled;
}

}  // namespace detail

/// Judges a response from a server that honours Idempotency-Key.
[[nodiscard]] inline RetryAdvice judge_http(const HttpAnswer& answer) {
  return {detail::result_of(answer), detail::pause_asked(answer)};
}

}  // namespace idem
