#include "http/adapters.hpp"

namespace idem::test {
namespace {

TEST_CASE("a token comes from a form, an upload or the header, and is spent once") {
  MemoryStore store;
  const TokenGuard<> checkout{store, "checkout"};
  Orders orders;
  const auto server = serve(EACH_ADAPTER(), checkout, orders, {.required = false});
  const auto answer = [&](Call call, const std::string& header = "", const std::string& user = "ann") {
    call.key = header;
    call.user = user;
    return server->send(call).summary();
  };

  const std::string token = checkout.issue("ann").str();
  const Call order = form("count=1&idempotency_token=" + token);
  CHECK(answer(order, "", "bob") == "403 urn:idem:token-rejected");
  CHECK(answer(order, "other") == "400 urn:idem:key-malformed");
  CHECK(answer(order) == "201 run 1");
  CHECK(answer(order) == "201 run 1, replayed");
  CHECK(answer(order, token) == "201 run 1, replayed");
  CHECK(answer(form("count=2&idempotency_token=" + token)) == "422 urn:idem:mismatch");

  const Lines parts{text_part("idempotency_token", checkout.issue("ann").str()),
                    file_part("a", "image/png", "b")};
  CHECK(answer(upload("first", parts)) == "201 run 2");
  CHECK(answer(upload("second", parts)) == "201 run 2, replayed");

  CHECK(answer({}, checkout.issue("ann").str()) == "201 run 3");
  CHECK(answer({}, "made-up") == "403 urn:idem:token-rejected");
  CHECK(answer(form("count=1")) == "400 urn:idem:key-missing");
  CHECK(answer(form("idempotency_token=")) == "400 urn:idem:key-malformed");
  CHECK(orders.runs == 3);
}

}  // namespace
}  // namespace idem::test
