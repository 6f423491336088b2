#pragma once

// A client that sends exactly the bytes it is given, and a server for each framework, all on loopback.

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>

#include <idem/http/beast.hpp>
#include <idem/http/httplib.hpp>

#include "support/eventually.hpp"

namespace idem::test {

namespace asio = boost::asio;
namespace wire = boost::beast::http;
using Lines = std::vector<std::string>;

/// A request. An empty key, user or type is left out.
struct Call {
  std::string key = "k1";
  std::string user = "ann";
  std::string method = "POST";
  std::string target = "/orders";
  std::string type = "application/json";
  std::string body = "{}";
  Lines lines{};

  [[nodiscard]] std::string bytes() const {
    std::string head =
        fmt::format("{} {} HTTP/1.1\r\nHost: test\r\nContent-Length: {}\r\n", method, target, body.size());
    if (!key.empty()) head += "Idempotency-Key: " + key + "\r\n";
    if (!user.empty()) head += "X-User: " + user + "\r\n";
    if (!type.empty()) head += "Content-Type: " + type + "\r\n";
    for (const std::string& line : lines) head += line + "\r\n";
    return head + "\r\n" + body;
  }
};

struct Reply {
  [[nodiscard]] int status() const { return static_cast<int>(message.result_int()); }
  [[nodiscard]] const std::string& body() const { return message.body(); }
  [[nodiscard]] bool replayed() const { return values("Idempotent-Replayed") == Lines{"true"}; }

  [[nodiscard]] Lines values(const std::string& name) const {
    Lines found;
    for (auto [line, end] = message.equal_range(name); line != end; ++line) found.emplace_back(line->value());
    return found;
  }

  /// "422 urn:idem:mismatch" for a well-formed problem; otherwise "201 run 1" or "201 run 1, replayed".
  [[nodiscard]] std::string summary() const {
    if (values("Content-Type") != Lines{"application/problem+json"})
      return fmt::format("{} {}{}", status(), body(), replayed() ? ", replayed" : "");
    const auto problem = nlohmann::json::parse(body());
    if (problem.at("status") != status() || !problem.at("title").is_string()) return body();
    return fmt::format("{} {}", status(), problem.at("type").get<std::string>());
  }

  /// Every header and the body.
  [[nodiscard]] std::string text() const {
    std::string all = body();
    for (const auto& line : message) all.append(line.name_string()).append(line.value());
    return all;
  }

  http::beast::Response message;
};

/// One connection.
class Connection {
 public:
  explicit Connection(std::uint16_t port) { socket_.connect({asio::ip::address_v4::loopback(), port}); }

  void write(const Call& call) { asio::write(socket_, asio::buffer(call.bytes())); }

  Reply read() {
    wire::response_parser<wire::string_body> parser;
    parser.body_limit(std::uint64_t{1} << 30);
    wire::read(socket_, buffer_, parser);
    return {parser.release()};
  }

 private:
  asio::io_context context_;
  asio::ip::tcp::socket socket_{context_};
  boost::beast::flat_buffer buffer_;
};

class WebServer {
 public:
  WebServer() = default;
  WebServer(const WebServer&) = delete;
  WebServer& operator=(const WebServer&) = delete;
  virtual ~WebServer() = default;

  [[nodiscard]] virtual std::uint16_t port() const = 0;

  Reply send(const Call& call = {}) const {  // NOLINT(modernize-use-nodiscard)
    Connection connection{port()};
    connection.write(call);
    return connection.read();
  }
};

/// Sends to one handler every POST and PUT that `prepare` has no route for.
class HttplibServer final : public WebServer {
 public:
  explicit HttplibServer(const httplib::Server::Handler& handler,
                         const std::function<void(httplib::Server&)>& prepare = {}) {
    if (prepare) prepare(server_);
    server_.Post(".*", handler).Put(".*", handler);
    port_ = static_cast<std::uint16_t>(server_.bind_to_any_port("127.0.0.1"));
    thread_ = std::jthread{[this] { server_.listen_after_bind(); }};
    if (!eventually([this] { return server_.is_running(); })) throw std::runtime_error{"no server started"};
  }
  ~HttplibServer() override { server_.stop(); }

  [[nodiscard]] std::uint16_t port() const override { return port_; }

 private:
  httplib::Server server_;
  std::uint16_t port_ = 0;
  std::jthread thread_;
};

/// Sends every request to one handler. It has several threads, since some handlers block.
class BeastServer final : public WebServer {
 public:
  using Handler = std::function<asio::awaitable<http::beast::Response>(const http::beast::Request&)>;
  using PlainHandler = std::function<http::beast::Response(const http::beast::Request&)>;

  explicit BeastServer(Handler handler, int threads = 4) : handler_(std::move(handler)) {
    asio::co_spawn(context_, accept_all(), asio::detached);
    for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { context_.run(); });
  }
  explicit BeastServer(PlainHandler handler)
      : BeastServer(Handler{[plain = std::move(handler)](const http::beast::Request& request)
                                -> asio::awaitable<http::beast::Response> { co_return plain(request); }}) {}
  ~BeastServer() override {
    stopping_ = true;
    const Connection last{port_};
  }

  [[nodiscard]] std::uint16_t port() const override { return port_; }

 private:
  asio::awaitable<void> accept_all() {
    while (!stopping_) {
      asio::ip::tcp::socket socket = co_await acceptor_.async_accept(asio::use_awaitable);
      asio::co_spawn(asio::make_strand(context_), converse(std::move(socket)), asio::detached);
    }
  }

  asio::awaitable<void> converse(asio::ip::tcp::socket socket) {
    for (boost::beast::flat_buffer buffer;;) {
      wire::request_parser<wire::string_body> parser;
      parser.body_limit(std::uint64_t{1} << 30);
      co_await wire::async_read(socket, buffer, parser, asio::use_awaitable);
      const http::beast::Response response = co_await handler_(parser.get());
      co_await wire::async_write(socket, response, asio::use_awaitable);
    }
  }

  Handler handler_;
  asio::io_context context_;
  asio::ip::tcp::acceptor acceptor_{context_, {asio::ip::address_v4::loopback(), 0}};
  std::uint16_t port_ = acceptor_.local_endpoint().port();
  std::atomic<bool> stopping_{false};
  std::vector<std::jthread> threads_;
};

}  // namespace idem::test
