#include "shop.hpp"

namespace idem::test {

TEST_CASE("the operator's program lists, shows, resolves and forgets") {
  const SqlStore store;
  const RequestIdRegistry payments{store.any(), "payments"};
  const auto charge = [] { return std::string{"charged again"}; };
  const auto operate = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {IDEM_OPERATOR, "payments"});
    return run(words, {.environment = {"IDEM_DATABASE=" + address(), "IDEM_TABLE=" + store.table()}});
  };
  std::ignore = payments.run("finished", charge);
  for (const char* id : {"a b", "lost"}) {
    CHECK_THROWS_AS(
        payments.run({"ann", id}, []() -> std::string { throw OutcomeUnknown{"bank\x1b[2J timed out"}; }),
        OutcomeUnknown);
  }

  CHECK_THAT(operate({"list"}).output,
             ContainsSubstring("ann:a%20b\tin_doubt") && !ContainsSubstring("finished"));
  CHECK_THAT(operate({"show", "ann:a%20b"}).output, ContainsSubstring("bank?[2J timed out"));
  CHECK(operate({"resolve", "ann:a%20b", "done", "receipt 7"}).exit_code == 0);
  CHECK(payments.run({"ann", "a b"}, charge).value() == "receipt 7");
  CHECK_THAT(operate({"resolve", "ann:a%20b", "not-done"}).output, ContainsSubstring("not in doubt"));
  CHECK(operate({"resolve", "ann:lost", "not-done"}).exit_code == 0);
  CHECK(payments.run({"ann", "lost"}, charge).status() == Status::executed);
  CHECK(operate({"forget", "finished"}).exit_code == 0);
  CHECK(operate({"show", "finished"}).exit_code == 1);
  CHECK(operate({"resolve", "finished"}).exit_code == 2);
}

}  // namespace idem::test
