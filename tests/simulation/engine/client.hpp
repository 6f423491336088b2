#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/store/store.hpp>

#include "engine/faults.hpp"
#include "engine/server.hpp"

namespace idem::sim {

/// The Store that the policies are given: the server, behind a network that misbehaves.
class Client {
 public:
  static constexpr bool is_handle = true;

  Client(World& world, Faults& faults, Server& server) : world_(&world), faults_(&faults), server_(&server) {}

  [[nodiscard]] Duration grace() const { return faults_->grace(); }

  [[nodiscard]] std::optional<Entry> get(std::string_view key) const {
    Request request = prepare({.key = key});
    round_trip({&request, 1});
    if (request.answer.error) std::rethrow_exception(request.answer.error);
    return std::move(request.answer.result.current);
  }

  [[nodiscard]] PutResult put_if(std::string_view key, Version expected, std::string_view value,
                                 Duration ttl) const {
    Request request = prepare({key, expected, value, ttl});
    round_trip({&request, 1});
    if (request.answer.error) std::rethrow_exception(request.answer.error);
    return std::move(request.answer.result);
  }

 protected:
  struct Request {
    /// Its value is empty for a read.
    Message message;
    /// None for a renewal.
    Call* caller;
    Mishap mishap;
    BatchResult answer{};
    Facts shown{};
  };

  /// A dead process must reach nobody. This is the one error that is not worth another try.
  void expect_alive() const {
    if (world_->task().host->dead) throw StoreFull("the process is dead");
  }

  [[nodiscard]] Request prepare(const Write& write) const {
    expect_alive();
    const auto [row, caller] = server_->locate(write.key);
    expect_alive();
    Call* const author =
        write.value.empty() ? caller : row.subject->author_of(detail::decode(write.value).owner, caller);
    world_->require(author != nullptr, "P3", "a renewal was sent for a claim that nobody made");
    expect_alive();
    return {{&row, author, author->seen.size(), write.expected, std::string{write.value}, write.ttl},
            caller,
            faults_->mishap()};
  }

  /// One key's failure may be its whole batch's.
  void note_fault() const {
    for (Call* const call : world_->task().calls) call->faulted = true;
  }

  /// Lets time pass while a request is out of the reach of its process.
  void travel(Duration span) const {
    world_->task().in_network = true;
    if (faults_->has_network()) world_->sleep(span);
  }
  void await_reply(Duration span, bool in_vain = false) const {
    world_->task().in_network = false;
    faults_->hazard(in_vain);
    world_->sleep(span);
    expect_alive();
  }

  void round_trip(std::span<Request> requests) const {
    const auto any = [&](auto... mishaps) {
      return std::ranges::any_of(
          requests, [&](const Request& request) { return ((request.mishap == mishaps) || ...); });
    };
    using enum Mishap;
    const Duration out = any(slow) ? faults_->delay() : faults_->latency();
    const bool unanswered = any(request_lost, reply_lost, late);
    const Duration back = unanswered ? faults_->timeout() : faults_->latency();
    if (any(slow, refused, store_full, request_lost, reply_lost, late, garbled))
      faults_->trouble(world_->now() + out + back);
    for (const Request& request : requests) {
      if (request.mishap == late) send_copy(request.message, faults_->delay());
    }
    travel(out);
    for (Request& request : requests) serve(request, out);
    await_reply(back, unanswered);
    for (Request& request : requests) deliver(request);
  }

  World* world_;
  Faults* faults_;
  Server* server_;

