// The examples of docs/writing-a-store.md.

#include <idem/idem.hpp>
#include <idem/testing/faulty_store.hpp>
#include <idem/testing/manual_scheduler.hpp>

#include "support/catch.hpp"

using namespace std::chrono_literals;

TEST_CASE("the manual's lost reply") {
  const idem::testing::FaultyStore network{idem::MemoryStore{}};
  const idem::DedupKey likes{network, "likes"};
  network.on_write(idem::testing::Fault::lose_reply);
  CHECK(likes.insert({"post", "ann"}));  // The resend recognises the first write as its own.
  CHECK(network.writes() == 2);
}

TEST_CASE("the manual's slow and paused holder") {
  idem::testing::ManualClock clock;
  idem::testing::ManualScheduler scheduler{clock};
  const idem::MemoryStore store{{.clock = &clock}};
  const idem::RequestIdRegistry payments{store, "payments", {.scheduler = &scheduler}};

  const auto holder = payments.begin("k");
  scheduler.advance(1h);  // A slow holder: its lease renews.
  CHECK(payments.inspect("k")->state == idem::RecordState::processing);
  clock.advance(30s);  // A paused or crashed one: it does not.
  CHECK(payments.inspect("k")->state == idem::RecordState::in_doubt);
}
