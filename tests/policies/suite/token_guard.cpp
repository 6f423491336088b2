#include "rig.hpp"

namespace idem::test::suite {

struct TokenRig : Rig {
  TokenGuard<> checkout{store, scope, {.wait = patience}};
  TokenGuard<> unlucky_checkout{network, scope, {.scheduler = &scheduler}};
  Token token = checkout.issue("ann");
};

TEST_CASE_METHOD(TokenRig, "32 threads consume one token and one passes", "[suite]") {
  std::atomic<int> accepted{0};
  std::atomic<int> used{0};
  in_parallel(32, [&](std::size_t /*racer*/) {
    const TokenStatus status = checkout.consume("ann", token).status();
    accepted += status == TokenStatus::accepted ? 1 : 0;
    used += status == TokenStatus::already_used ? 1 : 0;
  });
  CHECK(accepted == 1);
  CHECK(used == 31);
}

TEST_CASE_METHOD(TokenRig, "a token works for its own user only", "[suite]") {
  CHECK(checkout.consume("bob", token).status() == TokenStatus::unknown);
  CHECK(checkout.run("bob", token, effect).status() == Status::rejected);
  CHECK(checkout.run("ann", Token{"made up"}, effect).status() == Status::rejected);
  CHECK(checkout.consume("ann", Token{token.str()}));
  CHECK(checkout.run("ann", token, effect).status() == Status::rejected);
  CHECK(effect.runs == 0);
}

TEST_CASE_METHOD(TokenRig, "a form that is sent again gets the same order", "[suite][P2]") {
  std::atomic<int> same{0};
  in_parallel(4, [&](std::size_t /*click*/) {
    same += checkout.run("ann", token, fingerprint("form"), effect).value() == "run 1" ? 1 : 0;
  });
  CHECK(same == 4);
  CHECK(checkout.run("ann", token, fingerprint("edited"), effect).status() == Status::mismatch);
  CHECK(checkout.consume("ann", token).status() == TokenStatus::already_used);
}

TEST_CASE_METHOD(TokenRig, "a token never returns to issued", "[suite][schedule8]") {
  CHECK_THROWS_AS(checkout.run("ann", token, fingerprint("form"), throws), Declined);
  CHECK(checkout.consume("ann", token).status() == TokenStatus::already_used);
  CHECK(checkout.run("ann", token, fingerprint("edited"), effect).status() == Status::mismatch);
  CHECK(checkout.run("ann", token, fingerprint("form"), effect).value() == "run 1");
}

TEST_CASE_METHOD(TokenRig, "a delayed issue cannot refill a spent token", "[suite][schedule8]") {
  network.on_write(Fault::delay);
  const Token resent = unlucky_checkout.issue("ann");
  CHECK(checkout.consume("ann", resent));
  CHECK(network.land_delayed() == 0);
}

TEST_CASE_METHOD(TokenRig, "an unused token expires", "[suite]") {
  const Token fleeting = TokenGuard<>{store, scope, {.lifetime = brief}}.issue("ann");
  REQUIRE(eventually([&] { return !checkout.inspect(TokenGuard<>::key("ann", fleeting)); }));
  CHECK(checkout.consume("ann", fleeting).status() == TokenStatus::unknown);
  CHECK(checkout.run("ann", fleeting, effect).status() == Status::rejected);
}

TEST_CASE_METHOD(TokenRig, "an unanswered consume passes only if it was first", "[suite][schedule4]") {
  const bool lands = GENERATE(true, false);
  network.on_write(lands ? Fault::lose_reply : Fault::lose_request,
                   [&] { CHECK(static_cast<bool>(checkout.consume("ann", token)) != lands); });
  CHECK(static_cast<bool>(unlucky_checkout.consume("ann", token)) == lands);
}

TEST_CASE_METHOD(TokenRig, "a thousand parallel guesses at a code get five verdicts", "[suite][schedule9]") {
  const std::string code = checkout.issue_code("ann");
  std::atomic<int> judged{0};
  in_parallel(8, [&](std::size_t /*guesser*/) {
    for (int guess = 0; guess < 125; ++guess) {
      judged += checkout.verify_code("ann", "wrong").status() == TokenStatus::too_many_guesses ? 0 : 1;
    }
  });
  CHECK(judged == 5);
  CHECK(checkout.verify_code("ann", code).status() == TokenStatus::too_many_guesses);
  CHECK(checkout.verify_code("ann", checkout.issue_code("ann")).status() == TokenStatus::too_many_guesses);
}

TEST_CASE_METHOD(TokenRig, "a guess gets no verdict unless it was counted", "[suite][schedule9]") {
  const std::string code = checkout.issue_code("ann");
  for (const std::string& guess : {code, std::string{"wrong"}}) {
    network.on_write(Fault::refuse);
    CHECK_THROWS_AS(unlucky_checkout.verify_code("ann", guess), StoreError);
  }
  network.on_write(Fault::lose_reply);
  CHECK(unlucky_checkout.verify_code("ann", "wrong").guesses_left() == 4);
  CHECK(checkout.verify_code("ann", code));
  CHECK(checkout.verify_code("ann", code).status() == TokenStatus::already_used);
}

}  // namespace idem::test::suite
