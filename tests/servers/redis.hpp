#pragma once

// Real Redis or Valkey servers on loopback. IDEM_SERVER_PATH chooses the `redis-server` program.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <fstream>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <hiredis/hiredis.h>

#include "support/process.hpp"

namespace idem::test {

using Words = std::vector<std::string>;

/// Throws, saying what never happened, unless `holds()` comes true.
template <std::predicate Predicate>
void await(const std::string& what, Predicate holds) {
  if (!eventually(holds)) throw std::runtime_error("gave up waiting until " + what);
}

/// One server process, with a folder that survives restarts.
class RedisServer {
 public:
  /// `settings` are lines of redis.conf.
  explicit RedisServer(const Words& settings = {}, Words flags = {}) : flags_(std::move(flags)) {
    std::ofstream file{folder_ / "redis.conf"};
    file << fmt::format("bind 127.0.0.1\nport {}\ndir {}\n", port_, folder_.path().string());
    if (flags_.empty()) file << "save \"\"\nrepl-diskless-sync-delay 0\n";
    for (const std::string& line : settings) file << line << '\n';
    file.close();
    start();
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] std::string address() const { return fmt::format("127.0.0.1:{}", port_); }
  [[nodiscard]] std::string url() const { return "redis://" + address(); }
  [[nodiscard]] Process& process() { return *process_; }

  /// Starts the server again, after killing it if it still runs.
  void start() {
    process_.reset();
    Words command{find_program("redis-server", "redis-server"), folder_ / "redis.conf"};
    command.insert(command.end(), flags_.begin(), flags_.end());
    process_.emplace(std::move(command));
    process_->wait_for_port(port_);
  }

  /// The reply to a command, with nested arrays flattened. Throws if it is an error.
  Words call(const Words& command) const {
    const std::unique_ptr<redisContext, void (*)(redisContext*)> context{redisConnect("127.0.0.1", port_),
                                                                         redisFree};
    std::vector<const char*> starts;
    std::vector<std::size_t> sizes;
    for (const std::string& word : command) {
      starts.push_back(word.data());
      sizes.push_back(word.size());
    }
    const std::unique_ptr<void, void (*)(void*)> reply{
        redisCommandArgv(context.get(), static_cast<int>(command.size()), starts.data(), sizes.data()),
        freeReplyObject};
    if (!reply) throw std::runtime_error(command.front() + " failed: " + static_cast<char*>(context->errstr));
    Words words;
    flatten(*static_cast<redisReply*>(reply.get()), words);
    return words;
  }

  void set(const std::string& setting, const std::string& value) const {
    call({"CONFIG", "SET", setting, value});
  }

  /// Whether the reply to INFO, or to another command, contains `text`.
  [[nodiscard]] bool reports(const std::string& text, const Words& command = {"INFO"}) const {
    return call(command).at(0).find(text) != std::string::npos;
  }

  /// Returns once `replica` acknowledges this server's writes.
  void add_replica(const RedisServer& replica) const {
    replica.call({"REPLICAOF", "127.0.0.1", std::to_string(port_)});
    await_replica(replica);
  }

  void await_replica(const RedisServer& replica) const {
    await("a replica is online", [&] {
      return reports(fmt::format("port={},state=online", replica.port())) &&
             replica.reports("master_link_status:up");
    });
  }

 private:
  static void flatten(const redisReply& reply, Words& words) {  // NOLINT(misc-no-recursion): replies nest
    if (reply.type == REDIS_REPLY_ERROR) throw std::runtime_error(reply.str);
    if (reply.type == REDIS_REPLY_INTEGER) words.push_back(std::to_string(reply.integer));
    if (reply.str != nullptr) words.emplace_back(reply.str, reply.len);
    for (std::size_t i = 0; i < reply.elements; ++i) flatten(*reply.element[i], words);
  }

  TempFolder folder_;
  std::uint16_t port_ = free_port();
  Words flags_;
  std::optional<Process> process_;
};

/// A server with a TLS port, whose self-signed certificate names 127.0.0.1 and localhost, and also serves as
/// a client's.
class TlsRedisServer {
 public:
  explicit TlsRedisServer(bool wants_client_certificate = false) {
    run_checked({find_program("openssl", "openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
                 "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=idem test", "-addext",
                 "subjectAltName=IP:127.0.0.1,DNS:localhost", "-keyout", key(), "-out", certificate()});
    server_.emplace(Words{fmt::format("tls-port {}", port_), "tls-cert-file " + certificate(),
                          "tls-key-file " + key(), "tls-ca-cert-file " + certificate(),
                          wants_client_certificate ? "tls-auth-clients yes" : "tls-auth-clients no"});
    server_->process().wait_for_port(port_);
  }

  [[nodiscard]] std::string url(const std::string& host = "127.0.0.1") const {
    return fmt::format("rediss://{}:{}", host, port_);
  }
  [[nodiscard]] std::string certificate() const { return folder_ / "certificate.pem"; }
  [[nodiscard]] std::string key() const { return folder_ / "key.pem"; }
  /// The same server, on its plain port.
  [[nodiscard]] RedisServer& server() { return *server_; }

 private:
  TempFolder folder_;
  std::uint16_t port_ = free_port();
  std::optional<RedisServer> server_;
};

/// A primary and its replicas, watched by Sentinels under the name "main".
class RedisSentinels {
 public:
  /// A primary that is silent for `down_after` is replaced.
  explicit RedisSentinels(std::size_t replicas = 1, std::size_t sentinel_count = 1,
                          std::chrono::milliseconds down_after = patience) {
    const RedisServer& first = servers.emplace_back();
    for (std::size_t i = 0; i < replicas; ++i) first.add_replica(servers.emplace_back());
    const Words settings{
        fmt::format("sentinel monitor main 127.0.0.1 {} {}", first.port(), sentinel_count / 2 + 1),
        fmt::format("sentinel down-after-milliseconds main {}", down_after.count()),
        "sentinel failover-timeout main 3000"};
    for (std::size_t i = 0; i < sentinel_count; ++i) sentinels.emplace_back(settings, Words{"--sentinel"});
    const std::string ready = fmt::format("slaves={},sentinels={}", replicas, sentinel_count);
    for (const RedisServer& sentinel : sentinels) {
      await("the Sentinels know the replicas and each other", [&] { return sentinel.reports(ready); });
    }
  }

