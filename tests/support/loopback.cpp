#include "support/loopback.hpp"

#include <mutex>
#include <random>
#include <stdexcept>
#include <vector>

#include <netinet/in.h>
#include <sys/socket.h>

namespace idem::test {
namespace {

/// A socket on which `attach` (bind or connect) succeeded, or an empty descriptor.
Descriptor loopback_socket(int type, std::uint16_t port, int (*attach)(int, const sockaddr*, socklen_t)) {
  Descriptor opened{checked(socket(AF_INET, type, 0), "socket")};
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (attach(opened.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return Descriptor{};
  }
  return opened;
}

bool unused(int port) { return bool{loopback_socket(SOCK_STREAM, static_cast<std::uint16_t>(port), bind)}; }

}  // namespace

std::uint16_t free_port() {
  static std::mutex mutex;
  static std::vector<Descriptor> reservations;
  const std::scoped_lock lock{mutex};
  std::random_device random;
  // Below the range from which the kernel gives ports to outgoing connections.
  std::uniform_int_distribution<std::uint16_t> ports{12000, 21999};
  for (int tries = 0; tries < 1000; ++tries) {
    const std::uint16_t port = ports(random);
    // Holding the UDP port of the same number tells other test processes that this one is taken.
    Descriptor reservation = loopback_socket(SOCK_DGRAM, port, bind);
    if (reservation && unused(port) && unused(port + 10000)) {
      reservations.push_back(std::move(reservation));
      return port;
    }
  }
  throw std::runtime_error{"no free port on 127.0.0.1"};
}

Descriptor connect_to(std::uint16_t port) { return loopback_socket(SOCK_STREAM, port, connect); }

Descriptor listen_on(std::uint16_t port) {
  Descriptor listener = loopback_socket(SOCK_STREAM, port, bind);
  checked(listen(listener.get(), SOMAXCONN), "listen");
  return listener;
}

}  // namespace idem::test
