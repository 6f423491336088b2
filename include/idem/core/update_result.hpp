#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include <idem/core/text.hpp>
#include <idem/core/version.hpp>

namespace idem {

/// What became of a versioned write.
enum class UpdateStatus {
  applied,
  conflict,  ///< The value has another version; for `create`, it exists.
  missing,
  declined,  ///< The update's function chose to change nothing.
};

/// The enumerator's name.
constexpr std::string_view to_string(UpdateStatus status) {
  constexpr std::array names{"applied", "conflict", "missing", "declined"};
  return names.at(static_cast<std::size_t>(status));
}

/// The answer to a versioned write. True if applied.
class UpdateResult {
 public:
  explicit UpdateResult(UpdateStatus status, Version version = absent) noexcept
      : status_(status), version_(version) {}

  [[nodiscard]] UpdateStatus status() const noexcept { return status_; }
  /// The new version if applied, else the one that was found. `absent` if the value is missing, or if the
  /// store's reply was lost and another write has followed already.
  [[nodiscard]] Version version() const noexcept { return version_; }
  explicit operator bool() const noexcept { return status_ == UpdateStatus::applied; }

 private:
  UpdateStatus status_;
  Version version_;
};

/// What fmt prints: the status.
inline std::string_view to_string(const UpdateResult& result) { return to_string(result.status()); }

}  // namespace idem

template <>
struct fmt::formatter<idem::UpdateStatus> : idem::detail::ToStringFormatter {};
template <>
struct fmt::formatter<idem::UpdateResult> : idem::detail::ToStringFormatter {};
