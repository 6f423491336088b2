// The framework-neutral route.

#include <optional>
#include <string>

#include <idem/http/route.hpp>
#include <idem/idem.hpp>

#include "support/calls.hpp"

namespace idem::test {
namespace {

struct NeutralRoute {
  template <class Caller>
  std::string answer(const Caller& caller) {
    const auto handler = [&] { return http::Response{.body = effect()}; };
    const http::Answer given = route.serve(request, [&](const http::Request&) { return caller; }, handler);
    return given.response.status == 200 ? given.response.body : std::to_string(given.response.status);
  }

  MemoryStore store;
  RequestIdRegistry<> payments{store, "payments"};
  http::Route<RequestIdRegistry<>> route{payments};
  http::Request request{"POST", "/", {{"Idempotency-Key", "k1"}}};
  Effect effect;
};

TEST_CASE_METHOD(NeutralRoute, "a caller is a string, an integer or a key, and may be absent") {
  CHECK(answer(42) == "run 1");
  CHECK(answer(std::optional<std::string>{"42"}) == "run 1");
  CHECK(answer(key("tenant", 42)) == "run 2");
  CHECK(answer(http::anyone) == "run 3");
  CHECK(answer(http::anyone) == "run 3");
  CHECK(answer(std::string{"anyone"}) == "run 4");
  CHECK(answer(std::optional<int>{}) == "401");
  CHECK(answer(std::optional<std::string>{""}) == "401");
  CHECK(answer(static_cast<const char*>(nullptr)) == "401");
  static_assert(!http::CallerOf<bool(const http::Request&), http::Request>);
}

TEST_CASE_METHOD(NeutralRoute, "a caller of up to 513 bytes fits beside the longest key") {
  const std::string longest(http::max_key_length, 'k');
  request.headers.front().value = longest;
  CHECK(answer(std::string(513, 'u')) == "run 1");
  CHECK(answer(std::string(514, 'u')) == "500");
  CHECK(answer(std::string(1'000'000, 'u')) == "500");
}

TEST_CASE_METHOD(NeutralRoute, "an exception from caller_of stays on the server") {
  const auto caller_of = [](const http::Request&) { return throws(); };
  const http::Answer given =
      route.serve(request, caller_of, [&] { return http::Response{.body = effect()}; });
  CHECK(given.response == http::problem_json(http::problem(http::ProblemKind::failed)));
  CHECK(effect.runs == 0);
}

TEST_CASE_METHOD(NeutralRoute, "a handler may call fail whatever its status") {
  const auto handler = [&](Attempt& attempt) {
    attempt.fail();
    return http::Response{.status = 400, .body = effect()};
  };
  CHECK(route.serve(request, http::anyone, handler).response.body == "run 1");
  CHECK(route.serve(request, http::anyone, handler).response.body == "run 2");
}

TEST_CASE_METHOD(NeutralRoute, "a trace id that is too long or unprintable is left out") {
  const auto kept = [&](const std::string& id) {
    request.headers.resize(1);
    request.headers.push_back({"X-Request-Id", id});
    CHECK(route.serve(request, http::anyone, [] { return http::Response{503}; }).from_handler);
    return payments.inspect("k1").value().trace_id == id;
  };
  CHECK(kept(std::string(max_label_bytes, 't')));
  CHECK(!kept(std::string(max_label_bytes + 1, 't')));
  CHECK(!kept("\x1b[2J"));
}

TEST_CASE_METHOD(NeutralRoute, "options that cannot work are refused at once") {
  CHECK_REFUSED(http::Route(payments, {.header = ""}), InvalidArgument, "name of a header");
  CHECK_REFUSED(http::Route(payments, {.header = "x-request-id"}), InvalidArgument, "trace_header");
  CHECK_REFUSED(http::Route(payments, {.documentation = "a\r\nb"}), InvalidArgument, "URL");
  CHECK_REFUSED(http::Route(payments, {.render = nullptr}), InvalidArgument, "render");
}

}  // namespace
}  // namespace idem::test
