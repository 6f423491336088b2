#pragma once

// Reading requests and writing answers. Nothing here is about idempotency.

#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <regex>
#include <sstream>
#include <string>

#include <httplib.h>
#include <nlohmann/json.hpp>

#include <idem/content_key.hpp>

namespace shop {

using httplib::Request;
using httplib::Response;
using Json = nlohmann::json;

/// Stands in for a real login: each secret is an account. Keys are stored readably, so they get its SHA-256.
inline std::optional<idem::Key> owner_of(const std::string& secret) {
  if (secret.empty()) return std::nullopt;
  std::istringstream content{secret};
  return idem::content_key(content);
}

inline std::string header_match(const Request& request, const char* name, const std::regex& pattern) {
  const std::string value = request.get_header_value(name);
  std::smatch match;
  return std::regex_search(value, match, pattern) ? match.str(1) : "";
}

inline std::string session_of(const Request& request) {
  static const std::regex cookie{"(?:^|; ?)shop_session=([0-9a-f]{32})"};
  return header_match(request, "Cookie", cookie);
}

inline std::optional<idem::Key> customer_of(const Request& request) { return owner_of(session_of(request)); }

inline std::optional<idem::Key> account_of(const Request& request) {
  static const std::regex bearer{"^Bearer {1,8}([!-~]{1,200})$", std::regex::icase};
  return owner_of(header_match(request, "Authorization", bearer));
}

/// A form's field, if it is a whole number from 1 to `most`.
inline std::optional<int> form_number(const Request& request, const char* name, int most) {
  const std::string text = request.get_param_value(name);
  int number = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number < 1 || number > most)
    return std::nullopt;
  return number;
}

/// A JSON body's member, if it is a whole number that is not negative.
inline std::optional<int> json_number(const Request& request, const char* name) {
  const Json body = Json::parse(request.body, nullptr, false);
  const auto member = body.find(name);
  if (member == body.end() || !member->is_number_unsigned()) return std::nullopt;
  if (member->get<std::uint64_t>() > std::numeric_limits<int>::max()) return std::nullopt;
  return member->get<int>();
}

inline void send(Response& response, int status, const std::string& body, const char* type) {
  response.status = status;
  response.set_content(body, type);
}

inline void send_json(Response& response, int status, const Json& body) {
  send(response, status, body.dump() + '\n', "application/json");
}

inline void send_problem(Response& response, int status, const std::string& detail) {
  send(response, status, Json{{"status", status}, {"detail", detail}}.dump() + '\n',
       "application/problem+json");
}

}  // namespace shop
