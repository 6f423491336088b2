// The code that docs/http.md quotes.

#include <idem/stores/sqlite.hpp>

#include "http/adapters.hpp"
#include "support/process.hpp"

namespace http_manual {

namespace asio = boost::asio;

std::string authenticate(std::string_view credentials) { return std::string{credentials}; }
std::string place_order(const std::string& /*body*/) { return R"({"id":1})"; }
std::string debit(sqlite3* db) { return sqlite3_get_autocommit(db) == 0 ? "in a transaction" : "outside"; }
asio::awaitable<std::string> call_bank(std::string key) { co_return key; }

const idem::test::Call call{.lines = {"Authorization: ann"}};

TEST_CASE("the manual's cpp-httplib routes") {
  const idem::test::TempFolder folder;
  const idem::SqliteStore store{folder / "app.db"};
  const idem::TokenGuard checkout{store, "checkout"};
  const auto routes = [&](httplib::Server& server) {
    idem::RequestIdRegistry payments{store, "payments"};

    const auto caller_of = [](const httplib::Request& request) {
      return authenticate(request.get_header_value("Authorization"));  // a user id, or "" if there is none
    };
    const auto create_order = [](const httplib::Request& request, httplib::Response& response) {
      response.status = 201;
      response.set_content(place_order(request.body), "application/json");
    };
    server.Post("/orders", idem::http::guard(payments, caller_of, create_order));

    server.Post("/signups", idem::http::guard(payments, idem::http::anyone, create_order));

    const auto pay = [](const httplib::Request&, httplib::Response& response, auto& transaction) {
      response.set_content(debit(transaction.native()), "application/json");
    };
    server.Post("/payments", idem::http::guard(payments, caller_of, idem::http::in_transaction(pay)));

    server.Post("/checkout", idem::http::guard(checkout, caller_of, create_order));
  };
  const idem::test::HttplibServer server{[](const auto&, auto&) {}, routes};
  const auto answer = [&](const std::string& target, const std::string& key) {
    return server.send({.key = key, .target = target, .lines = call.lines}).summary();
  };
  for (const std::string suffix : {"", ", replayed"}) {
    CHECK(answer("/orders", "1") == R"(201 {"id":1})" + suffix);
    CHECK(answer("/signups", "1") == R"(201 {"id":1})" + suffix);
    CHECK(answer("/payments", "2") == "200 in a transaction" + suffix);
  }
  CHECK(answer("/checkout", checkout.issue("ann").str()) == R"(201 {"id":1})");
}

TEST_CASE("the manual's Beast route") {
  idem::MemoryStore store;
  const idem::RequestIdRegistry<> payments{store, "payments"};

  using idem::http::beast::Request, idem::http::beast::Response;

  const auto caller_of = [](const Request& request) { return authenticate(request["Authorization"]); };
  const auto pay = [](const Request& request, idem::Attempt& attempt) -> asio::awaitable<Response> {
    Response response{boost::beast::http::status::created, request.version()};
    response.body() = co_await call_bank(attempt.downstream_key());
    response.prepare_payload();
    co_return response;
  };
  const auto route = idem::http::beast::guard(payments, caller_of, pay);  // co_await route(request)

  const idem::test::BeastServer server{idem::test::BeastServer::Handler{route}};
  const std::string first = server.send(call).summary();
  CHECK(server.send(call).summary() == first + ", replayed");
}

TEST_CASE("the manual's adapter") {
  idem::MemoryStore store;
  const idem::RequestIdRegistry<> payments{store, "payments"};
  const struct {
    std::string method = "POST", target = "/orders", body = "{}";
    std::map<std::string, std::string> headers{{"Idempotency-Key", "k1"}, {"Authorization", "ann"}};
  } native;

  const idem::http::Route route{payments};  // once for each route

  idem::http::Request request{.method = native.method, .target = native.target, .body = native.body};
  for (const auto& [name, value] : native.headers) request.headers.push_back({name, value});

  const idem::http::Answer answer = route.serve(
      request, [](const idem::http::Request& view) { return authenticate(view.header("Authorization")); },
      [&] { return idem::http::Response{.status = 201, .body = place_order(native.body)}; });

  CHECK(answer.from_handler);
  CHECK(payments.inspect({"ann", "k1"}).value().state == idem::RecordState::done);
}

}  // namespace http_manual
