#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <idem/core/backoff.hpp>
#include <idem/stores/redis/options.hpp>
#include <idem/stores/redis/script.hpp>
#include <idem/stores/redis/survey.hpp>

namespace idem::redis::detail {

/// The conversation with one primary: it connects, checks the server, and runs a batch of operations in one
/// round trip. It sends nothing twice. One thread at a time may call `run`.
class Session {
 public:
  Session(Dial dial, const RedisOptions& options)
      : dial_(std::move(dial)), allow_eviction_(options.allow_eviction), fixed_acks_(options.replica_acks) {}

  /// Leaves each operation with a result or a failure.
  void run(Operations operations, Deadline deadline) {
    if (const std::optional<Failure> failure = get_ready(deadline)) return fail_all(operations, *failure);
    try {
      converse(operations, deadline);
    } catch (const std::exception& error) {
      link_.reset();
      for (Operation* operation : operations) {
        operation->failure =
            operation->is_write() ? Failure{Failure::Kind::unknown, error.what()} : Failure::unwritten(error);
      }
    }
  }

  /// Whether the server has turned out to be a node of a cluster.
  [[nodiscard]] bool clustered() const noexcept { return clustered_.load(std::memory_order_relaxed); }

 private:
  /// A script blocks the server while it runs, and Lua copies every argument.
  static constexpr std::size_t keys_per_script = 256;
  static constexpr std::size_t bytes_per_script = std::size_t{1} << 20;
  static constexpr Duration survey_interval = std::chrono::milliseconds{100};
  static constexpr idem::detail::Backoff first_redial{std::chrono::milliseconds{5},
                                                      std::chrono::milliseconds{250}};

  /// All that can go wrong before a write is sent, and so with a certain outcome.
  std::optional<Failure> get_ready(Deadline deadline) {
    if (link_ && link_->spent()) link_.reset();
    if (!link_ && !next_dial_.passed()) return dial_failure_;
    try {
      if (!link_) connect(deadline);
      redial_ = first_redial;
      if (auto failure = await_replicas(deadline)) return failure;
    } catch (const std::exception& error) {
      link_.reset();
      next_dial_ = Deadline{redial_.next()};
      return dial_failure_ = Failure::unwritten(error);
    }
    // What is sent this late would likely go unanswered, and leave every write of the batch in doubt.
    if (deadline.left() > deadline.timeout() / 8) return std::nullopt;
    return Failure{Failure::Kind::passing, link_->name() + " did not answer in time"};
  }

  void connect(Deadline deadline) {
    link_ = dial_(deadline);
    script_cached_ = false;
    replicas_behind_ = false;
    survey(*reply_to(*link_, {"INFO"}, deadline));
  }

  /// While replicas are missing or behind, each write would end in doubt, so none is sent.
  std::optional<Failure> await_replicas(Deadline deadline) {
    if (replicas_behind_ || short_of_replicas()) survey(*reply_to(*link_, {"INFO"}, deadline));
    if (short_of_replicas()) {
      return Failure{
          Failure::Kind::passing,
          fmt::format("{} has {} replicas online and needs {}, or a failover could lose records: bring "
                      "a replica back, or see RedisOptions::replica_acks",
                      link_->name(), replicas_.online(), needed_acks())};
    }
    return replicas_behind_ ? judge_wait(*wait_alone(deadline)) : std::nullopt;
  }

  void survey(const redisReply& reply) {
    expect_accepted(reply, *link_, "INFO");
    const ServerInfo info{text_of(reply)};
    clustered_.store(info.number("cluster_enabled") == 1, std::memory_order_relaxed);
    expect_primary(info, *link_);
    if (!allow_eviction_) expect_no_eviction(info, *link_);
    replicas_.observe(info, link_->name());
    next_survey_ = Deadline{replicas_.expecting_first() ? Duration::zero() : survey_interval};
  }

  [[nodiscard]] unsigned needed_acks() const noexcept {
    return fixed_acks_.value_or(replicas_.replicated() ? 1 : 0);
  }
  [[nodiscard]] bool short_of_replicas() const noexcept { return replicas_.online() < needed_acks(); }

