#pragma once

// One lap for each way to use a policy. Those that take `auto&` serve idem and its hand-written peers alike.

#include <chrono>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <idem/asio.hpp>

#include "parts.hpp"

namespace bench::laps {

/// The fingerprint of `request_body`, in whichever type a guard takes.
template <class Guard>
auto fingerprint_for(const Guard& /*guard*/) {
  if constexpr (requires { typename Guard::Fingerprint; }) {
    return typename Guard::Fingerprint{idem::detail::digest(request_body)};
  } else {
    return idem::fingerprint(request_body);
  }
}

void requests(const Lap& lap, auto& guard, const std::string& result = usual_result) {
  const auto fingerprint = fingerprint_for(guard);
  time_calls(lap, result,
             [&](std::size_t i, const auto& handler) { return guard.run(lap.key(i), fingerprint, handler); });
}

/// New keys and replays in turn, which defeats every guess that a call is like the last.
void alternating(const Lap& lap, auto& guard) {
  const auto fingerprint = fingerprint_for(guard);
  const auto call = [&](const std::string& key, bool should_run) {
    checked_call(usual_result, should_run,
                 [&](const auto& handler) { return guard.run(key, fingerprint, handler); });
  };
  lap.time("the pair", [&](std::size_t i) {
    call(lap.key(i), true);
    call(lap.key(i / 2), false);
  });
}

void hot_request(const Lap& lap, auto& guard) {
  const auto fingerprint = fingerprint_for(guard);
  const auto answer = [&](const std::string& result) {
    return guard.run(lap.key(0), fingerprint, [&] { return result; }).value() == usual_result;
  };
  expect(answer(usual_result), "a hot key's first call");
  lap.time("replay", [&](std::size_t) { expect(answer({}), "a hot key's replay"); });
}

/// First calls for longer than records are retained. `after_call` is the peer's chance to sweep.
void steady_state(const Lap& lap, auto& guard, const std::invocable<std::size_t> auto& after_call) {
  const auto fingerprint = fingerprint_for(guard);
  const auto call = [&](const std::string& key, std::size_t i) {
    checked_call(usual_result, true,
                 [&](const auto& handler) { return guard.run(key, fingerprint, handler); });
    after_call(i);
  };
  const std::vector<std::string> earlier = request_ids(lap.size());
  for (std::size_t i = 0; i < earlier.size(); ++i) call(earlier[i], i);
  lap.time("first call", [&](std::size_t i) { call(lap.key(i), i); });
}

void inserts(const Lap& lap, auto& keys) {
  lap.time("insert", [&](std::size_t i) { expect(keys.insert(lap.key(i)), "insert"); });
  lap.time("duplicate insert",
           [&](std::size_t i) { expect(!keys.insert(lap.key(i)), "a duplicate insert"); });
}

inline void dedup_runs(const Lap& lap, const idem::DedupKey<>& keys) {
  lap.time("run", [&](std::size_t i) {
    expect(keys.run(lap.key(i), [] {}).status() == idem::Status::executed, "DedupKey::run");
  });
}

void tokens(const Lap& lap, auto& guard) {
  const std::string user = "user-1042";
  std::vector<std::optional<decltype(guard.issue(user))>> issued(lap.size());
  lap.time("issue", [&](std::size_t i) { issued[i] = guard.issue(user); });
  lap.time("consume", [&](std::size_t i) { expect(bool{guard.consume(user, *issued[i])}, "consume"); });
  expect(!guard.consume(user, *issued[0]), "a spent token");
}

inline void token_runs(const Lap& lap, const idem::TokenGuard<>& guard) {
  std::vector<idem::Token> issued;
  issued.reserve(lap.size());
  for (std::size_t i = 0; i < lap.size(); ++i) issued.push_back(guard.issue(lap.key(i)));
  const idem::Fingerprint fingerprint = idem::fingerprint(request_body);
  time_calls(lap, usual_result, [&](std::size_t i, const auto& handler) {
    return guard.run(lap.key(i), issued[i], fingerprint, handler);
  });
}

inline void codes(const Lap& lap, const idem::TokenGuard<>& guard) {
  std::vector<std::string> issued(lap.size());
  lap.time("issue_code", [&](std::size_t i) { issued[i] = guard.issue_code(lap.key(i)); });
  lap.time("verify_code",
           [&](std::size_t i) { expect(bool{guard.verify_code(lap.key(i), issued[i])}, "verify_code"); });
}

inline constexpr auto plus_one = [](int n) { return n + 1; };

void versions(const Lap& lap, auto& values) {
  std::vector<decltype(values.read(lap.key(0)))> seen(lap.size());
  lap.time("create", [&](std::size_t i) { expect(bool{values.create(lap.key(i), 0)}, "create"); });
  lap.time("read", [&](std::size_t i) { seen[i] = values.read(lap.key(i)); });
  lap.time("update_if", [&](std::size_t i) {
    expect(bool{values.update_if(lap.key(i), seen[i].value().version, 1)}, "update_if");
  });
  lap.time("update", [&](std::size_t i) { expect(bool{values.update(lap.key(i), plus_one)}, "update"); });
  expect(values.read(lap.key(0)).value().value == 2, "an updated value");
}

void hot_version(const Lap& lap, auto& values) {
  expect(bool{values.create(lap.key(0), 0)}, "create");
  lap.time("update", [&](std::size_t) { expect(bool{values.update(lap.key(0), plus_one)}, "update"); });
  expect(std::cmp_equal(values.read(lap.key(0)).value().value, lap.size()), "a hot key's count");
}

void locks(const Lap& lap, auto& locks) {
  const auto take = [&](std::size_t i) {
    const auto held = locks.try_lock(lap.key(i));
    expect(bool{held}, "try_lock");
  };
  lap.time("try_lock and release, new key", take);
  lap.time("try_lock and release, one hot key", [&](std::size_t) { take(0); });
  const auto held = locks.try_lock(lap.key(0));
  expect(held && !locks.try_lock(lap.key(0)), "a held lock");
}

inline void steps(const Lap& lap, const idem::RequestIdRegistry<>& requests) {
  lap.time("first call", [&](std::size_t i) {
    const auto outcome = requests.run(lap.key(i), [](idem::Attempt& attempt) {
      int sum = 0;
      for (const char* name : {"reserve", "charge", "ship"}) sum += attempt.step(name, [] { return 1; });
      return sum;
    });
    expect(outcome.status() == idem::Status::executed && outcome.value() == 3, "steps");
  });
}

inline void claims(const Lap& lap, const idem::RequestIdRegistry<>& requests) {
  lap.time("first call", [&](std::size_t i) {
    expect(requests.begin<std::string>(lap.key(i)).claim.value().complete(usual_result).recorded(), "begin");
  });
}

/// From when the first call starts to record its result until a waiting duplicate has it.
inline void waiting_duplicates(const Lap& lap, const idem::RequestIdRegistry<>& requests) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double, std::nano> total{};
  for (std::size_t i = 0; i < lap.size(); ++i) {
    auto first = requests.begin<std::string>(lap.key(i));
    Clock::time_point answered;
    std::jthread duplicate{[&] {
      const auto outcome = requests.run(lap.key(i), [] { return std::string{}; }, {.wait = 10s});
      answered = Clock::now();
      expect(outcome.value() == usual_result, "a waiting duplicate");
    }};
    // Handlers of several lengths, so that none falls in step with a store's polling.
    std::this_thread::sleep_for(2ms * (1 + i % 8));
    const Clock::time_point finished = Clock::now();
    expect(first.claim.value().complete(usual_result).recorded(), "complete");
    duplicate.join();
    total += answered - finished;
  }
  lap.record("delay", total.count() / static_cast<double>(lap.size()));
}

inline boost::asio::awaitable<std::string> co_handler() { co_return usual_result; }

inline boost::asio::awaitable<void> co_calls(const Lap& lap, const idem::RequestIdRegistry<>& requests,
                                             idem::Status status) {
  const idem::Fingerprint fingerprint = idem::fingerprint(request_body);
  for (std::size_t i = 0; i < lap.size(); ++i) {
    const auto outcome = co_await idem::co_run(requests, lap.key(i), fingerprint, &co_handler);
    expect(outcome.status() == status && outcome.value() == usual_result, "co_run");
  }
}

inline void coroutines(const Lap& lap, const idem::RequestIdRegistry<>& requests) {
  for (const idem::Status status : {idem::Status::executed, idem::Status::replayed}) {
    boost::asio::io_context loop{1};
    boost::asio::co_spawn(loop, co_calls(lap, requests, status), [](const std::exception_ptr& error) {
      if (error) std::rethrow_exception(error);
    });
    lap.record(status == idem::Status::executed ? "first call" : "replay",
               nanoseconds([&] { loop.run(); }) / static_cast<double>(lap.size()));
  }
}

}  // namespace bench::laps
