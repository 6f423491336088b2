#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include <idem/core/error.hpp>
#include <idem/core/text.hpp>

namespace idem {

/// Names one write to one key. Versions of a key strictly rise, also across erase and expiry.
class Version {
 public:
  /// The same as `idem::absent`.
  constexpr Version() = default;
  constexpr explicit Version(std::uint64_t number) noexcept : number_(number) {}

  /// Reads what `str` or `etag` wrote, also as a weak ETag. Throws InvalidArgument on anything else.
  [[nodiscard]] static Version parse(std::string_view text) {
    text = detail::trimmed(text);
    if (text.starts_with("W/\"")) text.remove_prefix(2);
    if (text.size() >= 2 && text.front() == '"' && text.back() == '"') text = text.substr(1, text.size() - 2);
    const auto number = detail::parse_number<std::uint64_t>(text);
    if (!number) throw InvalidArgument("idem: a version is one decimal number, bare or in double quotes");
    return Version{*number};
  }

  [[nodiscard]] constexpr std::uint64_t number() const noexcept { return number_; }
  /// For a form field.
  [[nodiscard]] std::string str() const { return std::to_string(number_); }
  /// For an ETag header.
  [[nodiscard]] std::string etag() const { return '"' + str() + '"'; }

  friend constexpr auto operator<=>(Version, Version) = default;

 private:
  std::uint64_t number_ = 0;
};

/// The version of a key that has no entry.
inline constexpr Version absent{};

/// What fmt prints.
inline std::string to_string(Version version) { return version.str(); }

}  // namespace idem

template <>
struct fmt::formatter<idem::Version> : idem::detail::ToStringFormatter {};
