#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include <idem/store/transaction.hpp>

#include "engine/client.hpp"

namespace idem::sim {

/// One transaction of a SQL server: the row that it has locked, and what it would commit.
class Session : public Client {
 public:
  /// `debits` counts the handlers' writes that have been committed.
  Session(const Client& client, int& debits) : Client(client), committed_debits_(debits) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { roll_back(); }

  void debit() noexcept { ++debits_; }
  void undo_debits() noexcept { debits_ = 0; }

  PutResult claim(const Write& write, Duration wait) {
    Request request = send(write);
    Row& row = *request.message.row;
    for (const Duration deadline = world_->now() + wait; row.locked && world_->now() < deadline;)
      world_->sleep(50ms);
    if (row.locked) {
      request.caller->met_locked_row = true;
      await_reply(faults_->latency());
      throw KeyBusy("the row is locked");
    }
    std::optional<Entry> current = server_->read(row);
    const bool matches = (current ? current->version : absent) == write.expected;
    if (!matches || !current) request.caller->seen.push_back(row.subject->facts());
    if (matches) (locked_ = &row)->locked = true;
    await_reply(faults_->latency());
    return matches ? PutResult::applied(Version{1}) : PutResult::conflict(std::move(current));
  }

  /// Replaces the claim, inside the transaction.
  void stage(const Write& write) {
    staged_ = send(write).message;
    await_reply(faults_->latency());
  }

  void commit() {
    expect_alive();
    if (!staged_) return;
    const Mishap mishap = faults_->mishap();
    const bool unanswered = mishap != Mishap::none && mishap != Mishap::refused;
    staged_->author->faulted |= mishap != Mishap::none;
    travel(faults_->latency());
    if (mishap != Mishap::refused && mishap != Mishap::request_lost) {
      committed_debits_ += debits_;
      server_->put(*staged_);
    }
    roll_back();
    await_reply(faults_->latency());
    world_->reach<"transaction: a commit went unanswered">(unanswered);
    if (unanswered) throw StoreError("connection lost during COMMIT");
    if (mishap == Mishap::refused) throw TransactionAborted("serialization failure");
  }

  void roll_back() noexcept {
    if (locked_ != nullptr) std::exchange(locked_, nullptr)->locked = false;
    staged_.reset();
    undo_debits();
  }

 private:
  /// Any mishap inside a transaction kills it.
  Request send(const Write& write) {
    Request request = prepare(write);
    travel(faults_->latency());
    killed_ |= request.mishap != Mishap::none;
    if (!killed_) return request;
    world_->reach<"transaction: killed by the server">();
    note_fault();
    roll_back();
    await_reply(faults_->latency());
    throw TransactionAborted("deadlock");
  }

  int& committed_debits_;
  int debits_ = 0;
  Row* locked_ = nullptr;
  std::optional<Message> staged_;
  bool killed_ = false;
};

/// A guarded call's share of a Session: all of it, or a savepoint in the application's own.
class SessionShare {
 public:
  SessionShare(std::shared_ptr<Session> session, Duration wait, bool joined)
      : session_(std::move(session)), wait_(wait), joined_(joined) {}
  SessionShare(const SessionShare&) = delete;
  SessionShare& operator=(const SessionShare&) = delete;
  ~SessionShare() {
    if (!kept_) session_->roll_back();
  }

  [[nodiscard]] Session& native() const noexcept { return *session_; }
  [[nodiscard]] std::optional<Entry> get(std::string_view key) const { return session_->get(key); }
  [[nodiscard]] PutResult put_if(std::string_view key, Version expected, std::string_view value,
                                 Duration ttl) const {
    return session_->claim({key, expected, value, ttl}, wait_);
  }
  void commit(const Write& write) {
    session_->stage(write);
    if (!joined_) session_->commit();
    kept_ = true;
  }
  void undo_and_commit(const Write& write) {
    session_->undo_debits();
    commit(write);
  }

 private:
  std::shared_ptr<Session> session_;
  Duration wait_;
  bool joined_;
  bool kept_ = false;
};

/// A TransactionalStore.
class Database final : public Client {
 public:
  Database(const Client& client, int& debits) : Client(client), debits_(&debits) {}
  [[nodiscard]] SessionShare transaction(Duration wait) const {
    return {std::make_shared<Session>(*this, *debits_), wait, false};
  }

 private:
  int* debits_;
};

/// A JoinedStore.
class JoinedDatabase final : public Client {
 public:
  static constexpr bool is_joined = true;

  explicit JoinedDatabase(std::shared_ptr<Session> session)
      : Client(*session), session_(std::move(session)) {}
  [[nodiscard]] SessionShare transaction(Duration wait) const { return {session_, wait, true}; }

 private:
  std::shared_ptr<Session> session_;
};

}  // namespace idem::sim
