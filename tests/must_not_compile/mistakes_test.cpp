// Each mistake stands beside the nearest call that does compile, so that none passes through a typing error.

#include <concepts>
#include <coroutine>
#include <functional>
#include <future>
#include <string>
#include <type_traits>

#include <idem/idem.hpp>

#include "support/catch.hpp"

namespace idem::test {

struct Task {
  struct promise_type {
    Task get_return_object();
    std::suspend_always initial_suspend();
    std::suspend_never final_suspend() noexcept;
    void return_void();
    void unhandled_exception();
  };
};

template <class T, class... Arguments>
using Returning = T (*)(Arguments...);

template <class Policy, class... Arguments>
concept Runs = requires(const Policy& policy, Arguments... arguments) { policy.run(arguments...); };

// A coroutine would be recorded as done without having run.
static_assert(Runs<RequestIdRegistry<>, Key, Returning<int>> &&
              !Runs<RequestIdRegistry<>, Key, Returning<Task>>);
static_assert(Runs<RequestIdRegistry<>, Key, Returning<int, Attempt&>> &&
              !Runs<RequestIdRegistry<>, Key, Returning<Task, Attempt&>>);
static_assert(Runs<TokenGuard<>, Key, Token, Returning<int>> &&
              !Runs<TokenGuard<>, Key, Token, Returning<Task>>);
static_assert(!Runs<RequestIdRegistry<>, Key, Returning<std::future<int>>>);

template <class Work>
concept Locks = requires(const LeaseLock<>& jobs, Work work) { jobs.with_lock("job", work); };
template <class Work>
concept Steps = requires(Attempt& attempt, Work work) { attempt.step("step", work); };
static_assert(Locks<Returning<void>> && !Locks<Returning<Task>> && !Locks<Returning<Task, HeldLock&>>);
static_assert(Steps<Returning<void>> && !Steps<Returning<Task>>);

// A replayed view or pointer would dangle.
static_assert(Runs<RequestIdRegistry<>, Key, Returning<std::string>> &&
              !Runs<RequestIdRegistry<>, Key, Returning<std::string_view>> &&
              !Runs<RequestIdRegistry<>, Key, Returning<const char*>>);

// DedupKey keeps no results.
static_assert(Runs<DedupKey<>, Key, Returning<void>> && !Runs<DedupKey<>, Key, Returning<int>>);

// Version and value swapped.
template <class... Arguments>
concept Updates = requires(const VersionedUpdate<std::uint64_t>& stock, Arguments... arguments) {
  stock.update_if("sku", arguments...);
};
static_assert(Updates<Version, std::uint64_t> && !Updates<std::uint64_t, Version> &&
              !Updates<std::uint64_t, std::uint64_t>);

// User and token swapped.
template <class... Arguments>
concept Consumes =
    requires(const TokenGuard<>& checkout, Arguments... arguments) { checkout.consume(arguments...); };
static_assert(Consumes<std::string, Token> && !Consumes<Token, std::string> &&
              !Consumes<std::string, std::string>);
static_assert(!Runs<TokenGuard<>, Token, Key, Returning<int>>);

// Key parts whose text would be an accident.
template <class Part>
concept FitsInKey = std::constructible_from<Key, std::string, Part>;
static_assert(FitsInKey<long> && !FitsInKey<double> && !FitsInKey<float> && !FitsInKey<bool> &&
              !FitsInKey<char>);
static_assert(FitsInKey<const char*> && !FitsInKey<int*> && !FitsInKey<void*> && !FitsInKey<std::nullptr_t>);
static_assert(!std::default_initializable<Key>);

// A policy would outlive a temporary store that is no handle.
struct Backend {
  std::optional<Entry> get(std::string_view key);
  PutResult put_if(std::string_view key, Version expected, std::string_view value, Duration ttl);
};
template <class Policy, class Given>
concept Opens = std::constructible_from<Policy, Given, const char*>;
static_assert(Opens<DedupKey<>, MemoryStore> && Opens<DedupKey<>, Backend&> && !Opens<DedupKey<>, Backend>);
static_assert(Opens<DedupKey<Backend>, Backend&> && !Opens<DedupKey<Backend>, Backend>);

// Calls that need a refinement that the store lacks.
template <class S>
concept Lists = requires(const DedupKey<S>& likes) { likes.list(); };
static_assert(Lists<MemoryStore> && !Lists<Backend>);

// A rollback would undo fences and refund guesses, so locks and codes cannot join a transaction.
struct Joined : Backend {
  struct Savepoint : Backend {
    void* native();
    void commit(const Write& write);
    void undo_and_commit(const Write& write);
  };
  static constexpr bool is_handle = true;
  static constexpr bool is_joined = true;
  Savepoint transaction(Duration wait);
};
template <class Policy>
concept Joins = requires(const Policy& policy, const Joined& joined) { policy.on(joined); };
template <class S>
concept Verifies = requires(const TokenGuard<S>& guard) { guard.verify_code("ann", "123456"); };
static_assert(Joins<DedupKey<>> && Joins<TokenGuard<>> && !Joins<LeaseLock<>>);
static_assert(!Opens<LeaseLock<>, Joined> && !Opens<LeaseLock<Joined>, Joined>);
static_assert(Verifies<AnyStore> && !Verifies<Joined>);

TEST_CASE("value() on a temporary outcome returns by value") {
  STATIC_REQUIRE(std::same_as<decltype(std::declval<Outcome<std::string>>().value()), std::string>);
  STATIC_REQUIRE(std::same_as<decltype(std::declval<const Outcome<std::string>>().value()), std::string>);
  STATIC_REQUIRE(std::same_as<decltype(std::declval<Outcome<std::string>&>().value()), const std::string&>);
  const std::string& kept = Outcome<std::string>{{}, std::string(100, 'x')}.value();
  CHECK(kept == std::string(100, 'x'));
}

}  // namespace idem::test