 private:
  void serve(Request& request, Duration travelled) const {
    const auto fail = [&](const auto& error) { request.answer.error = std::make_exception_ptr(error); };
    switch (request.mishap) {
      case Mishap::refused:
        world_->reach<"fault: request refused">();
        return fail(StoreError{"connection refused", Applied::no});
      case Mishap::store_full:
        world_->reach<"fault: store full">();
        return fail(StoreFull{"store full"});
      case Mishap::request_lost:
        world_->reach<"fault: request lost">();
        return fail(StoreError{"timed out"});
      case Mishap::late:
        world_->reach<"fault: request overtaken by its timeout">();
        return fail(StoreError{"timed out"});
      default:
        break;
    }
    const Message& message = request.message;
    PutResult& result = request.answer.result;
    result =
        message.value.empty() ? PutResult::conflict(server_->read(*message.row)) : server_->put_if(message);
    request.shown = message.row->subject->facts();
    world_->reach<"fault: request slow">(request.mishap == Mishap::slow);
    world_->reach<"lease: renewed">(request.caller == nullptr && result);
    world_->reach<"lease: a write met its own holder's newer record">(!message.value.empty() && !result &&
                                                                      request.shown.holder == message.author);
    if (request.mishap == Mishap::doubled && result)
      send_copy(message, std::max(faults_->delay() - travelled, Duration{}));
    if (request.mishap == Mishap::reply_lost) {
      world_->reach<"fault: reply lost">();
      fail(StoreError{"connection reset"});
    }
  }

  void deliver(Request& request) const {
    std::optional<Entry>& entry = request.answer.result.current;
    const bool garbled = request.mishap == Mishap::garbled && entry && request.message.author->refuses_damage;
    if (garbled) {
      world_->reach<"fault: unreadable record">();
      entry->value.back() ^= 1;
    }
    if (request.caller == nullptr) return;
    if (garbled || request.answer.error) {
      note_fault();
    } else {
      request.caller->seen.push_back(std::move(request.shown));
    }
  }

  void send_copy(const Message& message, Duration delay) const {
    if (message.value.empty()) return;
    Task& copy = world_->spawn(*world_->task().host, "delayed", [world = world_, server = server_, message] {
      const bool applied = static_cast<bool>(server->put_if(message));
      world->reach<"fault: a delayed write applied">(applied);
      world->reach<"fault: a delayed or doubled write was turned away">(!applied);
    });
    copy.in_network = true;
    copy.wake += delay;
  }
};

/// A Client with batches. Each write of a batch meets its own fate.
class BatchClient final : public Client {
 public:
  explicit BatchClient(const Client& client) : Client(client) {}

  [[nodiscard]] std::vector<BatchResult> put_many(std::span<const Write> writes) const {
    std::vector<Request> requests;
    requests.reserve(writes.size());
    for (const Write& write : writes) requests.push_back(prepare(write));
    round_trip(requests);
    std::vector<BatchResult> answers;
    answers.reserve(writes.size());
    for (Request& request : requests) answers.push_back(std::move(request.answer));
    return answers;
  }
};

/// A store in the caller's own process, for which the protocol has a shorter path.
class InPlaceClient final : public Client {
 public:
  explicit InPlaceClient(const Client& client) : Client(client) {}

  void look(const detail::SplitKey& key, detail::Exchanger exchanger) const {
    static_cast<void>(exchange({key.joined()}, exchanger, {}));
  }

  [[nodiscard]] Version exchange(const detail::HashedKey& key, detail::Exchanger exchanger,
                                 std::string_view tail) const {
    Request request = prepare({.key = key.text});
    Call& caller = *request.caller;
    Row& row = *request.message.row;
    if (request.mishap == Mishap::store_full) {
      note_fault();
      throw StoreFull("store full");
    }
    const std::optional<Entry> entry = server_->read(row);
    caller.seen.push_back(row.subject->facts());
    const auto view =
        entry ? detail::EntryView{entry->value, entry->version, entry->age} : detail::EntryView{};
    Version version;
    if (const Write* const write = exchanger(entry ? &view : nullptr)) {
      world_->reach<"store: written in place">();
      const std::string bytes = detail::sealed(std::string{write->value}.append(tail));
      version = server_->put(prepare({key.text, view.version, bytes, write->ttl}).message);
      caller.seen.push_back(row.subject->facts());
    }
    await_reply(faults_->latency());
    return version;
  }
};
static_assert(detail::InPlaceStore<InPlaceClient>);

}  // namespace idem::sim
