#include <idem/stores/memory.hpp>
#include <idem/testing/conformance.hpp>
#include <idem/testing/faulty_store.hpp>

#include "support/calls.hpp"

namespace idem::test {

using testing::Fault;

struct Network {
  testing::ManualClock clock;
  MemoryStore inner{{.clock = &clock}};
  testing::FaultyStore network{inner};
};

TEST_CASE_METHOD(Network, "without faults, FaultyStore is a sound store") {
  CHECK(testing::check_conformance(network, {.clock = &clock}));
}

TEST_CASE_METHOD(Network, "each fault applies and answers as it says") {
  const Fault fault = GENERATE(Fault::refuse, Fault::lose_request, Fault::lose_reply, Fault::delay);
  const bool in_batch = GENERATE(false, true);
  std::optional<bool> there_meanwhile;
  network.on_write(fault, [&] { there_meanwhile = inner.get("k").has_value(); });
  std::optional<bool> may_have_applied;
  try {
    const Write write{"k", absent, "v", forever};
    if (in_batch) std::rethrow_exception(network.put_many({&write, 1}).at(0).error);
    static_cast<void>(network.put_if(write.key, write.expected, write.value, write.ttl));
  } catch (const StoreError& error) {
    may_have_applied = error.may_have_applied();
  }
  CHECK(may_have_applied.value() == (fault != Fault::refuse));
  CHECK(there_meanwhile.value() == (fault == Fault::lose_reply));
  CHECK(network.land_delayed() == (fault == Fault::delay ? 1U : 0U));
  CHECK(inner.get("k").has_value() == (fault == Fault::lose_reply || fault == Fault::delay));
}

TEST_CASE_METHOD(Network, "plans come before an outage, and every call is counted") {
  network.begin_outage();
  network.on_read(Fault::none);
  CHECK_FALSE(network.get("k"));
  CHECK_THROWS_AS(network.get("k"), StoreError);
  CHECK_THROWS_AS(network.put_if("k", absent, "v", forever), StoreError);
  network.end_outage();
  in_parallel(4, [copy = network](std::size_t /*thread*/) {
    static_cast<void>(copy.put_if("k", absent, "v", forever));
  });
  CHECK(network.reads() == 2);
  CHECK(network.writes() == 5);
}

}  // namespace idem::test
