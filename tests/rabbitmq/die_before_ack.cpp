// Linked into the example, this kills it after a commit, just before acknowledgement number DIE_AT_ACK.

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <string>

#include <amqp.h>

extern "C" int __real_amqp_basic_ack(amqp_connection_state_t, amqp_channel_t, std::uint64_t, amqp_boolean_t);

extern "C" int __wrap_amqp_basic_ack(amqp_connection_state_t connection, amqp_channel_t channel,
                                     std::uint64_t tag, amqp_boolean_t multiple) {
  static int left = std::stoi(std::getenv("DIE_AT_ACK"));
  if (--left == 0) std::raise(SIGKILL);
  return __real_amqp_basic_ack(connection, channel, tag, multiple);
}
