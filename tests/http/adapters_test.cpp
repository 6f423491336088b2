// What every adapter must do, over real sockets.

#include "http/adapters.hpp"

#include <future>

#include <idem/testing/faulty_store.hpp>

#include "support/calls.hpp"

namespace idem::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using namespace std::chrono_literals;

struct Site {
  explicit Site(Adapter adapter, const Options& options = {}, const http::RouteOptions& route = {})
      : payments(store, "payments", options), server(serve(adapter, payments, orders, route)) {}

  Reply send(const Call& call = {}) const { return server->send(call); }  // NOLINT(modernize-use-nodiscard)
  std::string answer(const Call& call = {}) const { return send(call).summary(); }  // NOLINT(*-nodiscard)

  /// Every byte that the store holds.
  [[nodiscard]] std::string stored() const {
    std::string all;
    store.scan("", [&](std::string_view key, const Entry& entry) {
      all.append(key).append(entry.value);
      return true;
    });
    return all;
  }

  testing::FaultyStore store{std::make_shared<MemoryStore>()};
  RequestIdRegistry<> payments;
  Orders orders;
  std::unique_ptr<WebServer> server;
};

/// Holds the first run of the handler until it is destroyed or opened.
class Gate {
 public:
  explicit Gate(Orders& orders) {
    orders.change = [opened = opened_.get_future().share()](int, http::Response&) { opened.wait(); };
  }
  void open() { opened_ = {}; }

 private:
  std::promise<void> opened_;
};

TEST_CASE("a quoted key and a bare one are the same key") {
  const Site site{EACH_ADAPTER()};
  CHECK(site.answer({.key = R"("k1")"}) == "201 run 1");
  CHECK(site.answer({.key = "", .lines = {"idempotency-key: k1"}}) == "201 run 1, replayed");
  CHECK(site.answer({.lines = {R"(IDEMPOTENCY-KEY:   "k1"  )"}}) == "201 run 1, replayed");
  CHECK(site.answer({.key = "K1"}) == "201 run 2");
}

TEST_CASE("callers do not share keys, and a request without one is refused") {
  const Site site{EACH_ADAPTER()};
  CHECK(site.answer({.user = "ann"}) == "201 run 1");
  CHECK(site.answer({.user = "bob"}) == "201 run 2");
  CHECK(site.answer({.user = "ann"}) == "201 run 1, replayed");
  CHECK(site.answer({.user = "bob"}) == "201 run 2, replayed");
  const Reply refused = site.send({.user = ""});
  CHECK(refused.summary() == "401 urn:idem:no-caller");
  CHECK(refused.values("WWW-Authenticate").size() == 1);
  CHECK(site.orders.runs == 2);
}

TEST_CASE("a missing or malformed key gets 400, naming the cause") {
  const Site site{EACH_ADAPTER()};
  const auto check = [&](const Call& call, const std::string& type, const std::string& cause) {
    const Reply reply = site.send(call);
    CHECK(reply.summary() == "400 urn:idem:" + type);
    CHECK_THAT(reply.body(), ContainsSubstring(cause));
  };
  check({.key = ""}, "key-missing", "Idempotency-Key");
  check({.key = "", .lines = {"X-Request-Id: 7f3a"}}, "key-missing", "Idempotency-Key");
  check({.lines = {"Idempotency-Key: k2"}}, "key-malformed", "more than once");
  check({.key = std::string(256, 'k')}, "key-malformed", "the limit is 255");
  check({.key = std::string(7000, 'k')}, "key-malformed", "the limit is 255");
  check({.key = R"("")"}, "key-malformed", "empty");
  check({.key = "订单"}, "key-malformed", "ASCII");
  CHECK(site.orders.runs == 0);
  CHECK(site.answer({.key = std::string(255, ':')}) == "201 run 1");
}