  [[nodiscard]] std::string url() const {
    std::string hosts;
    for (const RedisServer& sentinel : sentinels) hosts += (hosts.empty() ? "" : ",") + sentinel.address();
    return "redis+sentinel://" + hosts + "/main";
  }

  /// The server that the last Sentinel names.
  [[nodiscard]] RedisServer& primary() {
    const std::string port = sentinels.back().call({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main"}).at(1);
    for (RedisServer& server : servers) {
      if (std::to_string(server.port()) == port) return server;
    }
    throw std::runtime_error("Sentinel names an unknown server");
  }

  std::deque<RedisServer> servers;
  std::deque<RedisServer> sentinels;
};

/// Three primaries, which start with equal shares of the slots.
class RedisCluster {
 public:
  static constexpr unsigned slot_count = 16384;
  static constexpr unsigned primary_count = 3;

  /// A node that is silent for `node_timeout` counts as failed.
  explicit RedisCluster(std::chrono::milliseconds node_timeout = patience, Words settings = {})
      : settings_(std::move(settings)) {
    settings_.emplace_back("cluster-enabled yes");
    settings_.push_back(fmt::format("cluster-node-timeout {}", node_timeout.count()));
    for (unsigned slot = 0; slot < slot_count; ++slot) owners_.push_back(slot * primary_count / slot_count);
    for (unsigned i = 0; i < primary_count; ++i) {
      Words slots{"CLUSTER", "ADDSLOTS"};
      for (unsigned slot = 0; slot < slot_count; ++slot) {
        if (owners_[slot] == i) slots.push_back(std::to_string(slot));
      }
      nodes.emplace_back(settings_).call(slots);
      nodes.back().call({"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(i + 1)});
      introduce_newest();
    }
    await_agreement();
  }

  [[nodiscard]] std::string url() const { return nodes.front().url(); }
  [[nodiscard]] unsigned slot_of(const std::string& key) const {
    return static_cast<unsigned>(std::stoul(nodes.front().call({"CLUSTER", "KEYSLOT", key}).at(0)));
  }
  [[nodiscard]] RedisServer& owner_of(unsigned slot) { return nodes[owners_[slot]]; }

  RedisServer& add_replica_of(const RedisServer& primary) {
    RedisServer& replica = nodes.emplace_back(settings_);
    introduce_newest();
    await_agreement();
    replica.call({"CLUSTER", "REPLICATE", id_of(primary)});
    primary.await_replica(replica);
    for (const RedisServer& node : nodes) {
      await("every node knows the replica",
            [&] { return !node.call({"CLUSTER", "REPLICAS", id_of(primary)}).empty(); });
    }
    return replica;
  }

  /// The three steps of moving a slot to the next primary.
  void begin_move(unsigned slot) {
    heir_of(slot).call({"CLUSTER", "SETSLOT", std::to_string(slot), "IMPORTING", id_of(owner_of(slot))});
    owner_of(slot).call({"CLUSTER", "SETSLOT", std::to_string(slot), "MIGRATING", id_of(heir_of(slot))});
  }
  void move_keys(unsigned slot) {
    for (const std::string& key :
         owner_of(slot).call({"CLUSTER", "GETKEYSINSLOT", std::to_string(slot), "1000000"})) {
      owner_of(slot).call({"MIGRATE", "127.0.0.1", std::to_string(heir_of(slot).port()), key, "0", "60000"});
    }
  }
  void end_move(unsigned slot) {
    const Words assign{"CLUSTER", "SETSLOT", std::to_string(slot), "NODE", id_of(heir_of(slot))};
    heir_of(slot).call(assign);
    owner_of(slot).call(assign);
    owners_[slot] = (owners_[slot] + 1) % primary_count;
    heir_of(slot).call(assign);
  }

  std::deque<RedisServer> nodes;

 private:
  static std::string id_of(const RedisServer& node) { return node.call({"CLUSTER", "MYID"}).at(0); }
  RedisServer& heir_of(unsigned slot) { return nodes[(owners_[slot] + 1) % primary_count]; }

  void introduce_newest() {
    for (std::size_t i = 0; i + 1 < nodes.size(); ++i) {
      nodes.back().call({"CLUSTER", "MEET", "127.0.0.1", std::to_string(nodes[i].port())});
    }
  }

  void await_agreement() const {
    for (const RedisServer& node : nodes) {
      await("the cluster has formed", [&] {
        return node.reports("cluster_state:ok", {"CLUSTER", "INFO"}) &&
               !node.reports("handshake", {"CLUSTER", "NODES"}) &&
               node.reports(fmt::format("cluster_known_nodes:{}", nodes.size()), {"CLUSTER", "INFO"});
      });
    }
  }

  Words settings_;
  std::vector<unsigned> owners_;
};

}  // namespace idem::test
