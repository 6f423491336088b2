#pragma once

// What is kept of a response. The stored form is: a format byte; the status; the count of headers, then
// each name and value; the count of removed headers, then each name; the body. Numbers and lengths are
// LEB128.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <idem/core/bytes.hpp>
#include <idem/core/codec.hpp>
#include <idem/http/message.hpp>

namespace idem::http {

/// Whether a handler's answer with this status says that nothing took effect, so that a retry runs.
constexpr bool is_retryable(int status) noexcept {
  return status >= 500 || status == 401 || status == 403 || status == 408 || status == 409 || status == 425 ||
         status == 429;
}

namespace detail {

inline constexpr std::string_view replayed_header = "Idempotent-Replayed";
inline constexpr std::uint8_t response_format = 1;

inline constexpr auto unstored_headers = std::to_array<std::string_view>(
    {// Cookies and credentials
     "Set-Cookie", "Set-Cookie2", "Cookie", "Authorization", "Proxy-Authorization", "WWW-Authenticate",
     "Proxy-Authenticate", "Authentication-Info", "Proxy-Authentication-Info", "X-Api-Key", "X-Auth-Token",
     "X-Access-Token", "X-Refresh-Token", "X-CSRF-Token", "X-XSRF-Token",
     // What belongs to one connection or one message
     "Connection", "Proxy-Connection", "Keep-Alive", "TE", "Trailer", "Transfer-Encoding", "Upgrade",
     "Content-Length", "Date", replayed_header});

inline bool named_by_connection(const Response& response, std::string_view name) noexcept {
  for (const Header& header : response.headers) {
    if (!same_name(header.name, "Connection")) continue;
    for (std::string_view names = header.value; !names.empty();) {
      if (same_name(take_item(names, ','), name)) return true;
    }
  }
  return false;
}

inline std::string encode(const Response& response, std::span<const std::string> secret_headers) {
  const auto stored = [&](const Header& header) {
    const auto is_it = [&](std::string_view name) { return same_name(name, header.name); };
    return std::ranges::none_of(unstored_headers, is_it) && std::ranges::none_of(secret_headers, is_it) &&
           !named_by_connection(response, header.name);
  };
  constexpr std::size_t usual_head_bytes = 128;
  std::string bytes;
  bytes.reserve(usual_head_bytes + response.body.size());
  bytes += static_cast<char>(response_format);
  idem::detail::append_varint(bytes, static_cast<std::uint64_t>(response.status));
  idem::detail::append_varint(bytes,
                              static_cast<std::uint64_t>(std::ranges::count_if(response.headers, stored)));
  for (const Header& header : response.headers) {
    if (!stored(header)) continue;
    idem::detail::append_sized(bytes, header.name);
    idem::detail::append_sized(bytes, header.value);
  }
  idem::detail::append_varint(bytes, response.removed_headers.size());
  for (const std::string& name : response.removed_headers) idem::detail::append_sized(bytes, name);
  bytes += response.body;
  return bytes;
}

inline Response decode(std::string_view bytes) {
  idem::detail::Reader reader{bytes};
  const std::uint8_t format = reader.byte();
  const std::uint64_t status = reader.varint();
  if (format != response_format || status < 100 || status > 999)
    throw UnreadableRecord("idem: the stored result is not an HTTP response in a format that is known here");
  Response response{static_cast<int>(status)};
  for (auto count = reader.varint(); count > 0; --count)
    response.headers.push_back({std::string{reader.sized()}, std::string{reader.sized()}});
  for (auto count = reader.varint(); count > 0; --count)
    response.removed_headers.emplace_back(reader.sized());
  response.body = reader.rest();
  return response;
}

/// A guarded route's result: a response in its stored form, or no bytes if it cannot be replayed.
struct Recording {
  std::string bytes;
};

}  // namespace detail
}  // namespace idem::http

template <>
struct idem::Codec<idem::http::detail::Recording> {
  static std::string_view encode(const http::detail::Recording& recording) {
    if (recording.bytes.empty()) throw InvalidArgument("idem: a streamed response cannot be stored");
    return recording.bytes;
  }
  static http::detail::Recording decode(std::string_view bytes) { return {std::string{bytes}}; }
};

/// Lets an operator settle a route's key with `resolve`.
template <>
struct idem::Codec<idem::http::Response> {
  static std::string encode(const http::Response& response) { return http::detail::encode(response, {}); }
  static http::Response decode(std::string_view bytes) { return http::detail::decode(bytes); }
};