TEST_CASE("the same key on another request gets 422") {
  const Site site{EACH_ADAPTER()};
  CHECK(site.answer() == "201 run 1");
  for (const Call& other :
       {Call{.target = "/refunds"}, Call{.method = "PUT"}, Call{.target = "/orders?dry=1"},
        Call{.body = "[]"}, Call{.type = "application/merge-patch+json"}}) {
    CHECK(site.answer(other) == "422 urn:idem:mismatch");
  }
  CHECK(site.orders.runs == 1);
}

TEST_CASE("a respelled body replays") {
  const Site site{EACH_ADAPTER()};
  const auto check = [&](const std::string& key, Call first, Call same, Call other) {
    first.key = same.key = other.key = key;
    const std::string answer = site.answer(first);
    CHECK(site.answer(same) == answer + ", replayed");
    CHECK(site.answer(other) == "422 urn:idem:mismatch");
  };
  check(
      "json", {.body = R"({"a":1,"b":"é"})"},
      {.type = "Application/JSON; charset=UTF-8", .body = "\xEF\xBB\xBF{ \"b\": \"\\u00e9\",\r\n \"a\": 1 }"},
      {.body = R"({"a":1,"b":"e"})"});
  check("array", {.body = "[1,2]"}, {.body = "[ 1, 2 ]"}, {.body = "[2,1]"});
  check("form", form("to=a%20b&n=1"), form("n=1&to=a+b"), form("to=a%2Bb&n=1"));
  check("query", {.target = "/o?a=1&b=x%20y&a=2"}, {.target = "/o?b=x+y&a=1&a=2"},
        {.target = "/o?a=2&b=x+y&a=1"});

  const std::string note = text_part("note", "hello");
  const std::string file = file_part("a.txt", "text/plain", "one\r\ntwo");
  const Call first = upload("first", {note, file});
  const Call same = upload("second", {file, note});
  check("content", first, same, upload("first", {note, file_part("a.txt", "text/plain", "one\ntwo")}));
  check("name", first, same, upload("first", {note, file_part("b.txt", "text/plain", "one\r\ntwo")}));
  check("type", first, same, upload("first", {note, file_part("a.txt", "text/html", "one\r\ntwo")}));
  check("field", first, same, upload("first", {text_part("note", "bye"), file}));
  check("order", upload("x", {note, text_part("note", "bye")}), upload("y", {note, text_part("note", "bye")}),
        upload("x", {text_part("note", "bye"), note}));
}

TEST_CASE("one adapter replays what another recorded") {
  const Site site{Adapter::httplib};
  Orders unused;
  const auto other = serve(GENERATE(Adapter::beast, Adapter::beast_coroutine), site.payments, unused);
  Call call = GENERATE(Call{.target = "/a%20b?q=1"}, form("a=1"),
                       upload("x", {text_part("note", "hello"), file_part("a.txt", "text/plain", "one")}));
  CHECK(site.answer(call) == "201 run 1");
  CHECK(other->send(call).summary() == "201 run 1, replayed");
}

TEST_CASE("JSON past the nesting limit gets 400") {
  const Site site{EACH_ADAPTER()};
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  CHECK(site.answer({.body = nested(257)}) == "400 urn:idem:too-deep");
  CHECK_THAT(site.send({.body = nested(1'000'000)}).body(), ContainsSubstring("256"));
  CHECK(site.answer({.body = nested(256)}) == "201 run 1");
}

TEST_CASE("headers replay, but cookies and credentials are not even stored") {
  Site site{EACH_ADAPTER(), {}, {.secret_headers = {"x-session"}}};
  site.orders.change = [](int, http::Response& response) {
    response.body.append("\0\xff", 2);
    response.headers.insert(response.headers.end(), {{"Location", "/orders/1"},
                                                     {"Link", "<a>"},
                                                     {"Link", "<b>"},
                                                     {"Link", "<c>"},
                                                     {"set-cookie", "id=secret"},
                                                     {"Authorization", "Bearer secret"},
                                                     {"X-Session", "secret"}});
  };
  const Reply first = site.send();
  CHECK(first.values("Set-Cookie") == Lines{"id=secret"});
  CHECK(first.values("Idempotent-Replayed").empty());

  const Reply again = site.send();
  CHECK(again.replayed());
  CHECK(again.status() == 201);
  CHECK(again.body() == first.body());
  CHECK(again.values("Location") == Lines{"/orders/1"});
  for (const char* name : {"Link", "Content-Type", "Content-Length"})
    CHECK(again.values(name) == first.values(name));
  CHECK_THAT(again.text(), !ContainsSubstring("secret"));
  CHECK_THAT(site.stored(), ContainsSubstring("/orders/1") && !ContainsSubstring("secret"));
}

