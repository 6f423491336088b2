#include "support/proxy.hpp"

#include <array>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <thread>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "support/eventually.hpp"
#include "support/loopback.hpp"

namespace idem::test {
namespace {

/// One client's connection and the matching one to the server, with a thread for each direction.
struct Link {
  Descriptor client;
  Descriptor server;
  bool awaits_reply = false;
  bool loses_reply = false;
  bool held = false;
  bool was_held = false;
  int running_threads = 2;
  std::jthread requests{};
  std::jthread replies{};

  void close() const {
    shutdown(client.get(), SHUT_RDWR);
    shutdown(server.get(), SHUT_RDWR);
  }
};

/// Copies bytes until either side closes or `admit` declines some.
void pump(const Descriptor& from, const Descriptor& to, auto admit) {
  const int on = 1;
  setsockopt(to.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  std::array<char, 65536> buffer{};
  for (ssize_t size = 0; (size = recv(from.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    const std::string_view bytes{buffer.data(), static_cast<std::size_t>(size)};
    if (!admit(bytes) || send(to.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) != size) return;
  }
}

/// Whether `request` springs a trap, which then is spent.
bool springs(std::optional<std::string>& trap, std::string_view request) {
  if (!trap || !request.contains(*trap)) return false;
  trap.reset();
  return true;
}

}  // namespace

struct Proxy::State {
  std::uint16_t server_port;
  std::uint16_t port = free_port();
  Descriptor listener = listen_on(port);

  std::mutex mutex{};
  std::condition_variable changed{};
  std::size_t round_trips = 0;
  std::size_t connections = 0;
  std::size_t faults = 0;
  std::size_t unanswered_held = 0;
  bool refusing = false;
  bool frozen = false;
  bool closing = false;
  std::optional<std::string> drop_trap{};
  std::optional<std::string> hold_trap{};
  std::list<Link> links{};
  std::jthread acceptor{[this] { accept_all(); }};

  void change(auto how) {
    const std::scoped_lock lock{mutex};
    how();
    changed.notify_all();
  }

  std::size_t read(const std::size_t& counter) {
    const std::scoped_lock lock{mutex};
    return counter;
  }

  void accept_all() {
    while (Descriptor client{accept(listener.get(), nullptr, nullptr)}) {
      const std::scoped_lock lock{mutex};
      ++connections;
      links.remove_if([](const Link& link) { return link.running_threads == 0; });
      Descriptor server = refusing ? Descriptor{} : connect_to(server_port);
      if (!server) continue;
      Link& link = links.emplace_back(Link{std::move(client), std::move(server)});
      link.requests = std::jthread{[this, &link] { forward_requests(link); }};
      link.replies = std::jthread{[this, &link] { forward_replies(link); }};
    }
  }

  void forward_requests(Link& link) {
    pump(link.client, link.server, [&](std::string_view request) {
      std::unique_lock lock{mutex};
      changed.wait(lock, [&] { return !frozen || closing; });
      link.awaits_reply = true;
      if (springs(drop_trap, request)) link.loses_reply = true;
      if (springs(hold_trap, request)) {
        ++faults;
        ++unanswered_held;
        link.held = link.was_held = true;
        shutdown(link.client.get(), SHUT_RDWR);
        changed.wait(lock, [&] { return !link.held || closing; });
      }
      return !closing;
    });
    // A server may abandon a request when its connection closes, so a held one stays open for the reply.
    change([&] {
      if (!link.was_held) shutdown(link.server.get(), SHUT_WR);
      --link.running_threads;
    });
  }

  void forward_replies(Link& link) {
    pump(link.server, link.client, [&](std::string_view) {
      std::unique_lock lock{mutex};
      changed.wait(lock, [&] { return !frozen || closing; });
      if (std::exchange(link.awaits_reply, false)) ++round_trips;
      if (link.loses_reply) ++faults;
      return !link.loses_reply && !link.was_held;
    });
    change([&] {
      link.close();
      if (link.was_held) --unanswered_held;
      --link.running_threads;
    });
  }
};

Proxy::Proxy(std::uint16_t server_port) : state_{new State{server_port}} {}

Proxy::~Proxy() {
  shutdown(state_->listener.get(), SHUT_RDWR);
  state_->acceptor.join();
  state_->change([&] { state_->closing = true; });
  cut();
}

std::uint16_t Proxy::port() const { return state_->port; }
std::size_t Proxy::round_trips() const { return state_->read(state_->round_trips); }
std::size_t Proxy::connections() const { return state_->read(state_->connections); }
std::size_t Proxy::faults() const { return state_->read(state_->faults); }

void Proxy::cut() {
  state_->change([&] {
    for (const Link& link : state_->links) {
      if (!link.held || state_->closing) link.close();
    }
  });
}

void Proxy::refuse(bool on) {
  state_->change([&] { state_->refusing = on; });
}

void Proxy::freeze() {
  state_->change([&] { state_->frozen = true; });
}

void Proxy::thaw() {
  state_->change([&] { state_->frozen = false; });
}

void Proxy::drop_next_reply(std::string text) {
  state_->change([&] { state_->drop_trap = std::move(text); });
}

void Proxy::hold_next_request(std::string text) {
  state_->change([&] { state_->hold_trap = std::move(text); });
}

void Proxy::release_held() {
  state_->change([&] {
    for (Link& link : state_->links) link.held = false;
  });
  if (!eventually([&] { return state_->read(state_->unanswered_held) == 0; })) {
    throw std::runtime_error{"the server did not answer a held request"};
  }
}

}  // namespace idem::test
