#pragma once

// Requests and responses as the guard sees them, whatever the framework.

#include <string>
#include <string_view>
#include <vector>

#include <idem/http/syntax.hpp>

namespace idem::http {

/// One header line of a request.
struct HeaderView {
  std::string_view name;
  std::string_view value;
};

/// One part of a multipart/form-data body.
struct Part {
  std::string_view name{};
  std::string_view filename{};
  std::string_view content{};
  /// Its Content-Type, and whatever else describes it, apart from its name and file name.
  std::vector<HeaderView> headers{};
};

/// Views of a framework's request.
struct Request {
  /// The first value of a header, whatever the case of its name; empty if there is none.
  [[nodiscard]] std::string_view header(std::string_view name) const noexcept {
    for (const HeaderView& line : headers) {
      if (detail::same_name(line.name, name)) return line.value;
    }
    return {};
  }

  std::string_view method{};
  /// The path and query as they were sent, not decoded.
  std::string_view target{};
  std::vector<HeaderView> headers{};
  std::string_view body{};
  /// Only for a framework that takes a multipart body apart and does not keep it.
  std::vector<Part> parts{};
};

/// One header line of a response.
struct Header {
  std::string name;
  std::string value;

  friend bool operator==(const Header&, const Header&) = default;
};

/// What a handler or the guard answers.
struct Response {
  int status = 200;
  /// These replace any headers of the same name that middleware has already set.
  std::vector<Header> headers{};
  std::string body{};
  /// The names of headers that middleware had set and the handler took away.
  std::vector<std::string> removed_headers{};
  /// The body is produced after the handler returns, so duplicates are told that it cannot be replayed.
  bool streamed = false;

  friend bool operator==(const Response&, const Response&) = default;
};

}  // namespace idem::http
