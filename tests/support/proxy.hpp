#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace idem::test {

/// A TCP proxy on 127.0.0.1 that counts round trips and breaks the network on request. Thread-safe.
/// A "request" is what one read from a client gives, which on loopback is a whole small message.
class Proxy {
 public:
  explicit Proxy(std::uint16_t server_port);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  [[nodiscard]] std::uint16_t port() const;
  /// How often the server has answered after a client spoke, over all connections.
  [[nodiscard]] std::size_t round_trips() const;
  /// How many connections have been accepted.
  [[nodiscard]] std::size_t connections() const;
  /// How many replies have been dropped and requests held, to show that a fault really happened.
  [[nodiscard]] std::size_t faults() const;

  /// Closes every open connection.
  void cut();
  /// While on, new connections are closed at once. With `cut`, the server looks down.
  void refuse(bool on);
  /// Passes nothing either way, and closes nothing, until `thaw`.
  void freeze();
  void thaw();

  /// Forwards the next request that contains `text`, then closes the connection in place of the reply.
  void drop_next_reply(std::string text = "");
  /// Keeps back the next request that contains `text`, and closes the client's side of the connection.
  void hold_next_request(std::string text = "");
  /// Delivers the held requests late, and returns when the server has answered them.
  void release_held();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace idem::test
