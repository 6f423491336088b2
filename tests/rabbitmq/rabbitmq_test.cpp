#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <thread>

#include <fmt/format.h>
#include <sqlite3.h>

#include "rabbitmq/queue.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace idem::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// A RabbitMQ node with a port mapper of its own, all on loopback.
class Broker {
 public:
  Broker() {
    std::ofstream{folder_ / "rabbitmq.conf"} << fmt::format("listeners.tcp.1 = 127.0.0.1:{}\n", port_);
    const std::uint16_t mapper_port = free_port();
    const std::vector<std::string> environment{
        fmt::format("ERL_EPMD_PORT={}", mapper_port),
        "ERL_EPMD_ADDRESS=127.0.0.1",
        "ERL_AFLAGS=-start_epmd false +sbwt none -kernel inet_dist_use_interface {127,0,0,1}",
        "RABBITMQ_NODENAME=idem@localhost",
        fmt::format("RABBITMQ_DIST_PORT={}", free_port()),
        "RABBITMQ_CONFIG_FILE=" + folder_ / "rabbitmq.conf",
        "RABBITMQ_CONF_ENV_FILE=" + folder_ / "none",
        "RABBITMQ_ENABLED_PLUGINS_FILE=" + folder_ / "plugins",
        "RABBITMQ_MNESIA_BASE=" + folder_ / "data",
        "RABBITMQ_LOG_BASE=" + folder_ / "log",
        "RABBITMQ_LOGS=-"};
    const ProcessOptions options{.user = "nobody", .environment = environment};
    mapper_.emplace(std::vector{find_program("epmd", "rabbitmq-server")}, options).wait_for_port(mapper_port);
    // The program on the PATH is Debian's wrapper, which switches to the system's account and folders.
    find_program("rabbitmq-server", "rabbitmq-server");
    node_
        .emplace(std::vector<std::string>{"/usr/bin/env", "HOME=" + folder_.path().string(),
                                          "/usr/lib/rabbitmq/bin/rabbitmq-server"},
                 options)
        .wait_for_port(port_);
  }

  [[nodiscard]] std::string url() const { return fmt::format("amqp://guest:guest@127.0.0.1:{}", port_); }

 private:
  TempFolder folder_{"nobody"};
  std::uint16_t port_ = free_port();
  std::optional<Process> mapper_;
  std::optional<Process> node_;
};

struct Credits {
  static const Broker& broker() {
    static const Broker started;
    return started;
  }

  void publish(const std::string& id, const std::string& body) const {
    amqp_basic_properties_t properties{};
    properties._flags = id.empty() ? 0 : AMQP_BASIC_MESSAGE_ID_FLAG;
    properties.message_id = amqp_cstring_bytes(id.c_str());
    rabbit::Queue::check(amqp_basic_publish(queue.native(), rabbit::Queue::channel, amqp_empty_bytes,
                                            amqp_cstring_bytes(name.c_str()), 0, 0, &properties,
                                            amqp_cstring_bytes(body.c_str())),
                         "publishing");
  }

  [[nodiscard]] amqp_queue_declare_ok_t status(const std::string& suffix = "") const {
    const std::string full_name = name + suffix;
    const auto* const found = amqp_queue_declare(queue.native(), rabbit::Queue::channel,
                                                 amqp_cstring_bytes(full_name.c_str()), 1, 0, 0, 0, {});
    REQUIRE(found != nullptr);
    return *found;
  }

  [[nodiscard]] std::vector<std::string> command(const char* program) const {
    return {program, broker().url(), name, database};
  }

  /// The cells of the one row that `sql` gives, or of none.
  std::string query(const char* sql) const {  // NOLINT(modernize-use-nodiscard)
    sqlite3* db = nullptr;
    sqlite3_open(database.c_str(), &db);
    sqlite3_busy_timeout(db, 30'000);
    std::string row;
    const auto append = [](void* out, int count, char** cells, char**) {
      for (int i = 0; i < count; ++i)
        static_cast<std::string*>(out)->append(i > 0 ? " " : "").append(cells[i]);
      return 0;
    };
    const int code = sqlite3_exec(db, sql, append, &row, nullptr);
    sqlite3_close(db);
    REQUIRE(code == SQLITE_OK);
    return row;
  }

  /// Lets a consumer print `line`, and checks that it leaves the queue empty.
  void finish(Process& consumer, const std::string& line) const {
    const bool seen = eventually([&] { return consumer.output().contains(line); });
    INFO(consumer.output());
    REQUIRE(seen);
    consumer.signal(SIGTERM);
    CHECK(consumer.wait() == 0);
    CHECK(eventually([&] { return status().consumer_count == 0; }));
    CHECK(status().message_count == 0);
  }

  TempFolder folder;
  std::string database = folder / "credits.db";
  std::string name = folder.path().filename();
  rabbit::Queue queue{broker().url(), name};
};

}  // namespace

