#include <sys/wait.h>
#include <unistd.h>

#include "loop.hpp"

namespace idem::test {

TEST_CASE_METHOD(Loop, "a loop that is told of a fork starts threads of its own in the child", "[.fork]") {
  const auto call = [&]() -> asio::awaitable<void> {
    const auto outcome = co_await co_run(payments, effects, [] { return sleep_for({}); });
    effects += outcome.recorded() ? 1 : 0;
  };
  run(call);
  io.notify_fork(asio::execution_context::fork_prepare);
  const pid_t child = fork();
  if (child == 0) {
    io.notify_fork(asio::execution_context::fork_child);
    start(call);
    io.restart();
    io.run_for(patience);
    _exit(effects == 2 ? 0 : 1);
  }
  io.notify_fork(asio::execution_context::fork_parent);
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

}  // namespace idem::test
