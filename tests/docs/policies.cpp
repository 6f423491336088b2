#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <idem/idem.hpp>

#include "support/catch.hpp"

using namespace std::chrono_literals;

TEST_CASE("manual: a request id replays its result") {
  idem::MemoryStore store;
  const int user_id = 7;
  const std::string request_id = idem::new_request_id();
  const std::string body = "tea";
  const auto charge = [](const std::string& order) { return "receipt for " + order; };

  idem::RequestIdRegistry payments{store, "payments", {.retention = 48h, .wait = 2s}};

  idem::Outcome<std::string> out =
      payments.run({user_id, request_id}, idem::fingerprint(body), [&] { return charge(body); });

  CHECK(out.value() == "receipt for tea");
  CHECK(payments.run({user_id, request_id}, idem::fingerprint(body), [] { return std::string{}; }).value() ==
        out.value());
}

TEST_CASE("manual: a later attempt reuses a step") {
  idem::MemoryStore store;
  const idem::RequestIdRegistry orders{store, "orders"};
  int charges = 0;
  int shipments = 0;
  const auto charge = [&](const std::string& key) { return ++charges, key; };
  const auto ship = [&](const std::string& receipt) {
    if (++shipments == 1) throw std::runtime_error{"no courier"};
    return receipt.size();
  };

  auto fulfil = [&](idem::Attempt& attempt) {
    auto receipt = attempt.step("charge", [&] { return charge(attempt.downstream_key("charge")); });
    return ship(receipt);  // if this throws, a retry ships without charging again
  };

  CHECK_THROWS(orders.run("o1", fulfil));
  CHECK(orders.run("o1", fulfil).value() == 32);
  CHECK(charges == 1);
}

TEST_CASE("manual: a claim is completed on another thread") {
  idem::MemoryStore store;
  const idem::RequestIdRegistry exports{store, "exports"};
  std::jthread worker;

  auto [claim, outcome] = exports.begin<std::string>("export-17");
  if (claim) {
    worker = std::jthread{[mine = std::move(*claim)]() mutable { mine.complete("17.csv").value(); }};
  }

  CHECK(!outcome);
  worker.join();
  CHECK(exports.begin<std::string>("export-17").outcome->value() == "17.csv");
}

TEST_CASE("manual: a wrapped function runs once") {
  idem::MemoryStore store;
  const idem::RequestIdRegistry refunds{store, "refunds"};
  int calls = 0;
  const auto refund = [&](int /*order_no*/, int cents) { return ++calls, cents; };

  auto refund_once = idem::idempotent(refunds, [](int order_no, int) { return idem::key(order_no); }, refund);
  auto first = refund_once(1001, 250);  // executed
  auto again = refund_once(1001, 250);  // replayed
  auto other = refund_once(1001, 999);  // mismatch: the arguments are the fingerprint

  CHECK(fmt::format("{} {} {}", first, again, other) == "executed replayed mismatch");
  CHECK(calls == 1);
}

struct Invoice {
  std::string number;
  long cents = 0;
};

template <>
struct idem::Codec<Invoice> {
  using Fields = idem::Codec<std::pair<std::string, long>>;
  static std::string encode(const Invoice& invoice) {
    return Fields::encode({invoice.number, invoice.cents});
  }
  static Invoice decode(std::string_view bytes) {
    auto [number, cents] = Fields::decode(bytes);
    return {number, cents};
  }
};

TEST_CASE("manual: a type of one's own replays") {
  idem::MemoryStore store;
  const idem::RequestIdRegistry invoices{store, "invoices"};
  CHECK(invoices.run("k", [] { return Invoice{"A-1", 995}; }).recorded());
  CHECK(invoices.run("k", [] { return Invoice{}; }).value().cents == 995);
}

TEST_CASE("manual: unique keys and the dedup table") {
  idem::MemoryStore store;
  const int post_id = 1;
  const int user_id = 2;
  const int order_no = 1001;
  int like_count = 0;
  int unlocked = 0;
  const auto unlock_stock = [&](int order) { unlocked = order; };

  idem::DedupKey likes{store, "likes"};
  if (likes.insert({post_id, user_id})) ++like_count;
  if (likes.erase({post_id, user_id})) --like_count;
  std::vector<bool> fresh =
      likes.insert_many({{post_id, 8}, {post_id, 9}, {post_id, 8}});  // true, true, false
  CHECK(like_count == 0);
  CHECK(fresh == std::vector{true, true, false});

  idem::DedupKey cancellations{store, "cancellations", {.retention = 30 * 24h}};
  auto once = cancellations.run({order_no}, [&] { unlock_stock(order_no); },
                                {.operation = "unlock stock", .note = "payment expired"});
  CHECK(once.status() == idem::Status::executed);
  CHECK(unlocked == order_no);
  CHECK(cancellations.inspect(order_no)->note == "payment expired");
}

TEST_CASE("manual: tokens and codes") {
  idem::MemoryStore store;
  const std::string user_id = "u7";
  const std::string form = "item=tea";
  const auto place_order = [](const std::string& fields) { return fields.size(); };

  idem::TokenGuard checkout{store, "checkout"};

  // When the form is shown:
  std::string hidden_field = checkout.issue(user_id).str();

  // When it is submitted:
  auto order = checkout.run(user_id, idem::Token{hidden_field}, idem::fingerprint(form),
                            [&] { return place_order(form); });
  CHECK(order.value() == form.size());

  const std::string phone = "+1-555-0100";
  std::string typed;
  const auto send_sms = [&](const std::string& /*to*/, const std::string& code) { typed = code; };

  idem::TokenGuard sign_in{store, "sign-in", {.codes = {.digits = 6, .max_guesses = 5}}};
  send_sms(phone, sign_in.issue_code(phone));

  idem::TokenCheck check = sign_in.verify_code(phone, typed);
  CHECK(check.status() == idem::TokenStatus::accepted);
}

TEST_CASE("manual: versioned updates") {
  idem::MemoryStore store;

  idem::VersionedUpdate stock{store, "stock", idem::of<int>};
  stock.create("sku-1", 100);

  auto seen = stock.read("sku-1");
  std::string etag = seen->version.etag();  // goes to the client, and comes back in If-Match

  auto first = stock.update_if("sku-1", idem::Version::parse(etag), 99);  // applied
  auto again = stock.update_if("sku-1", idem::Version::parse(etag), 99);  // conflict
  CHECK(fmt::format("{} {}", first, again) == "applied conflict");

  auto sold = stock.update("sku-1", [](int left) -> std::optional<int> {
    if (left < 100) return std::nullopt;  // out of stock
    return left - 100;
  });
  CHECK(sold.status() == idem::UpdateStatus::declined);
}

TEST_CASE("manual: a job under a lock") {
  idem::MemoryStore store;
  int runs = 0;
  const auto build_report = [&](std::uint64_t fence, const std::stop_token& stop) {
    runs += fence > 0 && !stop.stop_requested() ? 1 : 0;
  };

  for (int machine = 0; machine < 3; ++machine) {
    idem::LeaseLock jobs{store, "jobs", {.min_hold = 5min}};
    if (auto held = jobs.try_lock("nightly-report")) {
      build_report(held->fence(), held->stop_token());
    }
  }
  CHECK(runs == 1);
}
