#pragma once

// The little of librabbitmq that the consumer needs. Nothing here is about idempotency.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <amqp.h>
#include <amqp_tcp_socket.h>
#include <sys/time.h>

namespace rabbit {

struct Delivery {
  std::uint64_t tag = 0;
  std::string message_id;
  std::string body;
};

/// A connection to one durable queue. What it rejects goes to the queue "<name>.dead".
class Queue {
 public:
  static constexpr amqp_channel_t channel = 1;

  Queue(std::string url, std::string name) : name_(std::move(name)) {
    amqp_connection_info address{};
    check(amqp_parse_url(url.data(), &address), "reading the URL");
    if (address.ssl != 0) throw std::runtime_error{"RabbitMQ: this example does not speak TLS"};
    check(amqp_socket_open(amqp_tcp_socket_new(native()), address.host, address.port), "connecting");
    check(amqp_login(native(), address.vhost, 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN,
                     address.user, address.password),
          "logging in");
    amqp_channel_open(native(), channel);
    check(amqp_get_rpc_reply(native()), "opening a channel");

    const std::string dead = name_ + ".dead";
    declare(dead, {});
    declare(name_,
            {argument("x-dead-letter-exchange", ""), argument("x-dead-letter-routing-key", dead.c_str())});
  }

  [[nodiscard]] amqp_connection_state_t native() const { return connection_.get(); }

  /// Has the broker send up to `prefetch` messages ahead of their acknowledgement.
  void subscribe(std::uint16_t prefetch) const {
    amqp_basic_qos(native(), channel, 0, prefetch, 0);
    check(amqp_get_rpc_reply(native()), "setting the prefetch");
    amqp_basic_consume(native(), channel, amqp_cstring_bytes(name_.c_str()), amqp_empty_bytes, 0, 0, 0,
                       amqp_empty_table);
    check(amqp_get_rpc_reply(native()), "subscribing");
  }

  /// What has arrived, after waiting a tenth of a second at most for the first.
  [[nodiscard]] std::vector<Delivery> receive() const {
    std::vector<Delivery> deliveries;
    for (timeval wait{0, 100'000};; wait = {}) {
      amqp_maybe_release_buffers(native());
      amqp_envelope_t envelope{};
      const amqp_rpc_reply_t reply = amqp_consume_message(native(), &envelope, &wait, 0);
      if (reply.library_error == AMQP_STATUS_TIMEOUT) return deliveries;
      check(reply, "receiving");
      const amqp_basic_properties_t& properties = envelope.message.properties;
      const bool has_id = (properties._flags & AMQP_BASIC_MESSAGE_ID_FLAG) != 0;
      deliveries.push_back(
          {envelope.delivery_tag, has_id ? text(properties.message_id) : "", text(envelope.message.body)});
      amqp_destroy_envelope(&envelope);
    }
  }

  void acknowledge(std::uint64_t tag) const {
    check(amqp_basic_ack(native(), channel, tag, 0), "acknowledging");
  }
  void requeue(std::uint64_t tag) const { check(amqp_basic_reject(native(), channel, tag, 1), "requeueing"); }
  void reject(std::uint64_t tag) const { check(amqp_basic_reject(native(), channel, tag, 0), "rejecting"); }

  /// Returns once the broker has dealt with everything sent so far.
  void close() const { check(amqp_channel_close(native(), channel, AMQP_REPLY_SUCCESS), "closing"); }

  static void check(int status, const std::string& doing) {
    if (status < 0) throw std::runtime_error{"RabbitMQ: " + doing + ": " + amqp_error_string2(status)};
  }
  static void check(const amqp_rpc_reply_t& reply, const std::string& doing) {
    if (reply.reply_type == AMQP_RESPONSE_NORMAL) return;
    check(reply.library_error, doing);
    throw std::runtime_error{"RabbitMQ: " + doing + ": the broker refused; its log says why"};
  }

 private:
  static std::string text(const amqp_bytes_t& bytes) {
    return std::string{std::string_view{static_cast<const char*>(bytes.bytes), bytes.len}};
  }

  static amqp_table_entry_t argument(const char* name, const char* value) {
    return {amqp_cstring_bytes(name), {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(value)}}};
  }

  void declare(const std::string& name, std::vector<amqp_table_entry_t> arguments) const {
    amqp_queue_declare(native(), channel, amqp_cstring_bytes(name.c_str()), 0, 1, 0, 0,
                       {static_cast<int>(arguments.size()), arguments.data()});
    check(amqp_get_rpc_reply(native()), "declaring " + name);
  }

  std::string name_;
  std::unique_ptr<amqp_connection_state_t_, int (*)(amqp_connection_state_t)> connection_{
      amqp_new_connection(), amqp_destroy_connection};
};

}  // namespace rabbit