TEST_CASE_METHOD(Credits, "consumers killed between commit and acknowledgement book each message once") {
  constexpr int messages = 3000;
  constexpr int rounds = 50;
  for (int cents = 1; cents <= messages; ++cents) {
    // A producer that missed a confirmation sends again.
    for (int copy = 0; copy < (cents % 10 == 0 ? 2 : 1); ++copy)
      publish(fmt::format("credit-{}", cents), std::to_string(cents));
  }

  std::mt19937 random{5};
  const auto dying = [&] {
    return ProcessOptions{.environment = {fmt::format("DIE_AT_ACK={}", 1 + random() % 30)}};
  };
  std::string output;
  for (int round = 0; round < rounds; ++round) {
    Process first{command(DYING_CONSUMER), dying()};
    Process second{command(DYING_CONSUMER), dying()};
    {
      // A third dies wherever it happens to be, such as inside a transaction.
      const Process third{command(DYING_CONSUMER), dying()};
      std::this_thread::sleep_for(std::chrono::milliseconds{random() % 100});
    }
    for (Process* consumer : {&first, &second}) {
      REQUIRE(eventually([&] { return !consumer->running(); }));
      INFO(consumer->output());
      REQUIRE(consumer->wait() == 128 + SIGKILL);
      output += consumer->output();
    }
  }
  REQUIRE(eventually([&] { return status().consumer_count == 0; }));

  // Only messages that were sent twice end in 0, so the other duplicates are the kills' doing.
  int redelivered = 0;
  constexpr std::string_view duplicate = "\" acknowledge: duplicate";
  for (auto at = output.find(duplicate); at != std::string::npos; at = output.find(duplicate, at + 1))
    redelivered += output[at - 1] != '0' ? 1 : 0;
  CHECK(redelivered >= rounds);

  publish("last", "0");
  Process survivor{command(CONSUMER)};
  finish(survivor, "\"last\" acknowledge: executed");
  CHECK(status(".dead").message_count == 0);
  CHECK(query("SELECT count(*), count(DISTINCT message_id), sum(cents) FROM credits") ==
        fmt::format("{0} {0} {1}", messages + 1, messages * (messages + 1) / 2));
  fmt::print("{} messages, {} kills before an acknowledgement, at least {} redeliveries after a commit\n",
             messages, 2 * rounds, redelivered);
}

TEST_CASE_METHOD(Credits, "messages that cannot be booked end in the dead-letter queue") {
  publish("good", "5");
  publish("good", "6");
  publish("", "7");
  publish("garbled", "seven");
  publish("it's last", "8");
  Process consumer{command(CONSUMER)};
  finish(consumer, "\"it's last\" acknowledge: executed");
  for (const char* reason : {"mismatch", "unusable_id", "bad_message"})
    CHECK_THAT(consumer.output(), ContainsSubstring(std::string{"dead_letter: "} + reason));
  CHECK(eventually([&] { return status(".dead").message_count == 3; }));
  CHECK(query("SELECT count(*), sum(cents) FROM credits") == "2 13");
}

TEST_CASE_METHOD(Credits, "a message whose handler fails comes back, and is booked once it can be") {
  publish("first", "1");
  Process consumer{command(CONSUMER)};
  const auto printed = [&](const char* text) {
    return eventually([&] { return consumer.output().contains(text); });
  };
  REQUIRE(printed("\"first\" acknowledge"));
  query("CREATE TRIGGER closed BEFORE INSERT ON credits BEGIN SELECT raise(ABORT, 'books closed'); END");
  publish("second", "2");
  REQUIRE(printed("\"second\" retry_later: failed: \"books closed\""));
  query("DROP TRIGGER closed");
  finish(consumer, "\"second\" acknowledge: executed");
  CHECK(query("SELECT count(*), sum(cents) FROM credits") == "2 3");
}

}  // namespace idem::test
