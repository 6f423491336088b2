#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <idem/idem.hpp>

#include "board.hpp"

namespace idem::test::faults {

/// Runs one statement in the handler's transaction, or throws.
using Execute = std::function<void(const std::string& sql)>;
using Transfer = std::function<std::int64_t(const Execute&)>;

/// A store opened by URL.
struct Backend {
  AnyStore store;
  /// Empty for a store without transactions.
  std::function<Outcome<std::int64_t>(std::int64_t request, const Transfer&)> transact;
};

/// A URL without a scheme is the path of a SQLite file.
Backend open_backend(const std::string& url, Board& board);

}  // namespace idem::test::faults
