#pragma once

// Each driver is a new database with durable commits, and wraps its C client library in the same few calls.
// A Statement is prepared once: `execute` gives the number of rows changed, `fetch` the first value, if any.
// A server's Pair is two statements in one round trip, of which one takes values; its `insert_all` adds keys
// that need no escaping in one, and gives how many were new.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <variant>

namespace bench {

/// The values of a statement's question marks.
using Parameters = std::initializer_list<std::variant<std::int64_t, std::string_view>>;

inline constexpr std::size_t most_parameters = 3;

}  // namespace bench
