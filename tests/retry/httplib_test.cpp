#include <atomic>
#include <string>
#include <thread>

#include <idem/policies/request_id_registry.hpp>
#include <idem/retry/httplib.hpp>
#include <idem/stores/memory.hpp>
#include <idem/testing/manual_scheduler.hpp>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/proxy.hpp"

using namespace std::chrono_literals;

namespace {

/// A payment service behind a network that can be broken.
struct Bank {
  Bank() {
    server.Post("/payments", [this](const httplib::Request& request, httplib::Response& response) {
      if (busy.exchange(false)) {
        response.status = 429;
        response.set_header("Date", "Fri, 01 Jan 2027 00:00:00 GMT");
        response.set_header("retry-after", "Fri, 01 Jan 2027 00:00:20 GMT");
        return;
      }
      const auto charge = [this] { return std::to_string(++charges); };
      const auto outcome = payments.run(request.get_header_value("Idempotency-Key"), charge);
      if (outcome.status() == idem::Status::replayed) response.set_header("Idempotent-Replayed", "true");
      response.status = status;
      response.set_content(outcome.value(), "text/plain");
    });
    listener = std::jthread{[this] { server.listen_after_bind(); }};
    REQUIRE(idem::test::eventually([this] { return server.is_running(); }));
  }
  ~Bank() { server.stop(); }

  idem::MemoryStore store;
  idem::RequestIdRegistry<> payments{store, "payments"};
  std::atomic<int> charges = 0;
  std::atomic<int> status = 201;
  std::atomic<bool> busy = false;
  httplib::Server server;
  idem::test::Proxy network{static_cast<std::uint16_t>(server.bind_to_any_port("127.0.0.1"))};
  httplib::Client client{"127.0.0.1", network.port()};
  std::string body = R"({"cents": 500})";
  idem::testing::ManualClock clock;
  idem::testing::ManualScheduler scheduler{clock};
  std::jthread listener;
};

auto payment_to(httplib::Client& client) {
  return [&client](const std::string& id) {
    return client.Post("/payments", {{"Idempotency-Key", id}}, "", "text/plain");
  };
}

}  // namespace

TEST_CASE_METHOD(Bank, "a payment whose reply is lost is charged once") {
  network.drop_next_reply("cents");

  const auto pay = [&](const std::string& request_id) {
    return client.Post("/payments", {{"Idempotency-Key", request_id}}, body, "application/json");
  };
  httplib::Result result = idem::retry(pay, idem::judge_httplib);

  CHECK(network.faults() == 1);
  CHECK(result->get_header_value("Idempotent-Replayed") == "true");
  CHECK(result->body == "1");
  CHECK(charges == 1);
}

TEST_CASE_METHOD(Bank, "a payment in doubt can be settled later by its id") {
  status = GENERATE(201, 404);
  const auto pay = payment_to(client);
  network.drop_next_reply();
  std::string saved_id;
  try {
    idem::retry(pay, idem::judge_httplib, {.max_tries = 1});
  } catch (const idem::RequestInDoubt& doubt) {
    saved_id = doubt.request_id();
  }
  httplib::Result result = idem::retry(pay, idem::judge_httplib, {.request_id = saved_id});

  CHECK(result->status == status);
  CHECK(charges == 1);
}

TEST_CASE_METHOD(Bank, "a Retry-After date is honoured by the server's clock") {
  busy = true;
  CHECK(idem::retry(payment_to(client), idem::judge_httplib, {.scheduler = &scheduler})->status == 201);
  CHECK((20s < clock.now() && clock.now() < 21s));
}

TEST_CASE_METHOD(Bank, "a server that was never reached leaves no doubt") {
  httplib::Client to_nobody{"127.0.0.1", idem::test::free_port()};
  const auto result = idem::retry(payment_to(to_nobody), idem::judge_httplib, {.scheduler = &scheduler});
  CHECK(result.error() == httplib::Error::Connection);
  CHECK(clock.now() > 20s);
}
