// One route on each framework, guarded and not, under wrk. Every turn has a new server and a new store.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>
#include <nlohmann/json.hpp>

#include <idem/http/beast.hpp>
#include <idem/http/httplib.hpp>
#include <idem/idem.hpp>

#include "parts.hpp"
#include "support/process.hpp"

namespace bench {
namespace {

namespace net = boost::asio;
namespace beast = idem::http::beast;

constexpr std::size_t connections = 8;

/// A guard has to read the JSON to fingerprint it, so one that does no more is the limit.
enum class Guard { idem, none, only_reads_json };

/// What a server's route is made of.
struct Orders {
  /// The handler's work, which gives the response's body.
  std::string create(const std::string& body) {
    ++created;
    if (guard == Guard::only_reads_json) expect(nlohmann::json::accept(body), "the request's body");
    if (parses) expect(nlohmann::json::parse(body).at("customer") == "c-1042", "the request's body");
    return R"({"order":"o-20481","status":"created","total":"279.86","currency":"EUR"})";
  }

  Guard guard;
  bool parses;
  std::atomic<std::size_t> created{0};
  idem::MemoryStore store{};
  idem::RequestIdRegistry<idem::MemoryStore> registry{store, "orders"};
};

/// Loads the server on a port, and returns when that is over.
using Client = std::function<void(int port)>;

void serve_httplib(Orders& orders, const Client& client) {
  const auto create = [&](const httplib::Request& request, httplib::Response& response) {
    response.status = 201;
    response.set_content(orders.create(request.body), "application/json");
  };
  const auto caller_of = [](const httplib::Request& request) { return request.get_header_value("X-User"); };
  httplib::Server server;
  server.set_tcp_nodelay(true).set_keep_alive_max_count(1'000'000'000);
  server.Post("/orders", orders.guard == Guard::idem ? idem::http::guard(orders.registry, caller_of, create)
                                                     : httplib::Server::Handler{create});
  const int port = server.bind_to_any_port("127.0.0.1");
  const std::jthread thread{[&] { server.listen_after_bind(); }};
  client(port);
  server.stop();
}

/// A route that answers at once, or else one that is a coroutine.
struct BeastRoute {
  std::function<beast::Response(const beast::Request&)> plain{};
  std::function<net::awaitable<beast::Response>(beast::Request)> coroutine{};
};

net::awaitable<void> converse(net::ip::tcp::socket socket, const BeastRoute& route) {
  socket.set_option(net::ip::tcp::no_delay{true});
  // Room for a whole request, so that one read takes it.
  boost::beast::flat_buffer buffer;
  buffer.reserve(4096);
  while (socket.is_open()) {
    beast::Request request;
    co_await boost::beast::http::async_read(socket, buffer, request, net::use_awaitable);
    beast::Response response;
    if (route.plain) {
      response = route.plain(request);
    } else {
      response = co_await route.coroutine(std::move(request));
    }
    co_await boost::beast::http::async_write(socket, response, net::use_awaitable);
  }
}

net::awaitable<void> accept(net::ip::tcp::acceptor& acceptor, const BeastRoute& route) {
  while (acceptor.is_open()) {
    net::ip::tcp::socket socket = co_await acceptor.async_accept(net::use_awaitable);
    net::co_spawn(acceptor.get_executor(), converse(std::move(socket), route), net::detached);
  }
}

void serve(const BeastRoute& route, const Client& client) {
  net::io_context loop{1};
  net::ip::tcp::acceptor acceptor{loop, {net::ip::address_v4::loopback(), 0}};
  const int port = acceptor.local_endpoint().port();
  net::co_spawn(loop, accept(acceptor, route), net::detached);
  const std::jthread thread{[&] { loop.run(); }};
  client(port);
  loop.stop();
}

beast::Response respond(Orders& orders, const beast::Request& request) {
  beast::Response response{boost::beast::http::status::created, request.version(),
                           orders.create(request.body())};
  response.set(boost::beast::http::field::content_type, "application/json");
  response.prepare_payload();
  return response;
}

/// `Request` is a value if the coroutine has to own it.
template <class Request>
net::awaitable<beast::Response> co_respond(Orders& orders, Request request) {
  co_return respond(orders, request);
}

std::string user_of(const beast::Request& request) { return std::string{request["X-User"]}; }

void serve_beast(Orders& orders, const Client& client) {
  const auto create = [&](const beast::Request& request) { return respond(orders, request); };
  BeastRoute route{.plain = create};
  if (orders.guard == Guard::idem) route.plain = beast::guard(orders.registry, &user_of, create);
  serve(route, client);
}

void serve_beast_coroutine(Orders& orders, const Client& client) {
  BeastRoute route{
      .coroutine = [&](beast::Request request) { return co_respond(orders, std::move(request)); }};
  if (orders.guard == Guard::idem) {
    route.coroutine = beast::guard(orders.registry, &user_of, [&](const beast::Request& request) {
      return co_respond<const beast::Request&>(orders, request);
    });
  }
  serve(route, client);
}

struct Totals {
  std::size_t answered = 0;
  std::size_t failed = 0;
  double microseconds = 0;
};

Totals run_wrk(const std::string& script, int port) {
  const std::string output =
      idem::test::run_checked({idem::test::find_program("wrk", "wrk"), "--threads", "1", "--connections",
                               std::to_string(connections), "--duration", "1s", "--script", script,
                               fmt::format("http://127.0.0.1:{}/orders", port), "--", json_order(1024)});
  Totals totals;
  std::string label;
  std::istringstream{output.substr(output.rfind("totals"))} >> label >> totals.answered >> totals.failed >>
      totals.microseconds;
  expect(totals.answered > 0 && totals.failed == 0, output);
  return totals;
}

}  // namespace

void race_routes(Effort effort, const std::string& script) {
  // A lap is wrk's shortest run.
  Race race{effort, std::chrono::milliseconds{0}};
  for (const auto& [framework, server] : {std::pair{"cpp-httplib", &serve_httplib},
                                          {"Beast", &serve_beast},
                                          {"Beast coroutine", &serve_beast_coroutine}}) {
    for (const bool parses : {true, false}) {
      for (const auto& [guard, contender] : {std::pair<Guard, std::string_view>{Guard::idem, "idem"},
                                             {Guard::none, "unguarded"},
                                             {Guard::only_reads_json, limit}}) {
        race.add(fmt::format("HTTP route, {}", framework), contender, {},
                 [=, serve_with = server, kind = guard](const Lap& lap) {
                   Orders orders{kind, parses};
                   Totals totals;
                   serve_with(orders, [&](int port) { totals = run_wrk(script, port); });
                   // wrk does not wait for each connection's last answer.
                   expect(
                       orders.created >= totals.answered && orders.created <= totals.answered + connections,
                       "one order for each request");
                   expect(kind != Guard::idem || orders.store.usage().records >= totals.answered,
                          "one record for each order");
                   lap.record(parses ? "handler parses the JSON" : "handler does nothing",
                              totals.microseconds * 1000 / static_cast<double>(totals.answered));
                 });
      }
    }
  }
  race.run(3);
}

}  // namespace bench
