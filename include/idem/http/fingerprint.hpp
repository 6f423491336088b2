#pragma once

// A request's fingerprint. Records hold it, so what is written here for a given request must never change.

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <idem/core/fingerprint.hpp>
#include <idem/http/canonical.hpp>
#include <idem/http/form.hpp>
#include <idem/http/json_fingerprint.hpp>
#include <idem/http/message.hpp>

namespace idem::http {
namespace detail {

/// Writes what `text` parsed as, or else its bytes. The tags keep the two apart.
inline void write_parsed(Canonical& out, const std::optional<Fingerprint>& parsed, std::string_view text) {
  out.text(parsed ? 'p' : 'b', (parsed ? *parsed : idem::fingerprint(text)).bytes());
}

/// Segment by segment, since an escaped slash is not a slash.
inline std::optional<Fingerprint> path_fingerprint(std::string_view path) {
  Canonical out;
  out.tag(path.ends_with('/') ? '/' : '.');
  while (!path.empty()) {
    const auto segment = percent_decoded(take_until(path, "/"));
    if (!segment) return std::nullopt;
    out.text(*segment);
  }
  return out.fingerprint();
}

/// `item[][id]` and `item[][count]` fill one array between them, so they keep their order as one name would.
inline void start_field(Canonical& out, std::string_view name) {
  out.member(name.substr(0, name.find("[]")));
  out.text(name);
}

/// Frameworks disagree on the value in `a=x=y`, so it is not another spelling of `a=x%3Dy`.
inline bool has_ambiguous_field(std::string_view text) noexcept {
  while (!text.empty()) {
    if (std::ranges::count(take_until(text, "&"), '=') > 1) return true;
  }
  return false;
}

/// Whether form encoders leave `byte` unescaped.
inline bool is_bare_in_forms(char byte) noexcept {
  static constexpr auto bare = [] {
    std::array<bool, 256> table{};
    std::fill(&table['!'], &table['~' + 1], true);
    for (const char escaped : std::string_view{"\"'`{}<>\\^|#"})
      table[static_cast<unsigned char>(escaped)] = false;
    return table;
  }();
  return bare[static_cast<unsigned char>(byte)];
}

inline std::optional<Fingerprint> form_fingerprint(std::string_view text) {
  if (has_ambiguous_field(text)) return std::nullopt;
  Canonical out;
  const Canonical::Set fields = out.open();
  const bool parsed = for_each_field(text, [&](const Field& field) {
    start_field(out, field.name);
    out.text(field.value ? '=' : '&', field.value ? std::string_view{*field.value} : std::string_view{});
  });
  if (!parsed) return std::nullopt;
  out.close(fields);
  return out.fingerprint();
}

/// Naming UTF-8, or its subset ASCII, says nothing new.
inline void write_media_type(Canonical& out, const std::optional<Parameterized>& type,
                             std::string_view text) {
  if (!type) return out.text('b', text);
  out.text('p', lowered(type->value));
  const Canonical::Set parameters = out.open();
  for (const auto& [name, value] : type->parameters) {
    const bool charset = same_name(name, "charset");
    if (charset && (same_name(value, "utf-8") || same_name(value, "utf8") || same_name(value, "us-ascii")))
      continue;
    out.member(lowered(name));
    out.text(charset ? lowered(value) : std::string{value});
  }
  out.close(parameters);
}

inline void write_part(Canonical& out, const Part& part) {
  start_field(out, part.name);
  out.text(part.filename);
  out.text(idem::fingerprint(part.content).bytes());
  const Canonical::Set headers = out.open();
  for (const auto& [name, value] : part.headers) {
    if (same_name(name, "Content-Length")) continue;
    out.member(lowered(name));
    write_media_type(out, same_name(name, "Content-Type") ? parse_parameterized(value) : std::nullopt, value);
  }
  out.close(headers);
}

inline Fingerprint parts_fingerprint(const std::vector<Part>& parts) {
  Canonical out;
  const Canonical::Set all = out.open();
  for (const Part& part : parts) write_part(out, part);
  out.close(all);
  return out.fingerprint();
}

inline bool is_json(std::string_view type) noexcept {
  const auto cut = type.find_last_of("/+");
  return cut != std::string_view::npos && same_name(type.substr(cut + 1), "json");
}

/// The fingerprint of a body by its content, if it has a type that is known here and it parses as that.
/// A boundary is only spelling, so it is taken out of `type`.
inline std::optional<Fingerprint> content_fingerprint(const Request& request, Parameterized& type) {
  if (is_json(type.value)) return json_fingerprint(request.body);
  if (same_name(type.value, form_type)) {
    // `curl -d` gives this type to any text, where "a+b" is not "a b" and order counts.
    return std::ranges::all_of(request.body, [](char byte) { return is_bare_in_forms(byte); })
               ? form_fingerprint(request.body)
               : std::nullopt;
  }
  if (!same_name(type.value, multipart_type)) return std::nullopt;
  const auto parts = parse_multipart(request.body, Parameterized{type}.take("boundary"));
  if (!parts) return std::nullopt;
  type.take("boundary");
  return parts_fingerprint(*parts);
}

inline void write_body(Canonical& out, const Request& request) {
  const std::string_view type_text = request.header("Content-Type");
  auto type = parse_parameterized(type_text);
  if (request.parts.empty()) {
    write_parsed(out, type ? content_fingerprint(request, *type) : std::nullopt, request.body);
  } else {
    write_parsed(out, parts_fingerprint(request.parts), {});
    if (type) type->take("boundary");
  }
  write_media_type(out, type, type_text);
}

}  // namespace detail

/// The fingerprint of a request's method, path, query, content type and body, and of the headers named in
/// `compared_headers`. Throws BadRequest if a JSON body is nested too deeply.
[[nodiscard]] inline Fingerprint request_fingerprint(const Request& request,
                                                     std::span<const std::string> compared_headers = {}) {
  detail::Canonical out;
  out.text(request.method);
  std::string_view query = request.target;
  const std::string_view path = detail::take_until(query, "?");
  detail::write_parsed(out, detail::path_fingerprint(path), path);
  detail::write_parsed(out, detail::form_fingerprint(query), query);
  detail::write_body(out, request);

  const detail::Canonical::Set headers = out.open();
  for (const std::string& name : compared_headers) {
    for (const HeaderView& header : request.headers) {
      if (!detail::same_name(header.name, name)) continue;
      out.member(detail::lowered(name));
      out.text(header.value);
    }
  }
  out.close(headers);
  return out.fingerprint();
}

}  // namespace idem::http
