#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include <idem/policies/guarded_calls.hpp>

#include "workloads/workload.hpp"

namespace idem::sim {

/// What a handler throws to say that nothing took effect.
struct Declined : std::runtime_error {
  Declined() : std::runtime_error("declined") {}
};

inline Fingerprint fingerprint_of(int request) { return request == 0 ? Fingerprint{} : fingerprint(request); }

/// One key of a policy that runs handlers, behind one type.
template <class T>
struct Door {
  using Handler = std::function<T(Attempt&)>;
  using Recoverer = std::function<Recovery<T>(Attempt&)>;

  /// `id` names the key to `run` and `begin`, and `key` names it to an operator. All must outlive this.
  template <class Policy, class... Id>
  Door(Subject& about, const Policy& policy, const Key& key, const Id&... id)
      : subject(about),
        run([&](const Fingerprint& request, const Handler& handler, const Recoverer& recover) {
          return recover ? policy.run(id..., request, handler, recover) : policy.run(id..., request, handler);
        }),
        begin([&](const Fingerprint& request) { return policy.template begin<T>(id..., request); }),
        resolve([&](const std::optional<std::string>& result) {
          return result ? policy.resolve(key, done(*result)) : policy.resolve(key, not_done);
        }),
        forget([&] { return policy.forget(key); }) {}

  Subject& subject;
  std::function<Outcome<T>(const Fingerprint&, const Handler&, const Recoverer&)> run;
  std::function<Begun<T>(const Fingerprint&)> begin;
  std::function<bool(const std::optional<std::string>&)> resolve;
  std::function<bool()> forget;
};

/// What the policies that run handlers have in common. T is std::string or void.
template <class T>
class Guarded : public Workload {
 protected:
  using Value = detail::ValueOf<T>;

  explicit Guarded(Stage stage) : Workload(std::move(stage)) {
    terms_.retention = any_retention();
    terms_.wait = dice_.one_of<Duration>({0s, 0s, 300ms, 1500ms});
    terms_.rerun = dice_.percent(25);
    terms_.exceptions_mean_doubt = dice_.percent(10);
    world_.note("{}: retention {} ms, wait {} ms, rerun {}, exceptions mean doubt {}", stage_.scope,
                terms_.retention / 1ms, terms_.wait / 1ms, terms_.rerun, terms_.exceptions_mean_doubt);
  }

  template <class O>
  [[nodiscard]] O options(Process& process) const {
    O chosen{.retention = terms_.retention,
             .lease = terms_.lease,
             .wait = terms_.wait,
             .on_doubt = terms_.rerun ? OnDoubt::rerun : OnDoubt::refuse,
             .on_exception = terms_.exceptions_mean_doubt ? OnException::in_doubt : OnException::failed,
             .scheduler = &process};
    if constexpr (!std::is_void_v<T>) chosen.max_result_bytes = terms_.max_result_bytes;
    return chosen;
  }

  int any_request() { return dice_.percent(88) ? 1 : dice_.one_of({0, 2}); }

  /// One call, of any kind.
  void use(const Door<T>& door) {
    const std::size_t choice = dice_.below(100);
    if (choice < 68)
      return run(door, door.subject.template new_call<ClaimCall>(terms_, any_request(), choice < 18));
    if (choice < 84) return begin(door);
    if (choice < 95) return resolve(door, dice_.percent(50));
    forget(door.subject, door.forget);
  }

  /// Brings a key to its end, as an application and its operator would.
  void complete(const Door<T>& door) {
    calm_ = true;
    resolve(door, false);
    auto& call = door.subject.template new_call<ClaimCall>(terms_, door.subject.facts().fingerprint);
    run(door, call);
    const Phase phase = call.seen.empty() ? Phase::running : call.seen.back().phase;
    require_progress(phase == Phase::done || phase == Phase::done_without_result || phase == Phase::spent ||
                     (terms_.needs_token && phase == Phase::absent));
  }

  /// The result of work that went well, or the value that goes with a failure reported by `fail`.
  Value conclude(ClaimCall& call, Attempt& attempt) {
    if (calm_ || dice_.percent(85)) return produce(call);
    world_.note("the work reports a failure");
    attempt.fail();
    call.reported_failure = true;
    return {};
  }

  void check(ClaimCall& call, const Outcome<T>& outcome) {
    std::string value;
    if constexpr (!std::is_void_v<T>) value = outcome.has_value() ? outcome.value() : "";
    if (!call.started) return call.refused(outcome.status(), outcome.has_value() ? &value : nullptr);
    world_.require(outcome.has_value() == (call.result || call.reported_failure), "P6",
                   "the outcome does not tell what the call's own work found");
    call.delivered(value, outcome.recorded());
  }

  Terms terms_{.max_result_bytes = 40};

 private:
  void run(const Door<T>& door, ClaimCall& call, const ClaimCall* outer = nullptr) {
    const Calling calling{call, call.recovers ? "run with recover" : "run"};
    bool handler_threw = false;
    const typename Door<T>::Handler handler = [&](Attempt& attempt) {
      handler_threw = true;
      Value value = handle(door, call, attempt, outer == nullptr);
      handler_threw = false;
      return static_cast<T>(std::move(value));
    };
    typename Door<T>::Recoverer recoverer;
    if (call.recovers) recoverer = [&](Attempt& attempt) { return recover(call, attempt); };
    try {
      const Outcome<T> outcome = door.run(fingerprint_of(call.fingerprint), handler, recoverer);
      world_.require(!handler_threw, "P6", "a handler's exception did not reach its caller");
      check(call, outcome);
      if (outcome.status() == Status::in_progress) check_wait(call, outer);
    } catch (const std::exception& error) {
      handler_threw ? call.finished() : call.threw(error.what());
    }
  }

