// Books each message of a RabbitMQ queue as one credit in SQLite, however often it is delivered.
// A message's body is a number of cents, and its message-id property names it.

#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <idem/consumer.hpp>
#include <idem/stores/sqlite.hpp>

#include "queue.hpp"

namespace {

using Clock = std::chrono::steady_clock;

volatile std::sig_atomic_t stopping = 0;

void execute(sqlite3* db, const char* sql) {
  if (sqlite3_exec(db, sql, nullptr, nullptr, nullptr) != SQLITE_OK)
    throw std::runtime_error{sqlite3_errmsg(db)};
}

/// The table has no unique column: only idem keeps a second delivery from becoming a second row.
void book(sqlite3* db, const rabbit::Delivery& delivery) {
  long long cents = 0;
  const char* const end = delivery.body.data() + delivery.body.size();
  const auto [stop, error] = std::from_chars(delivery.body.data(), end, cents);
  if (error != std::errc{} || stop != end) throw idem::BadMessage{"the body is not a number of cents"};

  const std::unique_ptr<char, void (*)(void*)> insert{
      sqlite3_mprintf("INSERT INTO credits VALUES (%Q, %lld)", delivery.message_id.c_str(), cents),
      sqlite3_free};
  if (!insert) throw std::bad_alloc{};
  execute(db, insert.get());
}

/// Passes idem's answers on to RabbitMQ.
class Replies {
 public:
  explicit Replies(const rabbit::Queue& queue) : queue_(queue) {}

  void send(const rabbit::Delivery& delivery, const idem::Disposition& answer) {
    switch (answer.action()) {
      case idem::Action::acknowledge:
        queue_.acknowledge(delivery.tag);
        break;
      case idem::Action::retry_later:
        // RabbitMQ redelivers at once, so the message stays here, unacknowledged, until its time.
        postponed_.emplace(Clock::now() + answer.retry_after(), delivery.tag);
        break;
      case idem::Action::dead_letter:
        queue_.reject(delivery.tag);
        break;
    }
    fmt::print("{:?} {}\n", delivery.message_id, answer);
  }

  void requeue_due() {
    while (!postponed_.empty() && postponed_.begin()->first <= Clock::now())
      queue_.requeue(postponed_.extract(postponed_.begin()).mapped());
  }

 private:
  const rabbit::Queue& queue_;
  std::multimap<Clock::time_point, std::uint64_t> postponed_;
};

void consume(const rabbit::Queue& queue, const idem::SqliteStore& store) {
  const auto create_table = [](auto& tx) {
    execute(tx.native(), "CREATE TABLE credits (message_id, cents)");
  };
  idem::DedupKey{store, "migrations", {.wait = std::chrono::seconds{30}}}
      .transact("credits", create_table)
      .value();

  const idem::Consumer credits{idem::DedupKey{store, "credits"}};
  Replies replies{queue};
  queue.subscribe(32);
  while (stopping == 0) {
    const std::vector<rabbit::Delivery> deliveries = queue.receive();
    std::vector<idem::Message> messages;
    messages.reserve(deliveries.size());
    for (const auto& each : deliveries) messages.push_back({each.message_id, idem::fingerprint(each.body)});

    const std::vector<idem::Disposition> answers =
        credits.transact_many(messages, [&](std::size_t i, auto& tx) { book(tx.native(), deliveries[i]); });

    for (std::size_t i = 0; i < answers.size(); ++i) replies.send(deliveries[i], answers[i]);
    replies.requeue_due();
  }
  queue.close();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    fmt::print(stderr, "usage: credit_consumer amqp://user:password@host:port <queue> <SQLite file>\n");
    return 2;
  }
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { stopping = 1; });
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  consume(rabbit::Queue{argv[1], argv[2]}, idem::SqliteStore{argv[3]});
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