  /// One round trip: the scripts, WAIT if there are replicas, and now and then INFO.
  void converse(Operations operations, Deadline deadline) {
    const unsigned acks = needed_acks();
    const std::vector<Operations> groups = group(operations);
    std::deque<std::string> texts;
    std::vector<RedisCommand> commands;
    for (const Operations members : groups) {
      if (asking(*members.front())) commands.push_back({"ASKING"});
      // EVAL caches the script as it runs it, so it cannot lose a race with SCRIPT FLUSH.
      commands.push_back(script_cached_ ? RedisCommand{"EVALSHA", digest_} : RedisCommand{"EVAL", script});
      add_arguments(commands.back(), members, acks > 0, texts);
    }
    const std::string acks_text = std::to_string(acks);
    const std::string patience = wait_limit(deadline);
    if (acks > 0) commands.push_back({"WAIT", acks_text, patience});
    const bool surveying = next_survey_.passed();
    if (surveying) commands.push_back({"INFO"});

    const std::vector<RedisReply> replies = link_->exchange(commands, deadline);
    script_cached_ = true;
    std::size_t next = 0;
    for (const Operations members : groups) {
      if (asking(*members.front())) ++next;
      note_script_reply(members, *replies[next++]);
    }
    if (const auto failure = acks > 0 ? judge_wait(*replies[next]) : std::nullopt)
      withdraw_answers(operations, *failure);
    if (surveying) resurvey(operations, *replies.back(), deadline);
  }

  /// WAIT ends before the deadline does, which keeps the connection and tells how many replicas answered.
  static std::string wait_limit(Deadline deadline) {
    return std::to_string(whole_milliseconds(deadline.left() / 2));
  }

  static bool asking(const Operation& operation) noexcept {
    return operation.redirect && operation.redirect->asking;
  }

  /// Splits operations into script calls. In a cluster, one script cannot touch two slots.
  [[nodiscard]] std::vector<Operations> group(Operations operations) const {
    const std::size_t most = clustered() || sharded_by_proxy_ ? 1 : keys_per_script;
    std::vector<Operations> groups;
    while (!operations.empty()) groups.push_back(take_some(operations, most, bytes_per_script));
    return groups;
  }

  void note_script_reply(Operations operations, const redisReply& reply) {
    note_reply(operations, reply, *link_);
    if (!is_error(reply)) return;
    if (code_of(reply) == "NOSCRIPT") script_cached_ = false;
    if (code_of(reply) == "CROSSSLOT") sharded_by_proxy_ = true;
  }

  RedisReply wait_alone(Deadline deadline) {
    return reply_to(*link_, {"WAIT", std::to_string(needed_acks()), wait_limit(deadline)}, deadline);
  }

  /// A failure unless the reply to WAIT counts enough replicas.
  std::optional<Failure> judge_wait(const redisReply& reply) {
    replicas_behind_ = is_error(reply) || reply.integer < needed_acks();
    if (!replicas_behind_) return std::nullopt;
    if (is_error(reply))
      return Failure{Failure::Kind::passing, link_->name() + " refused WAIT: " + reply.str};
    return Failure{Failure::Kind::passing, fmt::format("{} was acknowledged by {} of {} replicas in time",
                                                       link_->name(), reply.integer, needed_acks())};
  }

  /// Acts on a change in the server that came to light just after the operations ran.
  void resurvey(Operations operations, const redisReply& info, Deadline deadline) {
    const unsigned acks_asked = needed_acks();
    try {
      survey(info);
    } catch (const StoreError& error) {
      link_.reset();
      return withdraw_answers(operations, Failure::unwritten(error));
    }
    if (needed_acks() <= acks_asked) return;
    if (const auto failure = judge_wait(*wait_alone(deadline))) return withdraw_answers(operations, *failure);
    for (Operation* operation : operations) {
      // The script was not told that WAIT would follow, so what it only read is not covered.
      if (!operation->failure && !operation->result) {
        operation->failure = {Failure::Kind::passing, link_->name() + " has just gained a replica"};
      }
    }
  }

  /// A conflict is withdrawn too: it may show a caller its own unacknowledged write.
  static void withdraw_answers(Operations operations, const Failure& failure) {
    for (Operation* operation : operations) {
      if (operation->failure) continue;
      operation->failure = {operation->result ? Failure::Kind::unknown : failure.kind, failure.cause};
    }
  }

  Dial dial_;
  bool allow_eviction_;
  std::optional<unsigned> fixed_acks_;
  std::string digest_ = script_digest();

  std::unique_ptr<Link> link_;
  idem::detail::Backoff redial_ = first_redial;
  Deadline next_dial_{Duration::zero()};
  std::optional<Failure> dial_failure_;

  Deadline next_survey_{Duration::zero()};
  ReplicaWatch replicas_;
  bool replicas_behind_ = false;
  std::atomic<bool> clustered_{false};
  bool sharded_by_proxy_ = false;
  bool script_cached_ = false;
};

}  // namespace idem::redis::detail
