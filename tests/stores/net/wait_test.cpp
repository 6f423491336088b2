#include <array>
#include <chrono>
#include <thread>

#include <sys/socket.h>

#include <idem/stores/net/wait.hpp>

#include "support/catch.hpp"
#include "support/descriptor.hpp"

namespace idem::test {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

TEST_CASE("a wait on a socket outlasts its busy part, and ends with a reply or at the deadline") {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
  const Descriptor client{ends[0]};
  const Descriptor server{ends[1]};

  const auto deadline = steady_clock::now() + 20ms;
  CHECK_FALSE(detail::wait_for_socket(client.get(), POLLIN, deadline));
  CHECK(steady_clock::now() >= deadline);

  const std::jthread slow_reply{[&] {
    std::this_thread::sleep_for(5ms);
    send(server.get(), "x", 1, 0);
  }};
  CHECK(detail::wait_for_socket(client.get(), POLLIN, steady_clock::now() + 1min));
  // As for a process that was paused past its deadline.
  CHECK(detail::wait_for_socket(client.get(), POLLIN, deadline));
}

}  // namespace idem::test