TEST_CASE("an answer without a body replays on a connection that stays usable") {
  Site site{EACH_ADAPTER()};
  site.orders.change = [](int run, http::Response& response) { response = {run == 1 ? 204 : 200}; };
  Connection connection{site.server->port()};
  for (const auto& [key, answer] :
       {std::pair{"a", "204 "}, {"a", "204 , replayed"}, {"b", "200 "}, {"b", "200 , replayed"}}) {
    connection.write({.key = key});
    CHECK(connection.read().summary() == answer);
  }
}

TEST_CASE("passing refusals leave the key retryable, and other answers replay") {
  Site site{EACH_ADAPTER()};
  for (const int status : {401, 403, 408, 409, 425, 429, 500, 502, 503, 200, 303, 400, 402, 404, 410, 422}) {
    const int run = site.orders.runs + 1;
    site.orders.change = [=](int, http::Response& response) { response.status = status; };
    const Call call{.key = std::to_string(status)};
    CHECK(site.answer(call) == fmt::format("{} run {}", status, run));
    CHECK(site.answer(call) == (run <= 18 ? fmt::format("{} run {}", status, run + 1)
                                          : fmt::format("{} run {}, replayed", status, run)));
  }
  CHECK(site.answer({.key = "503", .body = "[]"}) == "422 urn:idem:mismatch");
}

TEST_CASE("an exception leaves the key retryable, and its text stays on the server") {
  std::promise<std::string> logged;
  const auto log = [&](const std::exception_ptr& error) { logged.set_value(detail::message_of(error)); };
  Site site{EACH_ADAPTER(), {}, {.on_error = log}};
  site.orders.change = [](int run, http::Response&) {
    if (run == 1) throw std::runtime_error{"password=secret"};
    if (run == 2) throw http::BadRequest{http::ProblemKind::key_malformed, "secret"};
    if (run == 3) throw 42;  // NOLINT(*-throw-by-value-catch-by-reference)
  };
  for (int i = 0; i < 3; ++i) {
    const Reply reply = site.send();
    CHECK(reply.summary() == "500 urn:idem:failed");
    CHECK_THAT(reply.text(), !ContainsSubstring("secret"));
  }
  CHECK(logged.get_future().get() == "password=secret");
  CHECK(site.answer() == "201 run 4");
  CHECK(site.answer() == "201 run 4, replayed");
}

TEST_CASE("doubt has a problem type of its own, until an operator settles it") {
  const Adapter adapter = EACH_ADAPTER();
  const OnException on_exception = GENERATE(OnException::failed, OnException::in_doubt);
  Site site{adapter, {.on_exception = on_exception}};
  site.orders.change = [=](int, http::Response&) {
    on_exception == OnException::failed ? times_out() : throws();
  };
  CHECK(site.answer({.lines = {"X-Request-Id: 7f3a"}}) == "409 urn:idem:in-doubt");
  CHECK(site.answer({.lines = {"X-Request-Id: 8e4b"}}) == "409 urn:idem:in-doubt");
  CHECK(site.payments.inspect({"ann", "k1"}).value().trace_id == "7f3a");
  CHECK(site.payments.resolve({"ann", "k1"}, done(http::Response{.status = 201, .body = "found"})));
  CHECK(site.answer() == "201 found, replayed");
  CHECK(site.orders.runs == 1);
}

