// Keeps idem's records on a hiredis connection that the application already has.
//
//   redis_adapter <host> <port>

#include <csignal>
#include <cstddef>
#include <exception>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <hiredis/hiredis.h>

#include <idem/idem.hpp>
#include <idem/stores/redis.hpp>

namespace {

/// idem calls this from one thread at a time, its lease renewals included. If the application also uses the
/// connection while idem might, take the application's lock here.
std::vector<idem::RedisReply> exchange(redisContext* connection,
                                       std::span<const idem::RedisCommand> commands) {
  if (connection->err != 0 && redisReconnect(connection) != REDIS_OK)
    throw std::runtime_error(connection->errstr);
  for (const idem::RedisCommand& command : commands) {
    std::vector<const char*> starts;
    std::vector<std::size_t> sizes;
    for (const std::string_view argument : command) {
      starts.push_back(argument.data());
      sizes.push_back(argument.size());
    }
    redisAppendCommandArgv(connection, static_cast<int>(command.size()), starts.data(), sizes.data());
  }
  std::vector<idem::RedisReply> replies;
  while (replies.size() < commands.size()) {
    void* reply = nullptr;
    if (redisGetReply(connection, &reply) != REDIS_OK) throw std::runtime_error(connection->errstr);
    replies.emplace_back(static_cast<redisReply*>(reply));
  }
  return replies;
}

void pay_twice(redisContext* connection) {
  const idem::RedisStore store{[connection](auto commands) { return exchange(connection, commands); }};
  const idem::RequestIdRegistry payments{store, "payments"};
  for (int i = 0; i < 2; ++i) {
    const auto outcome = payments.run({"user-7", "request-1"}, [] { return std::string{"receipt-1"}; });
    fmt::print("{}: {}\n", outcome.status(), outcome.value());
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: redis_adapter <host> <port>");
  (void)std::signal(SIGPIPE, SIG_IGN);  // hiredis raises it when the server has gone
  const std::unique_ptr<redisContext, void (*)(redisContext*)> connection{
      redisConnect(argv[1], std::stoi(argv[2])), redisFree};
  pay_twice(connection.get());
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
