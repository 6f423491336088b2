// Other tests' verdicts rest on these tools doing what they say.

#include <array>
#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>

#include <sys/socket.h>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/proxy.hpp"

namespace idem::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::MessageMatches;

void say(const Descriptor& socket, const std::string& text) {
  send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL);
}

/// Empty once the other side has closed.
std::string hear(const Descriptor& socket) {
  std::array<char, 64> text{};
  recv(socket.get(), text.data(), text.size() - 1, 0);
  return text.data();
}

std::string ask(const Descriptor& socket, const std::string& text) {
  say(socket, text);
  return hear(socket);
}

struct EchoServer {
  std::uint16_t port = free_port();
  Descriptor listener = listen_on(port);
  std::atomic<int> requests = 0;
  std::jthread thread{[this] {
    while (const Descriptor client{accept(listener.get(), nullptr, nullptr)}) {
      for (std::string text; !(text = hear(client)).empty(); say(client, text)) ++requests;
    }
  }};

  ~EchoServer() { shutdown(listener.get(), SHUT_RDWR); }
};

TEST_CASE("a command's output and exit code come back") {
  const auto finished = run({"/bin/sh", "-c", "echo $PATH; exit 3"}, {.environment = {"PATH=hello"}});
  CHECK(finished.exit_code == 3);
  CHECK(finished.output == "hello\n");
  CHECK_THROWS_WITH(run_checked({"/bin/sh", "-c", "echo broken >&2; false"}), ContainsSubstring("broken"));
  CHECK(run_checked({find_program("id", "coreutils"), "-u"}, {.user = "nobody"}) != "0\n");
}

TEST_CASE("a missing program or a server that ends is explained") {
  CHECK_THROWS_MATCHES(find_program("idem-absent", "its-package"), std::runtime_error,
                       MessageMatches(ContainsSubstring("install its-package")));
  Process server{{"/bin/sh", "-c", "echo bad option"}};
  CHECK_THROWS_WITH(server.wait_for_port(free_port()), ContainsSubstring("bad option"));
}

TEST_CASE("a frozen process can be killed") {
  Process process{{find_program("sleep", "coreutils"), "600"}};
  process.freeze();
  CHECK(process.running());
  process.kill();
  CHECK(process.wait() == 128 + SIGKILL);
}

TEST_CASE("the proxy breaks the network as asked") {
  EchoServer server;
  Proxy proxy{server.port};
  const Descriptor client = connect_to(proxy.port());
  REQUIRE(ask(client, "one") == "one");
  REQUIRE(proxy.round_trips() == 1);

  SECTION("a dropped reply follows a request that arrived") {
    proxy.drop_next_reply("write");
    CHECK(ask(client, "read") == "read");
    CHECK(ask(client, "write").empty());
    CHECK(server.requests == 3);
    CHECK(proxy.faults() == 1);
  }
  SECTION("a held request arrives after its sender has gone") {
    proxy.hold_next_request();
    CHECK(ask(client, "late").empty());
    CHECK(server.requests == 1);
    proxy.release_held();
    CHECK(server.requests == 2);
  }
  SECTION("nothing passes while it is frozen") {
    proxy.freeze();
    say(client, "two");
    CHECK_FALSE(eventually([&] { return server.requests > 1; }, std::chrono::milliseconds{50}));
    proxy.thaw();
    CHECK(hear(client) == "two");
  }
  SECTION("the server looks down") {
    proxy.refuse(true);
    proxy.cut();
    CHECK(hear(client).empty());
    CHECK(ask(connect_to(proxy.port()), "two").empty());
    CHECK(proxy.connections() == 2);
  }
}

}  // namespace
}  // namespace idem::test
