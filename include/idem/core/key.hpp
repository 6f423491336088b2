#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <idem/core/bytes.hpp>
#include <idem/core/error.hpp>
#include <idem/core/key_hash.hpp>
#include <idem/core/text.hpp>

namespace idem {

class Key;

/// The most bytes that the parts of a key may hold together.
inline constexpr std::size_t max_key_bytes = 768;
/// The most parts that a key may have.
inline constexpr std::size_t max_key_parts = 32;

namespace detail {

template <class T, class... Candidates>
concept AnyOf = (std::same_as<T, Candidates> || ...);

/// Characters and bool are left out: 'a' could mean "a" or 97, and a bool is usually a slip.
template <class T>
concept Number = std::integral<T> && !AnyOf<T, bool, char, wchar_t, char8_t, char16_t, char32_t>;

struct Settings;

/// Whether a stored key spells the byte as %XX. Braces would choose a Redis Cluster slot.
constexpr bool needs_escape(char byte) noexcept {
  return byte < '!' || byte > '~' || byte == part_separator || byte == '%' || byte == '{' || byte == '}';
}

/// Copies `text`, and tells if it is sure to need no escape. The test is narrower than `needs_escape` so that
/// compilers make it on sixteen bytes in a few instructions.
inline bool copy_if_plain(char* out, std::string_view text) noexcept {
  using Block = std::array<signed char, 16>;
  const auto is_odd = [](signed char byte) {
    const auto from_lowest = static_cast<signed char>(byte - '&' - 128);
    return static_cast<signed char>(-(from_lowest > 'z' - '&' - 128) | -(byte == part_separator));
  };
  if (text.size() < sizeof(Block)) {
    signed char odd = 0;
    for (const char byte : text)
      odd = static_cast<signed char>(odd | is_odd(static_cast<signed char>(*out++ = byte)));
    return odd == 0;
  }
  Block odd{};
  const auto copy_block = [&](std::size_t start) {
    Block block;
    std::memcpy(block.data(), text.data() + start, sizeof block);
    std::memcpy(out + start, block.data(), sizeof block);
    for (std::size_t i = 0; i < block.size(); ++i)
      odd[i] = static_cast<signed char>(odd[i] | is_odd(block[i]));
  };
  const std::size_t last = text.size() - sizeof(Block);
  for (std::size_t start = 0; start < last; start += sizeof(Block)) copy_block(start);
  copy_block(last);
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(odd);
  return (halves[0] | halves[1]) == 0;
}

template <std::size_t Inline>
IDEM_APART void append_escaped(Buffer<Inline>& out, std::string_view text) {
  for (const char& byte : text) {
    if (!needs_escape(byte)) {
      out.push_back(byte);
    } else {
      out.append('%' + hex({&byte, 1}));
    }
  }
}

inline std::string unescaped(std::string_view text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      bytes += text[i];
      continue;
    }
    const auto byte = parse_number<unsigned char>(text.substr(i + 1, 2), 16);
    if (!byte || i + 2 >= text.size()) {
      throw InvalidArgument("idem: in a key's text, % must be followed by two hexadecimal digits");
    }
    bytes += static_cast<char>(*byte);
    i += 2;
  }
  return bytes;
}

}  // namespace detail

/// A string, an integer, an enum, or another Key, whose parts are spliced in.
template <class T>
concept KeyPart = detail::Text<T> || detail::Number<T> || std::is_enum_v<T> || std::same_as<T, Key>;

/// Names an operation by one or more parts: `{user_id, request_id}`. `42` and `"42"` are the same part.
/// Throws InvalidArgument if a part is empty or the key is past its limits.
class Key {
 public:
  template <KeyPart First, KeyPart... Rest>
  IDEM_INLINE Key(const First& first, const Rest&... rest) {  // NOLINT(google-explicit-constructor)
    add(first);
    (add(rest), ...);
  }

  /// Reads what `str` wrote.
  [[nodiscard]] static Key parse(std::string_view text) {
    Key key;
    for (const std::string& part : split(text)) key.add(part);
    return key;
  }

  /// The parts joined by colons, with %XX for each byte that is reserved or not printable ASCII.
  [[nodiscard]] std::string_view str() const noexcept { return text_.view(); }
  [[nodiscard]] std::vector<std::string> parts() const { return split(str()); }

  friend bool operator==(const Key& a, const Key& b) noexcept { return a.str() == b.str(); }

 private:
  friend struct detail::Settings;

  Key() = default;

  template <detail::Text T>
  IDEM_INLINE void add(const T& text) {
    const std::string_view part = detail::text_of(text);
    make_room(1, part.size());
    spell(text_.extend(part.size()), part);
  }
  /// Writes the last part at `start`, where there is room for it unless it needs escapes.
  IDEM_APART IDEM_FLATTEN void spell(char* start, std::string_view part) {
    hash_.add(detail::copy_if_plain(start, part) ? part : escape(start, part));
  }
  IDEM_APART std::string_view escape(const char* start, std::string_view part) {
    text_.cut_at(start);
    const std::size_t before = str().size();
    detail::append_escaped(text_, part);
    return str().substr(before);
  }
  template <detail::Number T>
  void add(T number) {
    std::array<char, 40> digits;
    add(std::string_view{digits.data(),
                         std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr});
  }
  template <class T>
    requires std::is_enum_v<T>
  void add(T enumerator) {
    add(+static_cast<std::underlying_type_t<T>>(enumerator));
  }
  void add(const Key& other) {
    make_room(other.parts_, other.bytes_);
    text_.append(other.str());
    hash_.add(other.hash_, other.parts_);
  }

  IDEM_INLINE void make_room(std::size_t parts, std::size_t bytes) {
    if (parts_ != 0) text_.push_back(detail::part_separator);
    parts_ += parts;
    bytes_ += bytes;
    if (bytes == 0 || bytes_ > max_key_bytes || parts_ > max_key_parts) [[unlikely]]
      refuse(bytes == 0);
  }

  [[noreturn]] IDEM_COLD void refuse(bool empty) const {
    if (empty) throw InvalidArgument(fmt::format("idem: part {} of the key is empty", parts_));
    throw InvalidArgument(
        fmt::format("idem: the key is too long: {} bytes in {} parts; the limit is {} bytes in {}", bytes_,
                    parts_, max_key_bytes, max_key_parts));
  }

  static std::vector<std::string> split(std::string_view text) {
    if (text.size() > 3 * max_key_bytes + max_key_parts) {
      throw InvalidArgument(
          fmt::format("idem: the text is too long for a key; the limit is {} bytes", max_key_bytes));
    }
    std::vector<std::string> parts;
    // One part past the limit is enough for `add` to refuse.
    for (std::size_t start = 0; start <= text.size() && parts.size() <= max_key_parts;) {
      const std::size_t end = std::min(text.find(detail::part_separator, start), text.size());
      parts.push_back(detail::unescaped(text.substr(start, end - start)));
      start = end + 1;
    }
    return parts;
  }

  detail::KeyHash hash_ = detail::KeyHash::begun();
  detail::Buffer<96> text_;
  std::size_t parts_ = 0;
  std::size_t bytes_ = 0;
};

/// Names a key, for use in several calls.
template <KeyPart First, KeyPart... Rest>
[[nodiscard]] Key key(const First& first, const Rest&... rest) {
  return Key{first, rest...};
}

/// What fmt prints.
inline std::string to_string(const Key& key) { return std::string{key.str()}; }

}  // namespace idem

template <>
struct fmt::formatter<idem::Key> : idem::detail::ToStringFormatter {};
