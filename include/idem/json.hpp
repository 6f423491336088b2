#pragma once

// Makes every type with nlohmann's `to_json` and `from_json` a result, a value and a fingerprint part.

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <idem/core/codec.hpp>
#include <idem/core/json_nesting.hpp>

namespace idem {
namespace detail {

/// Types that keep their built-in encoding, so that including this header changes no stored bytes.
template <class T>
inline constexpr bool has_built_in_codec = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <class T>
inline constexpr bool has_built_in_codec<std::optional<T>> = true;
template <class T>
inline constexpr bool has_built_in_codec<std::vector<T>> = true;
template <class A, class B>
inline constexpr bool has_built_in_codec<std::pair<A, B>> = true;
template <class... Members>
inline constexpr bool has_built_in_codec<std::tuple<Members...>> = true;

/// An ordered_json must come back with its members in their order.
template <class T>
using JsonFor = std::conditional_t<std::same_as<T, nlohmann::ordered_json>, T, nlohmann::json>;

/// A string of any allocator, or a view of one. Its fingerprint stays that of its characters.
template <class T>
concept PlainText = Text<T> && requires { typename T::traits_type; };

template <class T>
concept JsonConvertible = std::is_class_v<T> && !has_built_in_codec<T> && !PlainText<T> &&
                          std::constructible_from<JsonFor<T>, const T&> && requires(const JsonFor<T>& json) {
                            { json.template get<T>() } -> std::same_as<T>;
                          };

/// nlohmann parses to any depth, but copies and encodes by recursion, so a client could overflow the stack.
template <class Json>
  requires std::same_as<Json, JsonFor<Json>>
void require_shallow(const Json& json, std::size_t depth = 0) {
  if (!json.is_structured()) return;
  if (depth == max_json_nesting)
    throw InvalidArgument(
        fmt::format("idem: the JSON is nested too deeply; the limit is {}", max_json_nesting));
  for (const Json& member : json) require_shallow(member, depth + 1);
}

}  // namespace detail

/// Stored as CBOR, which unlike JSON text keeps NaN and strings that are not UTF-8.
template <detail::JsonConvertible T>
struct Codec<T> {
  static std::string encode(const T& value) {
    if constexpr (std::same_as<T, Json>) {
      detail::require_shallow(value);
      std::string bytes;
      Json::to_cbor(value, bytes);
      return bytes;
    } else {
      return Codec<Json>::encode(Json(value));
    }
  }
  static T decode(std::string_view bytes) {
    return Json::from_cbor(bytes, true, true, Json::cbor_tag_handler_t::store).template get<T>();
  }

 private:
  using Json = detail::JsonFor<T>;
};

}  // namespace idem
