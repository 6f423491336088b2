#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/store/any_store.hpp>

namespace idem::testing {

/// What happens to one call. Under each fault the caller gets a StoreError.
enum class Fault {
  none,
  refuse,        ///< It does not apply, and the error says so.
  lose_request,  ///< It does not apply, but the caller cannot know.
  lose_reply,    ///< It applies, but the caller cannot know.
  delay,         ///< A write is held back until `land_delayed`.
};

/// Puts an unreliable network in front of a store. Thread-safe; copies share the faults and the counts.
/// Each write of a batch counts as one write, and meets its own fault.
class FaultyStore final {
 public:
  static constexpr bool is_handle = true;

  /// Runs on the caller's thread, after its call has met its fate and before it hears of that.
  using Hook = std::function<void()>;

  explicit FaultyStore(const AnyStore& inner) : inner_(inner) {}

  /// Plans the next write that has no plan yet.
  void on_write(Fault fault, Hook meanwhile = {}) const { plan(&State::writes, fault, std::move(meanwhile)); }
  /// Plans the next `get` or `scan` that has no plan yet.
  void on_read(Fault fault, Hook meanwhile = {}) const { plan(&State::reads, fault, std::move(meanwhile)); }

  /// From now on, each call without a plan meets `fault`.
  void begin_outage(Fault fault = Fault::refuse) const {
    const std::lock_guard lock{state_->mutex};
    state_->outage = fault;
  }
  void end_outage() const { begin_outage(Fault::none); }

  /// Delivers the delayed writes, oldest first, and tells how many applied.
  std::size_t land_delayed() const {
    std::unique_lock lock{state_->mutex};
    const std::vector<Delayed> delayed = std::exchange(state_->delayed, {});
    lock.unlock();
    std::size_t applied = 0;
    for (const Delayed& write : delayed) {
      if (inner_.put_if(write.key, write.expected, write.value, write.ttl)) ++applied;
    }
    return applied;
  }

  /// How many calls were made, whatever became of them.
  [[nodiscard]] std::size_t reads() const { return count(&State::reads); }
  [[nodiscard]] std::size_t writes() const { return count(&State::writes); }

  [[nodiscard]] std::optional<Entry> get(std::string_view key) const {
    const Plan plan = next(&State::reads);
    std::optional<Entry> entry = arrives(plan.fault) ? inner_.get(key) : std::nullopt;
    finish(plan);
    return entry;
  }

  [[nodiscard]] PutResult put_if(std::string_view key, Version expected, std::string_view value,
                                 Duration ttl) const {
    const Plan plan = next_write({key, expected, value, ttl});
    PutResult result = arrives(plan.fault) ? inner_.put_if(key, expected, value, ttl) : PutResult{};
    finish(plan);
    return result;
  }

  [[nodiscard]] std::vector<BatchResult> put_many(std::span<const Write> writes) const {
    std::vector<Plan> plans;
    std::vector<Write> arriving;
    for (const Write& write : writes) {
      plans.push_back(next_write(write));
      if (arrives(plans.back().fault)) arriving.push_back(write);
    }
    std::vector<BatchResult> answers = inner_.put_many(arriving);
    std::vector<BatchResult> results;
    auto answer = answers.begin();
    for (const Plan& plan : plans) {
      results.push_back(arrives(plan.fault) ? std::move(*answer++) : BatchResult{});
      if (plan.meanwhile) plan.meanwhile();
      if (plan.fault != Fault::none) results.back() = {{}, std::make_exception_ptr(error_of(plan.fault))};
    }
    return results;
  }

  void scan(std::string_view prefix, const ScanVisitor& visit) const {
    finish(next(&State::reads));
    inner_.scan(prefix, visit);
  }

  /// Never zero, since writes can be delayed here whatever is behind.
  [[nodiscard]] Duration grace() const { return std::max(inner_.grace(), default_grace); }

 private:
  struct Plan {
    Fault fault = Fault::none;
    Hook meanwhile{};
  };
  struct Calls {
    std::deque<Plan> plans;
    std::size_t count = 0;
  };
  struct Delayed {
    std::string key;
    Version expected;
    std::string value;
    Duration ttl;
  };
  struct State {
    std::mutex mutex;
    Calls reads;
    Calls writes;
    Fault outage = Fault::none;
    std::vector<Delayed> delayed;
  };
  using Kind = Calls State::*;

  static bool arrives(Fault fault) noexcept { return fault == Fault::none || fault == Fault::lose_reply; }

  static StoreError error_of(Fault fault) {
    return fault == Fault::refuse ? StoreError("idem: FaultyStore refused the call", Applied::no)
                                  : StoreError("idem: FaultyStore gave no reply", Applied::maybe);
  }

  static void finish(const Plan& plan) {
    if (plan.meanwhile) plan.meanwhile();
    if (plan.fault != Fault::none) throw error_of(plan.fault);
  }

  void plan(Kind kind, Fault fault, Hook meanwhile) const {
    const std::lock_guard lock{state_->mutex};
    (*state_.*kind).plans.push_back({fault, std::move(meanwhile)});
  }

  [[nodiscard]] std::size_t count(Kind kind) const {
    const std::lock_guard lock{state_->mutex};
    return (*state_.*kind).count;
  }

  [[nodiscard]] Plan next(Kind kind) const {
    const std::lock_guard lock{state_->mutex};
    Calls& calls = *state_.*kind;
    ++calls.count;
    if (calls.plans.empty()) return {state_->outage};
    Plan first = std::move(calls.plans.front());
    calls.plans.pop_front();
    return first;
  }

  [[nodiscard]] Plan next_write(const Write& write) const {
    Plan planned = next(&State::writes);
    if (planned.fault == Fault::delay) {
      const std::lock_guard lock{state_->mutex};
      state_->delayed.push_back(
          {std::string{write.key}, write.expected, std::string{write.value}, write.ttl});
    }
    return planned;
  }

  AnyStore inner_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace idem::testing
