#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "checker/subject.hpp"

namespace idem::sim {

/// What a call should make of a key in the given state; none if it should leave it alone.
using Rule = std::function<std::optional<Facts>(const Facts&)>;

/// A call without a handler: it makes one write or none, and says which.
class EditCall final : public Call {
 public:
  EditCall(Subject& about, std::string_view promise, Rule rule)
      : Call(about), promise_(promise), rule_(std::move(rule)) {}

  Facts land(const Facts& basis, const detail::Record& /*written*/) override {
    world.require(!applied_, "P10", "one call's write applied twice");
    world.require(!denied_, "P10", "a write applied after its call had said that it did not");
    applied_ = true;
    const std::optional<Facts> next = rule_(basis);
    world.require(next.has_value(), promise_, "a call changed a record that it should have left alone");
    return next.value_or(Facts{});
  }

  void answered(bool applied) {
    world.note("-> {}: {}", subject.name, applied ? "applied" : "not applied");
    world.reach<"lost reply: found to have applied">(faulted && applied);
    world.reach<"lost reply: found applied and overwritten">(applied && seen.size() > 1 &&
                                                             seen.back().version > version);
    world.require(
        applied == applied_, "P10",
        applied ? "a call claims a write that did not apply" : "a call denies a write that applied");
    if (applied) return;
    deny();
    world.require(saw([&](const Facts& facts) { return !rule_(facts); }), promise_,
                  "a call was refused, though the record allowed it");
  }

  /// The call threw; `unknown` if it was OutcomeUnknown.
  void threw(std::string_view what, bool unknown) {
    world.note("-> {}: throws {}", subject.name, what);
    world.require(faulted, "progress", "a call threw, though the store answered all of its requests");
    world.reach<"lost reply: OutcomeUnknown, had applied">(unknown && applied_);
    world.reach<"lost reply: OutcomeUnknown, had not applied">(unknown && !applied_);
    if (unknown) return;
    world.require(!applied_, "P10", "a call reports a plain failure for a write that applied");
    deny();
  }

  /// Makes the call, which gives true if it applied. None if it threw.
  std::optional<bool> make(std::string_view what, const std::function<bool()>& invoke) {
    const Calling calling{*this, what};
    try {
      const bool applied = invoke();
      answered(applied);
      return applied;
    } catch (const Error& error) {
      threw(error.what(), dynamic_cast<const OutcomeUnknown*>(&error) != nullptr);
      return std::nullopt;
    }
  }

 private:
  void deny() noexcept { denied_ = world.observed(); }

  std::string_view promise_;
  Rule rule_;
  bool applied_ = false;
  bool denied_ = false;
};

/// Makes a call that only reads. `invoke` gives a test of whether its answer fits the facts.
inline void check_read(Subject& subject, std::string_view what, std::string_view promise,
                       const std::function<std::function<bool(const Facts&)>()>& invoke) {
  auto& call = subject.new_call<EditCall>(promise, [](const Facts&) { return std::nullopt; });
  call.make(what, [&] {
    call.world.require(call.saw(invoke()), promise, "a read does not show what the key holds");
    return false;
  });
}

}  // namespace idem::sim
