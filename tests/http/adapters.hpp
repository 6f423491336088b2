#pragma once

// Puts one handler behind each adapter, so that they all face the same tests.

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include <idem/idem.hpp>

#include "http/wire.hpp"
#include "support/catch.hpp"

/// Repeats the test for each adapter.
#define EACH_ADAPTER()                                                   \
  GENERATE(::idem::test::Adapter::httplib, ::idem::test::Adapter::beast, \
           ::idem::test::Adapter::beast_coroutine)

namespace idem::test {

enum class Adapter { httplib, beast, beast_coroutine };

inline std::string httplib_user(const httplib::Request& request) {
  return request.get_header_value("X-User");
}
inline std::string_view beast_user(const http::beast::Request& request) { return request["X-User"]; }

inline void fill(httplib::Response& out, const http::Response& response) {
  out.status = response.status;
  for (const http::Header& header : response.headers) out.set_header(header.name, header.value);
  out.body = response.body;
}

inline http::beast::Response for_beast(const http::Response& response) {
  http::beast::Response out;
  out.result(static_cast<unsigned>(response.status));
  for (const http::Header& header : response.headers) out.insert(header.name, header.value);
  out.body() = response.body;
  out.prepare_payload();
  return out;
}

/// Counts its runs, and answers 201 with "run 1", "run 2" and so on, unless `change` alters that or throws.
struct Orders {
  http::Response operator()() {
    const int run = ++runs;
    http::Response response{201, {{"Content-Type", "text/plain"}}, fmt::format("run {}", run)};
    if (change) change(run, response);
    return response;
  }

  std::function<void(int run, http::Response&)> change{};
  std::atomic<int> runs{0};
};

template <http::RoutePolicy P>
std::unique_ptr<WebServer> serve(Adapter adapter, const P& policy, Orders& orders,
                                 const http::RouteOptions& options = {}) {
  using http::beast::Request, http::beast::Response;
  if (adapter == Adapter::httplib) {
    const auto handler = [&](const httplib::Request&, httplib::Response& out) { fill(out, orders()); };
    return std::make_unique<HttplibServer>(http::guard(policy, httplib_user, handler, options));
  }
  if (adapter == Adapter::beast) {
    const auto handler = [&](const Request&) { return for_beast(orders()); };
    return std::make_unique<BeastServer>(
        BeastServer::PlainHandler{http::beast::guard(policy, beast_user, handler, options)});
  }
  const auto handler = [&](const Request&) -> asio::awaitable<Response> {
    co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
    co_return for_beast(orders());
  };
  return std::make_unique<BeastServer>(
      BeastServer::Handler{http::beast::guard(policy, beast_user, handler, options)});
}

/// A multipart body. Each part is its header lines, a blank line and its content.
inline std::string multipart(const std::string& boundary, const Lines& parts) {
  std::string body;
  for (const std::string& part : parts) body += fmt::format("--{}\r\n{}\r\n", boundary, part);
  return body + "--" + boundary + "--\r\n";
}

inline std::string text_part(const std::string& name, const std::string& content) {
  return fmt::format("Content-Disposition: form-data; name=\"{}\"\r\n\r\n{}", name, content);
}

inline std::string file_part(const std::string& filename, const std::string& type,
                             const std::string& content) {
  return fmt::format(
      "Content-Disposition: form-data; name=\"file\"; filename=\"{}\"\r\nContent-Type: {}\r\n\r\n{}",
      filename, type, content);
}

inline Call upload(const std::string& boundary, const Lines& parts) {
  return {.type = "multipart/form-data; boundary=" + boundary, .body = multipart(boundary, parts)};
}

inline Call form(const std::string& body) {
  return {.type = "application/x-www-form-urlencoded", .body = body};
}

}  // namespace idem::test
