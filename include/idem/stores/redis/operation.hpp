#pragma once

#include <exception>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <idem/store/store.hpp>
#include <idem/stores/redis/endpoint.hpp>

namespace idem::redis::detail {

/// Why an operation has no answer.
struct Failure {
  enum class Kind {
    passing,  ///< Nothing was written, and another try may succeed.
    lasting,  ///< Nothing was written, and another try would fail too.
    full,     ///< Nothing was written, for lack of memory.
    unknown,  ///< The write may have applied.
  };

  /// What a link's exception means for an operation that surely wrote nothing.
  static Failure unwritten(const std::exception& error) {
    return {dynamic_cast<const Unavailable*>(&error) != nullptr ? Kind::passing : Kind::lasting,
            error.what()};
  }

  [[nodiscard]] std::exception_ptr exception() const {
    const std::string message = "idem: " + cause;
    if (kind == Kind::full) return std::make_exception_ptr(StoreFull{message});
    return std::make_exception_ptr(StoreError{message, kind == Kind::unknown ? Applied::maybe : Applied::no});
  }

  Kind kind;
  std::string cause;
};

/// A cluster node's word on where a key is served.
struct Redirect {
  Endpoint to;
  /// The key's slot is on the move, and `to` serves it only after ASKING.
  bool asking = false;
};

/// One read or conditional write, and what became of its latest try.
struct Operation {
  /// With the prefix.
  std::string key;
  /// None for a read.
  std::optional<Version> expected{};
  Duration ttl{};
  /// Never null, which C clients may not be given.
  std::string_view value = "";

  /// A read's entry is in `current`.
  PutResult result{};
  std::optional<Failure> failure{};
  std::optional<Redirect> redirect{};

  [[nodiscard]] bool is_write() const noexcept { return expected.has_value(); }
  [[nodiscard]] bool worth_retrying() const noexcept {
    return failure && failure->kind == Failure::Kind::passing;
  }
};

using Operations = std::span<Operation* const>;

/// Takes operations from the front, until there are `most` or their values reach `most_bytes`.
inline Operations take_some(Operations& operations, std::size_t most, std::size_t most_bytes) noexcept {
  std::size_t count = 0;
  for (std::size_t bytes = 0; count < most && count < operations.size() && bytes < most_bytes; ++count) {
    bytes += operations[count]->value.size();
  }
  return std::exchange(operations, operations.subspan(count)).first(count);
}

inline void fail_all(Operations operations, const Failure& failure) {
  for (Operation* operation : operations) operation->failure = failure;
}

}  // namespace idem::redis::detail
