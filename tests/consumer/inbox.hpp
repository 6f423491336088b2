#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <idem/consumer.hpp>
#include <idem/stores/memory.hpp>
#include <idem/testing/faulty_store.hpp>
#include <idem/testing/manual_scheduler.hpp>

#include "support/calls.hpp"

namespace idem::test {

/// A consumer whose store and time are in the test's hands.
struct Inbox {
  [[nodiscard]] Consumer<> consumer_with(const ConsumerOptions& options, OnDoubt on_doubt = OnDoubt::refuse) {
    return Consumer{DedupKey<>{store, "orders", {.on_doubt = on_doubt, .scheduler = &scheduler}}, options};
  }

  testing::ManualClock clock;
  testing::ManualScheduler scheduler{clock};
  MemoryStore memory{{.clock = &clock}};
  testing::FaultyStore store{memory};
  /// The same records, without the faults.
  DedupKey<> records{memory, "orders", {.scheduler = &scheduler}};
  Consumer<> consumer = consumer_with({.max_attempts = 3});
};

inline std::vector<Message> messages_named(std::initializer_list<std::string_view> ids) {
  std::vector<Message> messages;
  for (const std::string_view id : ids) messages.push_back({id});
  return messages;
}

/// The reasons, with a space between them.
inline std::string reasons_of(std::span<const Disposition> answers) {
  std::string text;
  for (const Disposition& answer : answers)
    text.append(text.empty() ? "" : " ").append(to_string(answer.reason()));
  return text;
}

}  // namespace idem::test
