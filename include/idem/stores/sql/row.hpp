#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <idem/store/store.hpp>

namespace idem::detail::sql {

/// Microseconds since 1970, by the database's clock.
using Micros = std::int64_t;

/// The `expires_at` of a row that is kept for ever.
inline constexpr Micros never = std::numeric_limits<Micros>::max();

/// A row stays this long past its expiry. So a write that read the clock less long ago cannot have missed
/// the whole life of a row with a higher version.
inline constexpr Duration purge_lag = std::chrono::seconds{10};

/// A scan reads this many rows at a time, and fetches values over `largest_paged_value` one by one.
inline constexpr std::size_t page_rows = 500;
inline constexpr std::size_t largest_paged_value = 16384;

/// As a routine's `expected`, matches nothing, so that the routine only reads.
inline constexpr std::int64_t only_read = -1;

/// How a transaction's handler ended, which decides whether its writes stay.
enum class Handler { succeeded, failed };

/// A version as SQL's signed integers hold it. One that is too large matches no row.
constexpr std::int64_t to_column(Version version) noexcept {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(version.number(), never));
}

constexpr Version to_version(std::int64_t column) noexcept {
  return Version{static_cast<std::uint64_t>(column)};
}

/// A row of the store's table, which may have expired.
template <class Bytes>
struct BasicRow {
  Bytes key{};
  Bytes value{};
  std::int64_t version = 0;
  Micros written_at = 0;
  Micros expires_at = 0;
};

/// A row that was read. The default stands for a missing one.
struct Row : BasicRow<std::string> {
  [[nodiscard]] bool matches(Version expected, Micros now) const noexcept {
    return (expires_at > now ? to_version(version) : absent) == expected;
  }

  /// Gives the value away.
  [[nodiscard]] std::optional<Entry> take_entry(Micros now) {
    if (expires_at <= now) return std::nullopt;
    return Entry{std::move(value), to_version(version), Duration{std::max<Micros>(0, now - written_at)}};
  }
};

/// Rows in key order, with large values left empty, and the time by which to judge them.
struct Page {
  std::vector<Row> rows;
  Micros now = 0;
};

/// A row to write.
using NewRow = BasicRow<std::string_view>;

constexpr std::int64_t next_version(std::int64_t previous, Micros now) noexcept {
  return std::max(std::min(previous, never - 1) + 1, now);
}

/// What `write` makes of a row whose version is `previous`.
inline NewRow successor(std::int64_t previous, const Write& write, Micros now) noexcept {
  return {write.key, write.value, next_version(previous, now), now, plus(Duration{now}, write.ttl).count()};
}

/// A row that is rewritten may keep an expiry that is this much too late. A result then replaces its claim
/// without touching the index of expiries.
constexpr Micros expiry_slack(Duration ttl) noexcept { return ttl > longest_span ? 0 : ttl.count() / 1000; }

/// A ttl as the routines take it: zero means for ever.
constexpr std::int64_t to_column(Duration ttl) noexcept {
  return ttl > longest_span ? 0 : std::max<std::int64_t>(1, ttl.count());
}

}  // namespace idem::detail::sql
