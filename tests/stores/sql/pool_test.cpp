#include <idem/stores/sql/pool.hpp>

#include "shop.hpp"

namespace idem::test {
namespace {

using detail::sql::Busy;
using detail::sql::Patience;

/// A connection that knows its number, to a server that accepts `*room` more.
struct Numbered {
  Numbered(int* room, const Patience& /*patience*/) : number(*room) {
    if (*room == 0) throw StoreError("too many connections", Applied::no);
    --*room;
  }

  static void limit(const Patience& /*patience*/) {}
  static bool wake() { return true; }
  static bool reusable() { return true; }
  [[nodiscard]] bool busy() const { return purging; }

  int number;
  bool purging = false;
};

/// A pool of three, whose first connection is idle and purging.
struct PurgingPool {
  PurgingPool() { lease()->purging = true; }
  detail::sql::Pool<Numbered>::Lease lease(Busy busy = Busy::skip_if_room) {
    return {pool, database, Patience::of(patient()), &room, busy};
  }

  int room = 10;
  detail::sql::Database database{patient()};
  detail::sql::Pool<Numbered> pool{3};
};

}  // namespace

TEST_CASE_METHOD(PurgingPool, "a call waits for a purge only if the pool is full") {
  CHECK(lease()->number == 9);
  const auto first = lease();
  const auto second = lease();
  CHECK(first->number == 9);
  CHECK(second->number == 8);
  CHECK(lease()->purging);
}

TEST_CASE_METHOD(PurgingPool, "a purge waits for the one before it, although another connection is idle") {
  CHECK_FALSE(lease()->purging);
  CHECK(lease(Busy::await)->purging);
}

TEST_CASE_METHOD(PurgingPool, "a handler's own call and a renewal never wait for a purge") {
  const std::array every_place{lease(), lease(), lease()};
  const auto twice = [&] {
    lease()->purging = true;
    return lease()->purging;
  };
  CHECK_FALSE(in_background([&] { return detail::renewing_leases = true, twice(); }).get());
  const detail::sql::Database::Hold in_handler{database, "k"};
  CHECK_FALSE(twice());
}

TEST_CASE_METHOD(PurgingPool, "a call waits for a purge if the server refuses a connection") {
  room = 0;
  const auto only = lease();
  CHECK(only->purging);
  CHECK_THROWS_WITH(lease(), "too many connections");
}

}  // namespace idem::test
