// What only Beast has: responses that carry the connection's state, and coroutines.

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/steady_timer.hpp>

#include "http/adapters.hpp"

namespace idem::test {
namespace {

struct BeastRoute {
  BeastRoute() {
    request.set("Idempotency-Key", "k1");
    request.set("X-User", "ann");
  }

  MemoryStore store;
  RequestIdRegistry<> payments{store, "payments"};
  http::beast::Request request{wire::verb::post, "/orders", 11};
  asio::io_context loop;
};

TEST_CASE_METHOD(BeastRoute, "a replay follows its own request's version and keep-alive") {
  const auto route = http::beast::guard(payments, beast_user, [](const http::beast::Request&) {
    http::beast::Response response{wire::status::created, 11, "made"};
    response.keep_alive(false);
    response.chunked(true);
    return response;
  });
  CHECK(route(request).chunked());

  const http::beast::Response again = route(request);
  CHECK(again.keep_alive());
  CHECK(!again.chunked());
  CHECK(again[wire::field::content_length] == "4");

  request.version(10);
  CHECK(route(request).version() == 10);
  CHECK(!route(request).keep_alive());
}

TEST_CASE_METHOD(BeastRoute, "a suspended handler leaves the only thread free for its duplicate") {
  asio::steady_timer hold{loop, patience};
  bool suspended = false;
  const auto handler = [&](const http::beast::Request&, Attempt&) -> asio::awaitable<http::beast::Response> {
    suspended = true;
    co_await hold.async_wait(asio::use_awaitable);
    co_return http::beast::Response{};
  };
  const auto route = http::beast::guard(payments, beast_user, handler);
  const auto start = [&](std::string& answer, asio::cancellation_slot slot = {}) {
    const auto keep = [&answer](const std::exception_ptr& error, http::beast::Response response) {
      answer = error ? "threw" : Reply{std::move(response)}.summary();
    };
    asio::co_spawn(loop, route(request), asio::bind_cancellation_slot(slot, keep));
  };
  const auto finish = [&](const std::string& answer) {
    while (answer.empty()) loop.run_one();
    return answer;
  };
  const auto ask = [&] {
    std::string answer;
    start(answer);
    return finish(answer);
  };

  const auto running = asio::make_work_guard(loop);
  asio::cancellation_signal signal;
  std::string first;
  start(first, signal.slot());
  while (!suspended) loop.run_one();
  CHECK(ask() == "409 urn:idem:in-progress");

  SECTION("and cancelling it ends the coroutine") {
    signal.emit(asio::cancellation_type::terminal);
    CHECK(finish(first) == "threw");
  }
  SECTION("and an operation of its own that is cut short means doubt") {
    hold.cancel();
    CHECK(finish(first) == "409 urn:idem:in-doubt");
  }
  CHECK(ask() == "409 urn:idem:in-doubt");
}

}  // namespace
}  // namespace idem::test
