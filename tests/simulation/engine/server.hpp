#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include <idem/store/store.hpp>

#include "checker/subject.hpp"

namespace idem::sim {

/// The store's side of one key.
struct Row {
  std::string key;
  Subject* subject;
  std::optional<Entry> entry{};
  Duration written_at{};
  Duration ttl{};
  /// A transaction has it.
  bool locked = false;
};

/// A write on its way, with its own copy of the bytes.
struct Message {
  Row* row;
  Call* author;
  /// How many replies the author had had when it sent this.
  std::size_t replies;
  Version expected;
  std::string value;
  Duration ttl;
};

/// A store that does just what the Store concept asks, and shows the checker each write that applies.
class Server {
 public:
  /// Without `clock_versions` it counts, as a store in the caller's process does.
  Server(World& world, bool clock_versions) : world_(world), clock_versions_(clock_versions) {}

  /// The row of a key, and the running thread's innermost call about it, if any.
  std::pair<Row&, Call*> locate(std::string_view key) {
    const auto& calls = world_.task().calls;
    auto row = std::ranges::find(rows_, key, &Row::key);
    const auto call = std::find_if(calls.rbegin(), calls.rend(), [&](const Call* candidate) {
      const Subject& subject = candidate->subject;
      if (row != rows_.end()) return &subject == row->subject;
      return !subject.bound && (!subject.key || key.ends_with(subject.key->str()));
    });
    if (call == calls.rend()) {
      world_.require(calls.empty() && row != rows_.end(), "P8", "a call used the record of another key");
      return {row != rows_.end() ? *row : stray_, nullptr};
    }
    if (row == rows_.end()) row = rows_.insert(row, {std::string{key}, &(*call)->subject});
    row->subject->bound = true;
    return {*row, *call};
  }

  std::optional<Entry> read(Row& row) {
    const Duration age = std::max(world_.store_clock() - row.written_at, Duration{});
    if (row.entry && age >= row.ttl) {
      world_.reach<"store: an entry expired">();
      row.entry.reset();
      row.subject->drop();
    }
    if (row.entry) row.entry->age = age;
    return row.entry;
  }

  PutResult put_if(const Message& message) {
    std::optional<Entry> current = read(*message.row);
    if ((current ? current->version : absent) == message.expected) return PutResult::applied(put(message));
    trace(message, "conflict");
    return PutResult::conflict(std::move(current));
  }

  /// The version comes from the clock once the entry is gone, so it rises only if entries live long enough.
  Version put(const Message& message) {
    Row& row = *message.row;
    const auto floor = clock_versions_ ? static_cast<std::uint64_t>(world_.store_clock().count()) : ++writes_;
    const Version version{std::max(row.entry ? row.entry->version.number() + 1 : 0, floor)};
    row.entry = Entry{message.value, version};
    row.written_at = world_.store_clock();
    row.ttl = message.ttl;
    trace(message, "APPLIED");
    row.subject->land(*message.author, message.expected == absent ? 0 : message.replies, message.value,
                      version);
    return version;
  }

 private:
  void trace(const Message& message, std::string_view verdict) {
    if (!world_.tracing()) return;
    const detail::Record record = detail::decode(message.value);
    world_.note("  store: {} <- '{}' attempt {} by {}, expecting {}: {}", message.row->subject->name,
                static_cast<char>(record.state), record.attempt, message.author->task.name,
                message.expected == absent ? "no entry" : "a version", verdict);
  }

  World& world_;
  bool clock_versions_;
  std::uint64_t writes_ = 0;
  std::deque<Row> rows_;
  Row stray_{{}, nullptr};
};

}  // namespace idem::sim
