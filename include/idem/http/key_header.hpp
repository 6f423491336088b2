#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <idem/http/message.hpp>
#include <idem/http/problem.hpp>
#include <idem/http/syntax.hpp>

namespace idem::http {

/// The most characters in a key or a token.
inline constexpr std::size_t max_key_length = 255;

namespace detail {

[[noreturn]] inline void refuse_key(std::string_view cause) {
  throw BadRequest(ProblemKind::key_malformed, fmt::format("The key {}.", cause));
}

/// An RFC 9651 string. No parameter is defined for it, so any that follow are ignored.
inline std::string unquoted_key(std::string_view item) {
  const std::size_t end = closing_quote(item, 0);
  if (end == item.size()) refuse_key("has no closing quote");
  const std::string_view after = item.substr(end + 1);
  if (!after.empty() && !after.starts_with(';')) refuse_key("has text after its closing quote");
  std::string key;
  for (std::size_t i = 1; i < end; ++i) {
    const bool escaped = item[i] == '\\';
    if (escaped) ++i;
    if (escaped && item[i] != '\\' && item[i] != '"')
      refuse_key("has a backslash that escapes neither a quote nor a backslash");
    key += item[i];
  }
  return key;
}

inline std::string key_in_item(std::string_view item) {
  if (!printable(item)) refuse_key("may hold only printable ASCII characters");
  const bool quoted = item.starts_with('"');
  if (!quoted && item.find('"') != std::string_view::npos) refuse_key("has a stray quote");
  std::string key = quoted ? unquoted_key(item) : std::string{item};
  if (key.empty()) refuse_key("is empty");
  if (key.size() > max_key_length)
    refuse_key(fmt::format("has {} characters; the limit is {}", key.size(), max_key_length));
  return key;
}

/// Collects the places where a request gives its key, which must agree.
class KeyReader {
 public:
  /// A proxy may have joined several header lines with commas.
  void read(std::string_view value) {
    // Dropping the comma would make "k," the same key as "k".
    if (trimmed(value).ends_with(',')) refuse_key("ends in a comma; quote a key that holds one");
    do {
      std::string key = key_in_item(take_item(value, ','));
      if (key_ && *key_ != key)
        refuse_key("is given more than once, with values that differ; quote a key that holds a comma");
      key_ = std::move(key);
    } while (!value.empty());
  }

  void read_header(const Request& request, std::string_view name) {
    for (const HeaderView& header : request.headers) {
      if (same_name(header.name, name)) read(header.value);
    }
  }

  [[nodiscard]] std::optional<std::string> key() && noexcept { return std::move(key_); }

 private:
  std::optional<std::string> key_;
};

}  // namespace detail

/// The key in an Idempotency-Key header's value, quoted or bare. Throws BadRequest, naming the cause.
[[nodiscard]] inline std::string parse_key(std::string_view value) {
  detail::KeyReader reader;
  reader.read(value);
  return *std::move(reader).key();
}

}  // namespace idem::http
