#include <atomic>
#include <functional>
#include <string>

#include "inbox.hpp"

namespace idem::test {

using namespace std::chrono_literals;
using testing::Fault;

static_assert(MessageHandler<void (*)()> && MessageHandler<void (*)(std::size_t, Attempt&), std::size_t>);
static_assert(!MessageHandler<bool (*)()> && !MessageHandler<int (*)(Attempt&)>);

namespace {

void must_not_run() { FAIL_CHECK("the handler ran"); }
void succeed() {}
void decline() { throw Declined{}; }
void time_out() { throw OutcomeUnknown{"timed out"}; }

}  // namespace

TEST_CASE("a message takes effect once, and each delivery is acknowledged") {
  idem::MemoryStore store;
  const struct {
    std::string id = "m1";
    std::string body = "order 7";
  } delivery;
  int shipped = 0;
  const auto ship = [&](const std::string&) { ++shipped; };
  std::string log;

  const idem::Consumer orders{idem::DedupKey{store, "orders"}};
  for (int copy = 0; copy < 2; ++copy) {
    const idem::Disposition answer =
        orders.handle({delivery.id, idem::fingerprint(delivery.body)}, [&] { ship(delivery.body); });
    log += fmt::format("{}\n", answer);
  }
  CHECK(log == "acknowledge: executed\nacknowledge: duplicate\n");
  CHECK(shipped == 1);
}

TEST_CASE("only a message that has taken effect is acknowledged") {
  using enum Reason;
  for (const Reason reason : {executed, not_recorded, duplicate})
    CHECK(Disposition{reason}.action() == Action::acknowledge);
  for (const Reason reason : {in_progress, failed, store_failed})
    CHECK(Disposition{reason}.action() == Action::retry_later);
  for (const Reason reason :
       {too_many_attempts, bad_message, unusable_id, mismatch, in_doubt, unreadable_record})
    CHECK(Disposition{reason}.action() == Action::dead_letter);
  CHECK(to_string(Disposition{unreadable_record, "a\nb"}) == R"(dead_letter: unreadable_record: "a\nb")");
}

TEST_CASE_METHOD(Inbox, "a registry's results count as duplicates, kept or not") {
  const RequestIdRegistry registry{memory, "mixed", {.max_result_bytes = 3}};
  CHECK(registry.run("short", [] { return std::string{"ok"}; }).recorded());
  CHECK_FALSE(registry.run("long", [] { return std::string{"too long"}; }).recorded());
  for (const char* id : {"short", "long"})
    CHECK(Consumer{registry}.handle({id}, must_not_run).reason() == Reason::duplicate);
}

TEST_CASE_METHOD(Inbox, "a message in progress comes back, without using up its attempts") {
  auto rival = records.begin("m");
  for (int delivery = 0; delivery < 10; ++delivery) {
    const Disposition answer = consumer.handle({"m"}, must_not_run);
    CHECK(answer.reason() == Reason::in_progress);
    CHECK(answer.retry_after() >= 500ms);
  }
  rival.claim->fail();
  CHECK(consumer.handle({"m"}, succeed).reason() == Reason::executed);
}

TEST_CASE_METHOD(Inbox, "a message whose consumer vanished is dead-lettered until it is settled") {
  const auto rival = records.begin("m");
  clock.advance(31s);
  const Message message{"m"};
  CHECK(consumer.handle(message, must_not_run).reason() == Reason::in_doubt);
  CHECK_FALSE(consumer.readmit(message));
  records.resolve(message.key(), idem::not_done);
  consumer.readmit(message);
  CHECK(consumer.handle(message, succeed).reason() == Reason::executed);
}

TEST_CASE_METHOD(Inbox, "a handler's doubt is dead-lettered, unless the policy reruns") {
  const Disposition answer = consumer.handle({"m"}, time_out);
  CHECK(answer.reason() == Reason::in_doubt);
  CHECK(answer.detail() == "timed out");
  CHECK(consumer.handle({"m"}, must_not_run).reason() == Reason::in_doubt);

  const Consumer wary{DedupKey{memory, "wary", {.on_exception = OnException::in_doubt}}};
  CHECK(wary.handle({"m"}, decline).reason() == Reason::in_doubt);

  const Consumer rerunning = consumer_with({.max_attempts = 3}, OnDoubt::rerun);
  CHECK(rerunning.handle({"m"}, time_out).reason() == Reason::failed);
  CHECK(rerunning.handle({"m"}, time_out).reason() == Reason::too_many_attempts);
  CHECK(rerunning.handle({"m"}, must_not_run).reason() == Reason::too_many_attempts);
  CHECK(records.inspect("m")->state == RecordState::in_doubt);
}

TEST_CASE_METHOD(Inbox, "attempts are capped, also when a dead-lettered message comes again") {
  using Failing = std::function<void(Attempt&)>;
  const Failing fail = GENERATE(Failing{[](Attempt&) { decline(); }},
                                Failing{[](Attempt& attempt) { attempt.fail("declined"); }},
                                Failing{[](Attempt&) { throw UnreadableRecord{"declined"}; }});
  for (const Duration ceiling : {1s, 2s}) {
    const Disposition answer = consumer.handle({"m"}, fail);
    CHECK(answer.reason() == Reason::failed);
    CHECK((ceiling / 2 <= answer.retry_after() && answer.retry_after() <= ceiling));
  }
  CHECK(to_string(consumer.handle({"m"}, fail)) == R"(dead_letter: too_many_attempts: "declined")");
  CHECK(to_string(consumer.handle({"m"}, must_not_run)) == R"(dead_letter: too_many_attempts: "declined")");
  CHECK(records.inspect("m")->last_error == "declined");

  CHECK(consumer.readmit({"m"}));
  CHECK(consumer.handle({"m"}, fail).reason() == Reason::failed);
  CHECK(consumer.handle({"m"}, succeed).reason() == Reason::executed);
  CHECK_FALSE(consumer.readmit({"m"}));
  CHECK(consumer.handle({"m"}, must_not_run).reason() == Reason::duplicate);
}

TEST_CASE_METHOD(Inbox, "a readmitted message keeps its finished steps") {
  int reservations = 0;
  const auto handler = [&](Attempt& attempt) {
    attempt.step("reserve", [&] { ++reservations; });
    throw BadMessage{"no such address"};
  };
  CHECK(consumer.handle({"m"}, handler).reason() == Reason::bad_message);
  CHECK(consumer.readmit({"m"}));
  CHECK(consumer.handle({"m"}, handler).reason() == Reason::bad_message);
  CHECK(reservations == 1);
}

TEST_CASE_METHOD(Inbox, "a store's outage uses up no attempts") {
  store.begin_outage(GENERATE(Fault::refuse, Fault::lose_request));
  for (int delivery = 0; delivery < 10; ++delivery) {
    const Disposition answer = consumer.handle({"m"}, must_not_run);
    CHECK(answer.reason() == Reason::store_failed);
    CHECK(answer.retry_after() >= 500ms);
  }
  store.end_outage();
  CHECK(consumer.handle({"m"}, [](Attempt& attempt) { CHECK(attempt.number() == 1); }).reason() ==
        Reason::executed);
}

TEST_CASE_METHOD(Inbox, "when the store fails under a handler, only a success is acknowledged") {
  CHECK(consumer.handle({"done"}, [&] { store.begin_outage(); }).reason() == Reason::not_recorded);
  store.end_outage();
  const auto fail_in_outage = [&](Attempt& attempt) {
    store.begin_outage();
    attempt.fail();
  };
  CHECK(consumer.handle({"failed"}, fail_in_outage).reason() == Reason::failed);
}

TEST_CASE_METHOD(Inbox, "an id that is missing, too long or reused is dead-lettered") {
  const Disposition missing = consumer.handle({""}, must_not_run);
  CHECK(to_string(missing) == R"(dead_letter: unusable_id: "idem: the message has no id")");
  CHECK(consumer.handle({.id = "", .source = "billing"}, must_not_run).reason() == Reason::unusable_id);
  CHECK(consumer.handle({std::string(max_key_bytes + 1, 'x')}, must_not_run).reason() == Reason::unusable_id);
  CHECK(store.writes() == 0);

  CHECK(consumer.handle({"1", fingerprint("a")}, succeed).reason() == Reason::executed);
  CHECK(consumer.handle({"1", fingerprint("b")}, must_not_run).reason() == Reason::mismatch);
  CHECK(consumer.handle({"1", fingerprint("b"), "billing"}, succeed).reason() == Reason::executed);
}

TEST_CASE_METHOD(Inbox, "a message whose record is unreadable is dead-lettered") {
  REQUIRE(memory.put_if("dup:orders:m", absent, "not a record", forever));
  CHECK(consumer.handle({"m"}, must_not_run).reason() == Reason::unreadable_record);
}

TEST_CASE_METHOD(Inbox, "a consumer's bad options are refused") {
  CHECK_REFUSED(consumer_with({.max_attempts = 0}), InvalidArgument, "max_attempts");
  CHECK_REFUSED(consumer_with({.first_pause = 0s}), InvalidArgument, "first_pause");
}

TEST_CASE("competing consumers share the cap, and acknowledge nothing early") {
  constexpr std::size_t count = 200;
  MemoryStore store;
  const Consumer consumer{DedupKey{store, "orders"}, {.max_attempts = 3}};
  std::vector<std::atomic<int>> starts(count);
  std::vector<std::atomic<bool>> done(count);
  std::atomic<int> wrong_answers = 0;
  in_parallel(4, [&](auto) {
    for (std::size_t i = 0; i < count;) {
      const bool poison = i % 2 == 0;
      const auto handler = [&] {
        if (++starts[i] < 3 || poison) decline();
        done[i] = true;
      };
      const Action action = consumer.handle({std::to_string(i)}, handler).action();
      if (action == Action::retry_later) continue;
      if (action == Action::acknowledge ? !done[i] : !poison) ++wrong_answers;
      ++i;
    }
  });
  CHECK(wrong_answers == 0);
  CHECK(std::count(starts.begin(), starts.end(), 3) == count);
}

TEST_CASE("a message owns its id") {
  const Consumer<> orders{DedupKey{MemoryStore{}, "orders"}};
  std::vector<Message> messages;
  for (const int number : {1, 2, 3}) messages.push_back({std::to_string(number)});
  for (const Message& message : messages) CHECK(orders.handle(message, succeed).reason() == Reason::executed);
}

TEST_CASE("a bad message that wraps doubt stays in doubt") {
  const Consumer orders{DedupKey{MemoryStore{}, "orders"}};
  const auto wrapping = [] {
    try {
      time_out();
    } catch (const OutcomeUnknown&) {
      std::throw_with_nested(BadMessage{"cannot be charged"});
    }
  };
  CHECK(orders.handle({"m1"}, wrapping).reason() == Reason::in_doubt);
  CHECK(orders.handle({"m1"}, must_not_run).reason() == Reason::in_doubt);
}

}  // namespace idem::test
