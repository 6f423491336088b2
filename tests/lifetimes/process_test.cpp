// fork and exit.

#include "support/process.hpp"

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "support/manual_time.hpp"

namespace idem::test {

/// What `work` returns in a forked child, which the parent waits for.
static std::string in_child(const std::function<std::string()>& work) {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    alarm(static_cast<unsigned>(patience.count()));
    std::string answer;
    const std::string error = message_thrown<std::exception>([&] { answer = work(); });
    answer += error;
    _exit(write(ends[1], answer.data(), answer.size()) < 0 ? 1 : 0);
  }
  close(ends[1]);
  int status = -1;
  waitpid(child, &status, 0);
  std::string answer(4096, '\0');
  answer.resize(static_cast<std::size_t>(std::max<ssize_t>(read(ends[0], answer.data(), answer.size()), 0)));
  close(ends[0]);
  REQUIRE(status == 0);
  return answer;
}

TEST_CASE("a forked child draws other ids, tokens and owners than its parent", "[schedule11]") {
  const MemoryStore store;
  const auto owner_of_a_claim = [&] {
    const auto begun = RequestIdRegistry{store, "pay"}.begin(new_request_id());
    const RecordInfo info = RequestIdRegistry{store, "pay"}.list({.states = {RecordState::processing}}).at(0);
    const detail::Nonce owner = detail::decode(store.get(fmt::format("req:pay:{}", info.key))->value).owner;
    return info.holder == detail::process_name() ? fmt::format("{}.{}", owner.thread, owner.serial)
                                                 : throws();
  };
  const std::vector<std::function<std::string()>> sources{
      new_request_id, [] { return Token::random().str(); }, owner_of_a_claim};
  for (const auto& draw : sources) {
    draw();
    const std::string of_child = in_child(draw);
    CHECK(of_child.size() > 20);
    CHECK(of_child != in_child(draw));
    CHECK(of_child != draw());
  }
}

TEST_CASE("inherited claims and locks are inert in a forked child", "[schedule11]") {
  const testing::FaultyStore counted{MemoryStore{}};
  const RequestIdRegistry payments{counted, "pay", {.lease = 15ms}};
  auto completed = payments.begin("completed").claim;
  auto dropped = payments.begin("dropped").claim;
  auto held = LeaseLock{counted, "jobs"}.try_lock("job");
  const std::string report = in_child([&] {
    const std::size_t inherited = counted.writes();
    const bool stopped = held->stop_token().stop_requested();
    const bool stepped =
        message_thrown<OutcomeUnknown>([&] { completed->attempt().step("charge", [] {}); }).empty();
    std::this_thread::sleep_for(50ms);
    const bool confirmed = completed->complete().recorded() || held->release();
    dropped.reset();
    return fmt::format("stopped {}, stepped {}, confirmed {}, writes {}", stopped, stepped, confirmed,
                       counted.writes() - inherited);
  });
  CHECK(report == "stopped true, stepped false, confirmed false, writes 0");

  const std::size_t before = counted.writes();
  CHECK(eventually([&] { return counted.writes() > before + 2; }));
  CHECK(completed->complete().recorded());
  CHECK(held->release());
}

TEST_CASE("a child's own claims renew, also if it was forked amid renewals", "[schedule11]") {
  const RequestIdRegistry payments{MemoryStore{}, "pay", {.lease = 3ms}};
  std::vector<Begun<void>> busy;
  busy.reserve(200);
  for (int key = 0; key < 200; ++key) busy.push_back(payments.begin(key));
  const auto renews = [&] {
    const auto begun = payments.begin("the child's");
    const Version claimed = payments.inspect("the child's")->version;
    const bool renewed = eventually([&] { return payments.inspect("the child's")->version > claimed; });
    return fmt::format("renewed {}, listed {}", renewed, payments.list().size());
  };
  for (int round = 0; round < 10; ++round) CHECK(in_child(renews) == "renewed true, listed 201");
}

// These end the process, so the last test runs each in one of its own.

[[noreturn]] static void leave() {
  std::puts("leaving");
  std::exit(0);
}

TEST_CASE("exit in a handler", "[.]") {
  static const RequestIdRegistry payments{MemoryStore{}, "pay", {.lease = 1ms}};
  static_cast<void>(payments.run("k", [] { leave(); }));
}

TEST_CASE("exit with static claims that renew", "[.]") {
  static std::vector<Begun<void>> older_than_the_scheduler;
  older_than_the_scheduler.reserve(200);
  const testing::FaultyStore counted{MemoryStore{}};
  for (int key = 0; key < 200; ++key) {
    older_than_the_scheduler.push_back(RequestIdRegistry{counted, "pay", {.lease = 1ms}}.begin(key));
  }
  static const auto younger = LeaseLock{counted, "jobs", {.lease = 1ms}}.try_lock("job");
  if (eventually([&] { return counted.writes() > 1000; })) leave();
}

TEST_CASE("exit in a stop callback", "[.]") {
  static const RequestIdRegistry payments{MemoryStore{}, "pay", {.lease = 300ms}};
  const auto begun = payments.begin("k");
  const std::stop_callback on_stop{begun.claim->attempt().stop_token(), leave};
  payments.forget("k");
  std::this_thread::sleep_for(patience);
}

TEST_CASE("exit in an event hook", "[.]") {
  static const RequestIdRegistry payments{
      MemoryStore{}, "pay", {.lease = 300ms, .on_event = [](const Event& /*event*/) { leave(); }}};
  const auto begun = payments.begin("k");
  payments.forget("k");
  std::this_thread::sleep_for(patience);
}

TEST_CASE("exit while a static thread still holds a lock", "[.]") {
  static const testing::FaultyStore counted{MemoryStore{}};
  static std::atomic<bool> holding{false};
  static std::jthread drained_at_exit;
  drained_at_exit = std::jthread{[](const std::stop_token& exiting) {
    const auto held = LeaseLock{counted, "jobs", {.lease = 3s}}.try_lock("job");
    holding = true;
    while (!exiting.stop_requested()) std::this_thread::sleep_for(1ms);
    const auto writes = counted.writes();
    if (!eventually([&] { return counted.writes() > writes; })) std::_Exit(1);
  }};
  if (eventually([] { return holding.load(); })) leave();
}

TEST_CASE("a process exits cleanly with renewals pending") {
  const std::string way =
      GENERATE("exit in a handler", "exit with static claims that renew", "exit in a stop callback",
               "exit in an event hook", "exit while a static thread still holds a lock");
  Process process{{THIS_PROGRAM, way}};
  INFO(way);
  REQUIRE(eventually([&] { return !process.running(); }, 20s));
  CHECK(process.wait() == 0);
  CHECK_THAT(process.output(), Catch::Matchers::ContainsSubstring("leaving"));
}

}  // namespace idem::test
