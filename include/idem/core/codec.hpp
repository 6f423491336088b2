#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <idem/core/bytes.hpp>
#include <idem/core/error.hpp>
#include <idem/core/text.hpp>

namespace idem {

/// Turns a result into stored bytes and back. Specialise it for a type of your own, with
/// `static std::string encode(const T&)` and `static T decode(std::string_view)`; either may throw.
template <class T>
struct Codec {};

/// A type that has a Codec.
template <class T>
concept Codable = requires(const T& value, std::string_view bytes) {
  { Codec<T>::encode(value) } -> std::convertible_to<std::string_view>;
  { Codec<T>::decode(bytes) } -> std::same_as<T>;
};

template <>
struct Codec<std::string> {
  static std::string_view encode(const std::string& value) noexcept { return value; }
  static std::string decode(std::string_view bytes) { return std::string{bytes}; }
};

/// Integers are decimal text, so a wider type reads what a narrower one stored.
template <std::integral T>
struct Codec<T> {
  static std::string encode(T value) { return std::to_string(Wide{value}); }
  static T decode(std::string_view bytes) {
    const auto number = detail::parse_number<Wide>(bytes);
    if (!number || Wide{static_cast<T>(*number)} != *number) {
      throw UnreadableRecord("idem: the stored value is not an integer of the type asked for");
    }
    return static_cast<T>(*number);
  }

 private:
  using Wide = std::conditional_t<std::is_signed_v<T>, long long, unsigned long long>;
};

/// Floating-point numbers are the bits of a double, which keeps every value exact.
template <class T>
  requires std::same_as<T, float> || std::same_as<T, double>
struct Codec<T> {
  static std::string encode(T value) {
    return fmt::format("f{:016x}", std::bit_cast<std::uint64_t>(double{value}));
  }
  static T decode(std::string_view bytes) {
    const auto bits =
        bytes.starts_with('f') ? detail::parse_number<std::uint64_t>(bytes.substr(1), 16) : std::nullopt;
    if (!bits) throw UnreadableRecord("idem: the stored value is not a floating-point number");
    return static_cast<T>(std::bit_cast<double>(*bits));
  }
};

/// Whether `char` has a sign differs between machines; its stored form must not.
template <>
struct Codec<char> {
  static std::string encode(char value) {
    return Codec<unsigned char>::encode(static_cast<unsigned char>(value));
  }
  static char decode(std::string_view bytes) {
    return static_cast<char>(Codec<unsigned char>::decode(bytes));
  }
};

template <class T>
  requires std::is_enum_v<T>
struct Codec<T> {
  static std::string encode(T value) { return Codec<Number>::encode(static_cast<Number>(value)); }
  static T decode(std::string_view bytes) { return static_cast<T>(Codec<Number>::decode(bytes)); }

 private:
  using Number = std::underlying_type_t<T>;
};

template <Codable T>
struct Codec<std::optional<T>> {
  static std::string encode(const std::optional<T>& value) {
    std::string bytes;
    if (value) detail::append_sized(bytes, Codec<T>::encode(*value));
    return bytes;
  }
  static std::optional<T> decode(std::string_view bytes) {
    if (bytes.empty()) return std::nullopt;
    detail::Reader reader{bytes};
    std::optional<T> value{std::in_place, Codec<T>::decode(reader.sized())};
    reader.expect_end();
    return value;
  }
};

template <Codable T>
struct Codec<std::vector<T>> {
  static std::string encode(const std::vector<T>& values) {
    if constexpr (holds_bytes) {
      return {reinterpret_cast<const char*>(values.data()), values.size()};
    } else {
      std::string bytes;
      for (const auto& value : values) detail::append_sized(bytes, Codec<T>::encode(value));
      return bytes;
    }
  }
  static std::vector<T> decode(std::string_view bytes) {
    if constexpr (holds_bytes) {
      const auto* const first = reinterpret_cast<const T*>(bytes.data());
      return std::vector<T>(first, first + bytes.size());
    } else {
      std::vector<T> values;
      for (detail::Reader reader{bytes}; !reader.empty();) values.push_back(Codec<T>::decode(reader.sized()));
      return values;
    }
  }

 private:
  static constexpr bool holds_bytes =
      std::same_as<T, char> || std::same_as<T, unsigned char> || std::same_as<T, std::byte>;
};

namespace detail {

template <class Tuple, Codable... Members>
struct TupleCodec {
  static std::string encode(const Tuple& tuple) {
    std::string bytes;
    std::apply(
        [&](const Members&... members) { (append_sized(bytes, Codec<Members>::encode(members)), ...); },
        tuple);
    return bytes;
  }
  static Tuple decode(std::string_view bytes) {
    Reader reader{bytes};
    Tuple tuple{Codec<Members>::decode(reader.sized())...};
    reader.expect_end();
    return tuple;
  }
};

/// Decodes stored bytes, giving whatever the Codec throws one type.
template <Codable T>
T decode_value(std::string_view bytes) {
  try {
    return Codec<T>::decode(bytes);
  } catch (const UnreadableRecord&) {
    throw;
  } catch (const std::exception& error) {
    throw UnreadableRecord(fmt::format("idem: the stored value cannot be decoded: {}", error.what()));
  }
}

}  // namespace detail

template <Codable A, Codable B>
struct Codec<std::pair<A, B>> : detail::TupleCodec<std::pair<A, B>, A, B> {};

template <Codable... Members>
struct Codec<std::tuple<Members...>> : detail::TupleCodec<std::tuple<Members...>, Members...> {};

/// What a guarded handler may return: nothing, or a Codable value. A coroutine's task is neither.
template <class T>
concept Result = std::is_void_v<T> || Codable<T>;

}  // namespace idem
