#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/core/error.hpp>
#include <idem/core/text.hpp>
#include <idem/core/url.hpp>
#include <idem/stores/redis/connection.hpp>
#include <idem/stores/redis/endpoint.hpp>

namespace idem::redis::detail {

using idem::detail::take_until;

/// What a Redis URL says.
struct Url {
  /// The server, the seeds of a cluster, or the Sentinels.
  std::vector<Endpoint> endpoints;
  /// The name under which Sentinels monitor the primary; empty without them.
  std::string service;
  Login login;
  bool tls = false;
};

/// No part of the URL is quoted: in a malformed one, any part may be the password.
[[noreturn]] inline void refuse_url(const std::string& why) {
  throw InvalidArgument("idem: a Redis URL " + why);
}

inline std::string unescaped(std::string_view text) {
  std::optional<std::string> plain = idem::detail::percent_decoded(text);
  if (!plain) refuse_url("writes a percent sign as %25");
  return std::move(*plain);
}

/// "user:password" or, as redis-cli reads it, a lone password.
inline Login parse_login(std::string_view text) {
  // In "host?password=a@b", the host would be "b".
  if (text.find('=', text.find('?')) != std::string_view::npos)
    refuse_url("takes no parameters, and writes a password's '?' as %3F");
  const bool has_user = text.find(':') != std::string_view::npos;
  std::string user = has_user ? unescaped(take_until(text, ":")) : "";
  return {std::move(user), unescaped(text)};
}

inline unsigned parse_database(std::string_view text) {
  const auto number = text.empty() ? 0U : idem::detail::parse_number<unsigned>(text);
  if (!number) refuse_url("names its database by a number");
  return *number;
}

inline Endpoint parse_endpoint(std::string_view text, std::uint16_t default_port) {
  const bool bracketed = text.starts_with('[') && text.find(']') != std::string_view::npos;
  const std::string_view host = bracketed ? take_until(text, "]").substr(1) : take_until(text, ":");
  if (bracketed && text.starts_with(':')) text.remove_prefix(1);
  if (host.empty() || host.find_first_of(std::string_view{"[ \0", 3}) != std::string_view::npos)
    refuse_url("needs a host");
  const auto port = text.empty() ? default_port : idem::detail::parse_number<std::uint16_t>(text);
  if (!port || *port == 0) refuse_url("takes a port from 1 to 65535, and an IPv6 address in brackets");
  return {std::string{host}, *port};
}

/// Reads "[login@]/path".
inline Url parse_socket_address(std::string_view text) {
  Url url;
  if (const auto at = text.find("@/"); !text.starts_with('/') && at != std::string_view::npos) {
    url.login = parse_login(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  if (!text.starts_with('/')) refuse_url("for a Unix socket needs an absolute path");
  url.endpoints.push_back({unescaped(take_until(text, "?"))});
  if (!text.empty() && take_until(text, "=") != "db")
    refuse_url("for a Unix socket takes no parameter but db");
  url.login.database = parse_database(text);
  return url;
}

/// Reads "[login@]host[:port][,host[:port]...][/service][/database]".
inline Url parse_network_address(std::string_view text, bool sentinel) {
  Url url;
  // The last '@', so that a password pasted without escapes still stays whole.
  if (const auto at = text.rfind('@'); at != std::string_view::npos) {
    url.login = parse_login(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  if (text.find_first_of("?#") != std::string_view::npos) refuse_url("takes no parameters: see RedisOptions");
  std::string_view hosts = take_until(text, "/");
  do {
    url.endpoints.push_back(
        parse_endpoint(idem::detail::trimmed(take_until(hosts, ",")), sentinel ? 26379 : 6379));
  } while (!hosts.empty());
  if (sentinel) url.service = unescaped(take_until(text, "/"));
  if (sentinel && url.service.empty()) refuse_url("for Sentinel needs the service's name after the hosts");
  url.login.database = parse_database(text);
  return url;
}

/// Throws InvalidArgument on a malformed URL.
inline Url parse_url(std::string_view text) {
  text = idem::detail::trimmed(text);
  std::string scheme{take_until(text, "://")};
  for (char& letter : scheme)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter;
  if (scheme == "unix" || scheme == "redis+unix") return parse_socket_address(text);
  const bool sentinel = scheme.ends_with("+sentinel");
  if (sentinel) scheme.resize(scheme.rfind('+'));
  const bool tls = scheme == "rediss" || scheme == "valkeys";
  if (!tls && scheme != "redis" && scheme != "valkey") {
    refuse_url("starts with redis://, rediss://, redis+sentinel://, rediss+sentinel:// or unix://");
  }
  Url url = parse_network_address(text, sentinel);
  url.tls = tls;
  return url;
}

}  // namespace idem::redis::detail
