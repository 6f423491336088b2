#include <set>
#include <string>

#include "support/manual_time.hpp"

namespace idem::test {

struct Tokens : ManualTime {
  TokenStatus verify(std::string_view guess) const { return guard.verify_code("ann", guess).status(); }

  TokenGuard<> guard{store, "checkout", manual(TokenOptions{})};
};

TEST_CASE_METHOD(Tokens, "tokens are distinct and safe in a URL") {
  std::set<std::string> tokens;
  for (int count = 0; count < 1000; ++count) tokens.insert(guard.issue("ann").str());
  CHECK(tokens.size() == 1000);
  CHECK_THAT(*tokens.begin(), Catch::Matchers::Matches("[0-9a-f]{32}"));
}

TEST_CASE_METHOD(Tokens, "a token lives thirty minutes, and its result a day") {
  const Token used = guard.issue("ann");
  const Token unused = guard.issue("ann");
  clock.advance(30min - 1us);
  CHECK(guard.run("ann", used, effect).value() == "run 1");
  clock.advance(1us);
  CHECK(guard.consume("ann", unused).status() == TokenStatus::unknown);
  clock.advance(24h - 2us);
  CHECK(guard.run("ann", used, effect).value() == "run 1");
  clock.advance(1us);
  CHECK(guard.run("ann", used, effect).status() == Status::rejected);
}

TEST_CASE_METHOD(Tokens, "a double click waits ten seconds for the first") {
  const Token token = guard.issue("ann");
  const auto first = guard.begin<std::string>("ann", token);
  CHECK(guard.run("ann", token, effect).status() == Status::in_progress);
  CHECK(clock.now() == 10s);
}

TEST_CASE_METHOD(Tokens, "whatever a client sends as a token is only unknown, and stores nothing") {
  for (const std::string& text : {std::string{}, std::string{"a:b"}, std::string(100'000, '\xff')}) {
    CHECK(guard.consume("ann", Token{text}).status() == TokenStatus::unknown);
    CHECK(guard.run("ann", Token{text}, effect).status() == Status::rejected);
  }
  CHECK(memory.usage().records == 0);
  CHECK(guard.consume("ann", Token{' ' + guard.issue("ann").str() + "\r\n"}));
}

TEST_CASE_METHOD(Tokens, "a token reaches neither the store nor the event hook") {
  const Token token = guard.issue("ann");
  CHECK_THROWS_AS(guard.run("ann", token, times_out), OutcomeUnknown);
  std::string shown = events.lines().at(0).key;
  store.scan("", [&](std::string_view key, const Entry& entry) {
    return shown.append(key).append(entry.value), true;
  });
  CHECK(!shown.contains(token.str()));

  CHECK(guard.resolve(guard.list().at(0).key, done("order 7")));
  CHECK(guard.run("ann", token, effect).value() == "order 7");
}

TEST_CASE_METHOD(Tokens, "a forgotten token is dead, not new", "[schedule8]") {
  const Token token = guard.issue("ann");
  CHECK(guard.consume("ann", token));
  CHECK(guard.forget(TokenGuard<>::key("ann", token)));
  CHECK(guard.run("ann", token, effect).status() == Status::rejected);
}

TEST_CASE_METHOD(Tokens, "an issue that goes unanswered leaves no doubt") {
  network.begin_outage(Fault::lose_reply);
  CHECK_THROWS_AS(TokenGuard<>(network, "checkout", manual(TokenOptions{})).issue("ann"), StoreError);
}

TEST_CASE_METHOD(Tokens, "a code is read as people type it, and works once") {
  CHECK(verify("123456") == TokenStatus::unknown);
  const std::string code = guard.issue_code("ann");
  CHECK_THAT(code, Catch::Matchers::Matches("[0-9]{6}"));
  CHECK(guard.verify_code("bob", code).status() == TokenStatus::unknown);
  for (const std::string& guess : {std::string{}, code.substr(0, 5), code + '0'}) {
    CHECK(verify(guess) == TokenStatus::wrong_code);
  }
  CHECK(verify(' ' + code.substr(0, 3) + GENERATE(" ", "-") + code.substr(3) + '\n') ==
        TokenStatus::accepted);
  CHECK(fmt::format("{}", guard.verify_code("ann", code)) == "already_used");
}

TEST_CASE_METHOD(Tokens, "wrong guesses do not extend a code's five minutes") {
  const std::string code = guard.issue_code("ann");
  clock.advance(5min - 1us);
  CHECK(verify("wrong") == TokenStatus::wrong_code);
  clock.advance(1us);
  CHECK(verify(code) == TokenStatus::unknown);
}

TEST_CASE_METHOD(Tokens, "reissuing replaces the code but keeps the count", "[schedule9]") {
  const TokenGuard<> long_codes{store, "checkout", {.codes = {.digits = 18}}};
  for (std::size_t left = 5; left-- > 0;) {
    const std::string replaced = long_codes.issue_code("ann");
    CHECK(long_codes.issue_code("ann").size() == 18);
    CHECK(guard.verify_code("ann", replaced).guesses_left() == left);
    clock.advance(10min);
  }
  clock.advance(50min - 1us);
  const std::string code = guard.issue_code("ann");
  CHECK(verify(code) == TokenStatus::too_many_guesses);
  clock.advance(1us);
  CHECK(verify(code) == TokenStatus::accepted);
}

TEST_CASE_METHOD(Tokens, "a right guess clears the count") {
  const std::string code = guard.issue_code("ann");
  CHECK(verify("wrong") == TokenStatus::wrong_code);
  CHECK(verify(code) == TokenStatus::accepted);
  CHECK(guard.verify_code("ann", guard.issue_code("ann") + '0').guesses_left() == 4);
}

TEST_CASE_METHOD(Tokens, "bad token options are refused by name") {
  const auto with = [&](const TokenOptions& options) { return TokenGuard<>{store, "checkout", options}; };
  CHECK_REFUSED(with({.lifetime = 0s}), InvalidArgument, "token's lifetime");
  CHECK_REFUSED(with({.codes = {.digits = 3}}), InvalidArgument, "4 to 18");
  CHECK_REFUSED(with({.codes = {.digits = 19}}), InvalidArgument, "4 to 18");
  CHECK_REFUSED(with({.codes = {.lifetime = 0s}}), InvalidArgument, "code's lifetime");
  CHECK_REFUSED(with({.codes = {.max_guesses = 0}}), InvalidArgument, "max_guesses");
  CHECK_REFUSED(with({.codes = {.lockout = 0s}}), InvalidArgument, "lockout");
}

TEST_CASE("forget_code ends a lockout") {
  const TokenGuard sign_in{MemoryStore{}, "sign-in", {.codes = {.max_guesses = 1}}};
  const std::string code = sign_in.issue_code("ann");
  CHECK(sign_in.verify_code("ann", "wrong").status() == TokenStatus::wrong_code);
  CHECK(sign_in.verify_code("ann", code).status() == TokenStatus::too_many_guesses);
  CHECK(sign_in.forget_code("ann"));
  CHECK(sign_in.verify_code("ann", sign_in.issue_code("ann")));
}

}  // namespace idem::test
