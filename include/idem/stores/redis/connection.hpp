#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <idem/stores/redis/link.hpp>
#include <idem/stores/redis/socket.hpp>
#include <idem/stores/redis/tls.hpp>

namespace idem::redis::detail {

/// Who the client is to a server, and which database it wants.
struct Login {
  std::string user{};
  std::string password{};
  unsigned database = 0;
};

/// How connections are secured. Without a context, they are not.
struct Security {
  std::shared_ptr<SSL_CTX> context{};
  std::string server_name{};
};

/// A link of idem's own, logged in. hiredis encodes its commands and parses its replies.
class Connection final : public Link {
 public:
  Connection(const Endpoint& endpoint, const Security& security, const Login& login, Deadline deadline)
      : socket_(endpoint, deadline) {
    if (reader_ == nullptr) throw std::bad_alloc{};
    if (security.context) {
      const std::string& expected = security.server_name.empty() ? endpoint.host : security.server_name;
      tls_.emplace(socket_, *security.context, expected, deadline);
    }
    log_in(login, deadline);
  }

  std::vector<RedisReply> exchange(std::span<const RedisCommand> commands, Deadline deadline) override {
    std::string bytes;
    for (const RedisCommand& command : commands) encode(command, bytes);
    tls_ ? tls_->send(bytes, deadline) : socket_.send(bytes, deadline);
    std::vector<RedisReply> replies;
    replies.reserve(commands.size());
    while (replies.size() < commands.size()) replies.push_back(next_reply(deadline));
    return replies;
  }

  /// Between exchanges, a server only speaks to hang up or to deliver a subscribed message.
  [[nodiscard]] bool spent() const override { return reader_->pos < reader_->len || socket_.readable(); }

  [[nodiscard]] std::string name() const override { return socket_.name(); }

 private:
  void log_in(const Login& login, Deadline deadline) {
    if (!login.user.empty() || !login.password.empty()) {
      RedisCommand auth{"AUTH", login.password};
      if (!login.user.empty()) auth.insert(auth.begin() + 1, login.user);
      const RedisReply reply = reply_to(*this, auth, deadline);
      // This error quotes the arguments, and so the password.
      if (text_of(*reply).starts_with("ERR unknown command"))
        throw StoreError(name() + " does not know AUTH");
      expect_accepted(*reply, *this, "AUTH");
    }
    if (login.database != 0) ask(*this, {"SELECT", std::to_string(login.database)}, deadline);
  }

  void encode(const RedisCommand& command, std::string& bytes) {
    starts_.clear();
    sizes_.clear();
    for (const std::string_view argument : command) {
      starts_.push_back(argument.data());
      sizes_.push_back(argument.size());
    }
    sds text = nullptr;
    const auto size =
        redisFormatSdsCommandArgv(&text, static_cast<int>(command.size()), starts_.data(), sizes_.data());
    if (size < 0) throw std::bad_alloc{};
    const Owned<char, redisFreeSdsCommand> owner{text};
    bytes.append(text, static_cast<std::size_t>(size));
  }

  RedisReply next_reply(Deadline deadline) {
    while (true) {
      void* reply = nullptr;
      if (redisReaderGetReply(reader_.get(), &reply) != REDIS_OK) {
        throw StoreError(name() + " does not speak RESP: " + static_cast<char*>(reader_->errstr));
      }
      if (reply != nullptr) return RedisReply{static_cast<redisReply*>(reply)};
      const std::string_view bytes =
          tls_ ? tls_->receive(buffer_, deadline) : socket_.receive(buffer_, deadline);
      redisReaderFeed(reader_.get(), bytes.data(),
                      bytes.size());  // the reader keeps any error for its next call
    }
  }

  Socket socket_;
  std::optional<TlsStream> tls_;
  Owned<redisReader, redisReaderFree> reader_{redisReaderCreate()};
  std::vector<const char*> starts_;
  std::vector<std::size_t> sizes_;
  std::array<char, 65536> buffer_{};
};

}  // namespace idem::redis::detail