TEST_CASE("a duplicate of a running request gets 409, and a client that hangs up is still recorded") {
  Site site{EACH_ADAPTER()};
  Gate gate{site.orders};
  {
    Connection impatient{site.server->port()};
    impatient.write({});
    REQUIRE(eventually([&] { return site.orders.runs == 1; }));
  }
  const Reply busy = site.send();
  CHECK(busy.summary() == "409 urn:idem:in-progress");
  CHECK(busy.values("Retry-After") == Lines{"1"});
  gate.open();
  CHECK(eventually([&] { return site.answer() == "201 run 1, replayed"; }));
}

TEST_CASE("duplicates that arrive together and wait all get the one response") {
  Site site{EACH_ADAPTER(), {.wait = patience}};
  site.orders.change = [](int, http::Response&) { std::this_thread::sleep_for(20ms); };
  std::vector<std::future<std::string>> answers(4);
  for (auto& answer : answers) answer = std::async(std::launch::async, [&] { return site.answer(); });
  Lines seen;
  for (auto& answer : answers) seen.push_back(answer.get());
  CHECK(std::ranges::count(seen, "201 run 1") == 1);
  CHECK(std::ranges::count(seen, "201 run 1, replayed") == 3);
}

TEST_CASE("a store that fails first gives 503; one that fails later does not hide the response") {
  Site site{EACH_ADAPTER(), {.on_exception = OnException::in_doubt}};
  site.store.begin_outage();
  const Reply reply = site.send();
  CHECK(reply.summary() == "503 urn:idem:unavailable");
  CHECK(reply.values("Retry-After") == Lines{"1"});
  CHECK_THAT(reply.text(), !ContainsSubstring("FaultyStore"));
  CHECK(site.orders.runs == 0);

  site.store.end_outage();
  site.orders.change = [&](int, http::Response&) { site.store.begin_outage(); };
  CHECK(site.answer() == "201 run 1");
}

TEST_CASE("a stored result that is not a response gives 503, and nothing runs") {
  const Site site{EACH_ADAPTER()};
  const Fingerprint same =
      http::request_fingerprint({"POST", "/orders", {{"Content-Type", "application/json"}}, "{}"});
  REQUIRE(site.payments.run({"ann", "k1"}, same, [] { return std::string{"other"}; }).recorded());
  CHECK(site.answer() == "503 urn:idem:unavailable");
  CHECK(site.orders.runs == 0);
}

TEST_CASE("a response past the size limit reaches the first caller only") {
  Site site{EACH_ADAPTER()};
  constexpr std::size_t below = default_max_result_bytes - 100;
  constexpr std::size_t above = 4 * default_max_result_bytes;
  site.orders.change = [&](int run, http::Response& response) {
    response.body.assign(run == 1 ? below : above, 'x');
  };
  CHECK(site.send().body().size() == below);
  CHECK(site.send().body().size() == below);
  CHECK(site.send({.key = "large"}).body().size() == above);
  CHECK(site.answer({.key = "large"}) == "410 urn:idem:not-replayable");
  CHECK(site.orders.runs == 2);
}

TEST_CASE("a route's options name the header, make it optional and link to the API's own page") {
  const Site site{EACH_ADAPTER(),
                  {},
                  {.header = "PayPal-Request-Id",
                   .required = false,
                   .compared_headers = {"If-Match"},
                   .documentation = "https://example.com/keys"}};
  CHECK(site.answer() == "201 run 1");
  CHECK(site.answer() == "201 run 2");
  CHECK(site.answer({.user = ""}) == "401 urn:idem:no-caller");
  CHECK(site.stored().empty());
  CHECK(site.answer({.lines = {"paypal-request-id: 1", "If-Match: 7"}}) == "201 run 3");
  CHECK(site.answer({.lines = {"paypal-request-id: 1", "if-match: 7"}}) == "201 run 3, replayed");
  const Reply other = site.send({.lines = {"paypal-request-id: 1", "If-Match: 8"}});
  CHECK(other.summary() == "422 urn:idem:mismatch");
  CHECK(other.values("Link") == Lines{R"(<https://example.com/keys>; rel="describedby")"});
}

}  // namespace
}  // namespace idem::test
