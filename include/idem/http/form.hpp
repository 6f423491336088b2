#pragma once

// Queries, forms and multipart bodies. Whatever is malformed gives no result, so that it is compared as
// bytes.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/http/message.hpp>
#include <idem/http/syntax.hpp>

namespace idem::http {

/// One decoded field of a query or a form.
struct Field {
  std::string name;
  /// None if there was no equals sign.
  std::optional<std::string> value;
};

namespace detail {

inline constexpr std::string_view form_type = "application/x-www-form-urlencoded";
inline constexpr std::string_view multipart_type = "multipart/form-data";

inline bool read_disposition(std::string_view text, Part& part) {
  auto disposition = parse_parameterized(text);
  if (!disposition || !same_name(disposition->value, "form-data") || !part.name.empty()) return false;
  part.name = disposition->take("name");
  part.filename = disposition->take("filename");
  for (const Parameter& other : disposition->parameters) part.headers.push_back({other.name, other.value});
  return !part.name.empty();
}

inline std::optional<Part> parse_part(std::string_view text) {
  const std::size_t blank_line = text.find("\r\n\r\n");
  if (blank_line == std::string_view::npos) return std::nullopt;
  std::string_view lines = take(text, blank_line, 4);
  Part part{.content = text};
  while (!lines.empty()) {
    std::string_view line = take_until(lines, "\r\n");
    if (line.find(':') == std::string_view::npos) return std::nullopt;
    const std::string_view name = take_until(line, ":");
    if (!same_name(name, "Content-Disposition")) {
      part.headers.push_back({name, trimmed(line)});
    } else if (!read_disposition(line, part)) {
      return std::nullopt;
    }
  }
  if (part.name.empty()) return std::nullopt;
  return part;
}

}  // namespace detail

/// Calls `visit` with each field of a query or a form. False, perhaps after some calls, at a bad %-escape.
template <std::invocable<const Field&> Visitor>
bool for_each_field(std::string_view text, Visitor&& visit) {
  while (!text.empty()) {
    std::string_view pair = detail::take_until(text, "&");
    if (pair.empty()) continue;
    const bool has_value = pair.find('=') != std::string_view::npos;
    auto name = detail::percent_decoded(detail::take_until(pair, "="), ' ');
    auto value = detail::percent_decoded(pair, ' ');
    if (!name || !value) return false;
    visit(Field{std::move(*name), has_value ? std::move(value) : std::nullopt});
  }
  return true;
}

/// The parts of a multipart/form-data body, as views of it. None if it is malformed, or has text before the
/// first boundary or after the last.
[[nodiscard]] inline std::optional<std::vector<Part>> parse_multipart(std::string_view body,
                                                                      std::string_view boundary) {
  // With no line break in the boundary, near matches cannot overlap, so the search is linear.
  if (boundary.empty() || !detail::printable(boundary)) return std::nullopt;
  const std::string delimiter = fmt::format("\r\n--{}", boundary);
  if (body.starts_with("\r\n")) body.remove_prefix(2);
  if (!body.starts_with(std::string_view{delimiter}.substr(2))) return std::nullopt;
  body.remove_prefix(delimiter.size() - 2);
  std::vector<Part> parts;
  while (body.starts_with("\r\n")) {
    body.remove_prefix(2);
    auto part = detail::parse_part(detail::take_until(body, delimiter));
    if (!part) return std::nullopt;
    parts.push_back(std::move(*part));
  }
  if (!body.starts_with("--") || !detail::trimmed(body.substr(2)).empty()) return std::nullopt;
  return parts;
}

/// The values that a request's form, plain or multipart, gives to a field.
[[nodiscard]] inline std::vector<std::string> form_values(const Request& request, std::string_view name) {
  std::vector<std::string> values;
  const auto search = [&](const std::vector<Part>& parts) {
    for (const Part& part : parts) {
      if (part.name == name) values.emplace_back(part.content);
    }
  };
  search(request.parts);
  auto type = detail::parse_parameterized(request.header("Content-Type"));
  if (type && detail::same_name(type->value, detail::form_type)) {
    for_each_field(request.body, [&](const Field& field) {
      if (field.name == name) values.push_back(field.value.value_or(""));
    });
  } else if (type && detail::same_name(type->value, detail::multipart_type)) {
    if (const auto parts = parse_multipart(request.body, type->take("boundary"))) search(*parts);
  }
  return values;
}

}  // namespace idem::http
