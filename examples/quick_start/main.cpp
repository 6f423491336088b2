// Charges a card once, even when the call to the bank times out.

#include <stdexcept>
#include <string>

#include <idem/idem.hpp>

namespace {

struct Timeout : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Bank {
  std::string charge(const std::string& order) {
    ++calls;
    if (order == "slow") throw Timeout{"no answer"};
    return "receipt for " + order;
  }
  int calls = 0;
};

}  // namespace

int main() {
  Bank bank;

  idem::MemoryStore store;  // or SqliteStore, PostgresStore, MysqlStore, RedisStore
  idem::RequestIdRegistry payments{store, "payments"};

  auto pay = [&](int user, const std::string& request_id, const std::string& order) {
    return payments.run({user, request_id}, idem::fingerprint(order), [&] {
      try {
        return bank.charge(order);
      } catch (const Timeout&) {
        throw idem::OutcomeUnknown{"the bank timed out"};  // it may have charged: no second try
      }
    });
  };
  fmt::print("{}\n", pay(7, "r1", "tea"));   // executed
  fmt::print("{}\n", pay(7, "r1", "tea"));   // replayed, with the same receipt in value()
  fmt::print("{}\n", pay(7, "r1", "cake"));  // mismatch

  for (int tries = 0; tries < 2; ++tries) {
    try {
      fmt::print("{}\n", pay(7, "r2", "slow"));  // throws, and then is in_doubt
    } catch (const idem::OutcomeUnknown& error) {
      fmt::print("{}\n", error.what());
    }
  }
  fmt::print("the bank was called {} times\n", bank.calls);
}
