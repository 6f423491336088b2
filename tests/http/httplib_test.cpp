// What only cpp-httplib has: middleware that shares the response, content providers, and no default status.

#include "http/adapters.hpp"

namespace idem::test {
namespace {

struct HttplibRoute {
  MemoryStore store;
  RequestIdRegistry<> payments{store, "payments"};
};

TEST_CASE_METHOD(HttplibRoute,
                 "a replay has the handler's headers once, and this request's middleware headers") {
  std::atomic<int> requests = 0;
  const auto middleware = [&](httplib::Server& server) {
    server.set_default_headers({{"Server", "shop"}, {"Access-Control-Allow-Origin", "*"}});
    server.set_pre_routing_handler([&](const httplib::Request&, httplib::Response& response) {
      response.set_header("X-Served", std::to_string(++requests));
      response.set_header("Vary", "Origin");
      response.set_header("Content-Type", "text/html");
      return httplib::Server::HandlerResponse::Unhandled;
    });
    server.set_post_routing_handler([](const auto&, auto& response) { response.set_header("X-Last", "1"); });
  };
  const auto handler = [](const httplib::Request&, httplib::Response& response) {
    response.headers.erase("Access-Control-Allow-Origin");
    response.set_header("Vary", "Accept");
    response.set_content("after " + response.get_header_value("X-Served"), "text/plain");
  };
  const HttplibServer server{http::guard(payments, httplib_user, handler), middleware};

  const Reply first = server.send();
  const Reply again = server.send();
  CHECK(first.summary() == "200 after 1");
  CHECK(again.summary() == "200 after 1, replayed");
  CHECK(again.values("X-Served") == Lines{"2"});
  CHECK(again.values("Vary").size() == 2);
  for (const char* name : {"Server", "Vary", "Content-Type", "X-Last", "Access-Control-Allow-Origin"})
    CHECK(again.values(name) == first.values(name));

  const Reply refused = server.send({.key = ""});
  CHECK(refused.summary() == "400 urn:idem:key-missing");
  CHECK(refused.values("Server") == Lines{"shop"});
}

TEST_CASE_METHOD(HttplibRoute, "a streamed response reaches the first caller, and duplicates are refused") {
  const bool chunked = GENERATE(false, true);
  std::atomic<int> released = 0;
  const auto handler = [&](const httplib::Request&, httplib::Response& response) {
    const auto release = [&](bool) { ++released; };
    const auto whole = [](std::size_t, std::size_t, httplib::DataSink& sink) {
      return sink.write("stream", 6);
    };
    const auto chunks = [](std::size_t, httplib::DataSink& sink) {
      sink.write("stream", 6);
      sink.done();
      return true;
    };
    if (chunked) return response.set_chunked_content_provider("text/plain", chunks, release);
    response.set_content_provider(6, "text/plain", whole, release);
  };
  {
    const HttplibServer server{http::guard(payments, httplib_user, handler)};
    CHECK(server.send().summary() == "200 stream");
    CHECK(server.send().summary() == "410 urn:idem:not-replayable");
  }
  CHECK(released == 1);
}

TEST_CASE_METHOD(HttplibRoute, "a Range header cuts no response, replay or problem") {
  const int status = GENERATE(-1, 200, 201);
  const HttplibServer server{http::guard(payments, httplib_user, [&](const auto&, auto& response) {
    response.status = status;
    response.set_content("receipt", "text/plain");
  })};
  const Lines range{"Range: bytes=0-2"};
  const std::string whole = status == 201 ? "201 receipt" : "200 receipt";
  CHECK(server.send({.lines = range}).summary() == whole);
  CHECK(server.send({.lines = range}).summary() == whole + ", replayed");
  CHECK(server.send({.key = "", .lines = range}).summary() == "400 urn:idem:key-missing");
}

template <class Native>
void send_file_or_stream(Native& response) {
  if constexpr (requires { response.set_file_content(""); }) {
    response.set_file_content(__FILE__, "text/plain");
  } else {
    response.set_content_provider(1, "text/plain", [](auto, auto, auto& sink) { return sink.write("/", 1); });
  }
}

TEST_CASE_METHOD(HttplibRoute, "a file is a streamed response too") {
  const HttplibServer server{http::guard(payments, http::anyone,
                                         [](const auto&, auto& response) { send_file_or_stream(response); })};
  CHECK(server.send({.user = ""}).body().starts_with('/'));
  CHECK(server.send({.user = ""}).summary() == "410 urn:idem:not-replayable");
}

TEST_CASE_METHOD(HttplibRoute, "nothing that a handler set before it threw is sent") {
  const auto handler = [](const httplib::Request&, httplib::Response& response, Attempt& attempt) {
    response.set_header("Location", "/orders/1");
    response.set_content(std::to_string(attempt.number()), "text/plain");
    if (attempt.number() == 1) throw std::runtime_error{"late"};
  };
  const HttplibServer server{http::guard(payments, httplib_user, handler)};
  const Reply failed = server.send();
  CHECK(failed.summary() == "500 urn:idem:failed");
  CHECK(failed.values("Location").empty());
  CHECK(server.send().summary() == "200 2");
}

TEST_CASE_METHOD(HttplibRoute, "a replay is compressed for the client that asks, not as the first one was") {
  const std::string text(2000, 'a');
  const HttplibServer server{http::guard(payments, httplib_user, [&](const auto&, auto& response) {
    response.set_content(text, "text/plain");
  })};
  CHECK(server.send({.lines = {"Accept-Encoding: gzip"}}).status() == 200);
  const Reply again = server.send();
  CHECK(again.values("Content-Encoding").empty());
  CHECK(again.summary() == "200 " + text + ", replayed");
}

}  // namespace
}  // namespace idem::test