  void check_wait(const ClaimCall& call, const ClaimCall* outer) {
    if (call.seen.empty()) return;
    const Call* const rival = call.seen.back().holder;
    if (rival != nullptr && rival == outer) {
      world_.reach<"answer: a nested call did not wait">(terms_.wait != 0s);
      const auto held_by_outer = [&](const Facts& facts) {
        return facts.holder == outer && facts.phase == Phase::running;
      };
      world_.require(std::ranges::count_if(call.seen, held_by_outer) == 1, "progress",
                     "a nested call waited for its own caller");
    } else if (rival == nullptr || &rival->task != &call.task) {
      world_.require(world_.now() >= call.began + terms_.wait, "progress", "a duplicate did not wait");
    }
  }

  Value handle(const Door<T>& door, ClaimCall& call, Attempt& attempt, bool may_nest) {
    call.start();
    if (calm_) return produce(call);
    if (has_steps_) take_steps(call, attempt);
    if (may_nest && dice_.percent(5))
      run(door, door.subject.template new_call<ClaimCall>(terms_, call.fingerprint), &call);
    work(call, [&] { return attempt.stop_token(); });
    if (dice_.percent(22)) give_up(call);
    return conclude(call, attempt);
  }

  [[noreturn]] void give_up(ClaimCall& call) {
    const bool unknown = dice_.percent(35);
    world_.note("the work throws {}", unknown ? "OutcomeUnknown" : "a failure");
    note_exception(call, unknown);
    if (unknown) throw OutcomeUnknown("the bank timed out");
    throw Declined{};
  }

  void note_exception(ClaimCall& call, bool unknown) const {
    call.reported_failure = true;
    call.unsettled |= unknown || terms_.exceptions_mean_doubt;
  }

  void take_steps(ClaimCall& call, Attempt& attempt) {
    for (std::size_t index = 0; index < 2; ++index) {
      bool ran = false;
      const auto step = [&] {
        ran = true;
        call.start_step(index);
        work(call, [&] { return attempt.stop_token(); });
        if (dice_.percent(10)) give_up(call);
        world_.note("step {} is finished", index);
        return call.steps.emplace_back(new_value());
      };
      try {
        const std::string value = attempt.step(std::to_string(index), step);
        world_.reach<"step: reused by a later attempt">(!ran);
        world_.require(index < call.steps.size() && value == call.steps[index], "P2",
                       "a step gave another result than the saved one");
      } catch (const Error& error) {
        world_.reach<"step: refused, as the last one is not saved">(!ran);
        note_exception(call, dynamic_cast<const OutcomeUnknown*>(&error) != nullptr);
        // A handler that hides a step's doubt behind a plain failure must still leave the key in doubt.
        if (ran && dice_.percent(50)) throw Declined{};
        throw;
      }
    }
  }

  Recovery<T> recover(ClaimCall& call, Attempt& attempt) {
    call.start(true);
    work(call, [&] { return attempt.stop_token(); });
    const std::size_t finding = dice_.below(3);
    world_.reach<"recover: done">(finding == 0);
    world_.reach<"recover: not done">(finding == 1);
    world_.reach<"recover: still unknown">(finding == 2);
    if (finding == 0) return Done<Value>{produce(call)};
    if (finding == 2) return still_unknown;
    call.unsettled = false;
    return not_done;
  }

  Value produce(ClaimCall& call) {
    call.result = new_result();
    if constexpr (std::is_void_v<T>) {
      return {};
    } else {
      if (dice_.percent(5)) call.result->append(terms_.max_result_bytes, '+');
      return *call.result;
    }
  }
  std::string new_result() { return std::is_void_v<T> ? std::string{} : new_value(); }

  void begin(const Door<T>& door) {
    auto& call = door.subject.template new_call<ClaimCall>(terms_, any_request());
    const Calling calling{call, "begin"};
    try {
      Begun<T> begun = door.begin(fingerprint_of(call.fingerprint));
      if (!begun.claim) return check(call, *begun.outcome);
      call.start();
      work(call, [&] { return begun.claim->attempt().stop_token(); });
      if (dice_.percent(70))
        return check(call, begun.claim->complete(conclude(call, begun.claim->attempt())));
      call.reported_failure = dice_.percent(50);
      world_.reach<"claim: dropped unfinished">(!call.reported_failure);
      if (call.reported_failure) begun.claim->fail();
      begun.claim.reset();
      call.finished();
    } catch (const Error& error) {
      call.threw(error.what());
    }
  }

  void resolve(const Door<T>& door, bool took_effect) {
    const auto result = took_effect ? std::optional{new_result()} : std::nullopt;
    const Rule rule = [result, retention = terms_.retention](const Facts& facts) -> std::optional<Facts> {
      if (facts.phase != Phase::in_doubt) return std::nullopt;
      if (result) return Facts{Phase::done, retention, *result, facts.fingerprint};
      return Facts{Phase::failed, retention, {}, facts.fingerprint, facts.steps};
    };
    auto& call = door.subject.template new_call<EditCall>("P4", rule);
    const auto resolved = call.make(took_effect ? "resolve as done" : "resolve as not done",
                                    [&] { return door.resolve(result); });
    world_.reach<"operator: resolved a doubt">(resolved.value_or(false) && !calm_);
  }

  bool has_steps_ = dice_.percent(35);
  bool calm_ = false;
};

}  // namespace idem::sim
