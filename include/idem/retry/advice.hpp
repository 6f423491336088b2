#pragma once

#include <idem/core/time.hpp>

namespace idem {

/// What one try's answer says about the operation.
enum class TryResult {
  settled,      ///< This is the operation's own answer, a success or not.
  refused,      ///< This try had no effect, and another would fare no better.
  not_applied,  ///< This try had no effect, but another may.
  unknown,      ///< This try or an earlier one may have taken effect, or may yet.
};

/// A judgement of one try.
struct RetryAdvice {
  TryResult result = TryResult::unknown;
  /// The least pause that the server asked for.
  Duration retry_after{};
};

}  // namespace idem
