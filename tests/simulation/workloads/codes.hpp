#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <idem/policies/token_guard.hpp>

#include "workloads/workload.hpp"

namespace idem::sim {

/// Guesses at one user's verification code. The facts name a code by a label, since its digits are random.
class Codes final : public Workload {
 public:
  explicit Codes(Stage stage) : Workload(std::move(stage)) { add_keys(1); }

  void serve(Process& process) override {
    const TokenGuard<> guard = open(process);
    repeat([&] {
      if (issued_.empty() || dice_.percent(20)) issue(guard);
      const bool knows = !issued_.empty() && dice_.percent(35);
      guess(guard, !knows ? Code{"wrong", "0"} : dice_.percent(80) ? issued_.back() : issued_.front());
    });
  }

  void finish(Process& process) override {
    const TokenGuard<> guard = open(process);
    world_.sleep(options_.lockout + 1s);
    issue(guard);
    require_progress(!issued_.empty() && guess(guard, issued_.back()) == TokenStatus::accepted);
  }

 private:
  struct Code {
    std::string label;
    std::string digits;
  };

  [[nodiscard]] TokenGuard<> open(Process& process) const {
    return {store(), stage_.scope, {.codes = options_, .scheduler = &process}};
  }

  /// The facts with their spans counted from now.
  static Facts aged(Facts facts) {
    facts.code_life -= std::min(facts.age, facts.code_life);
    facts.lockout -= std::min(facts.age, facts.lockout);
    if (facts.lockout == 0s) facts.wrong_guesses = 0;
    return facts;
  }
  static Facts kept(Facts facts) {
    facts.lifetime = std::max(facts.code_life, facts.lockout);
    return facts;
  }

  [[nodiscard]] TokenStatus verdict_due(const Facts& seen, const std::string& label) const {
    const Facts facts = aged(seen);
    if (facts.wrong_guesses >= options_.max_guesses) return TokenStatus::too_many_guesses;
    if (facts.code_life == 0s) return TokenStatus::unknown;
    if (facts.phase == Phase::spent) return TokenStatus::already_used;
    return facts.value == label ? TokenStatus::accepted : TokenStatus::wrong_code;
  }

  void issue(const TokenGuard<>& guard) {
    const std::string label = new_value();
    auto& call = subjects_.front().new_call<EditCall>("P1", [this, label](const Facts& seen) {
      Facts facts = aged(seen);
      world_.reach<"code: reissued with guesses counted">(facts.wrong_guesses != 0);
      facts.phase = Phase::issued;
      facts.value = label;
      facts.code_life = options_.lifetime;
      return kept(facts);
    });
    call.make("issue_code", [&] {
      Code code{label, guard.issue_code(*call.subject.key)};
      issued_.push_back(std::move(code));
      return true;
    });
  }

  std::optional<TokenStatus> guess(const TokenGuard<>& guard, Code code) {
    auto& call = subjects_.front().new_call<EditCall>(
        "P1", [this, label = code.label](const Facts& seen) -> std::optional<Facts> {
          const TokenStatus due = verdict_due(seen, label);
          if (!counts(due)) return std::nullopt;
          const bool right = due == TokenStatus::accepted;
          Facts facts = aged(seen);
          facts.phase = right ? Phase::spent : Phase::issued;
          facts.wrong_guesses = right ? 0 : facts.wrong_guesses + 1;
          facts.lockout = right ? 0s : options_.lockout;
          return kept(facts);
        });
    std::optional<TokenStatus> verdict;
    call.make(code.label == "wrong" ? "guess wrongly at" : "enter a code for", [&] {
      verdict = guard.verify_code(*call.subject.key, code.digits).status();
      world_.reach<"code: accepted">(verdict == TokenStatus::accepted);
      world_.reach<"code: too many guesses">(verdict == TokenStatus::too_many_guesses);
      world_.require(call.saw([&](const Facts& facts) { return verdict_due(facts, code.label) == verdict; }),
                     "P1", "a guess got the wrong verdict");
      return counts(*verdict);
    });
    return verdict;
  }

  static bool counts(TokenStatus verdict) {
    return verdict == TokenStatus::accepted || verdict == TokenStatus::wrong_code;
  }

  /// So many digits that two codes are never the same.
  CodeOptions options_{.digits = 18,
                       .lifetime = dice_.one_of<Duration>({1500ms, 1h}),
                       .max_guesses = 2 + dice_.below(2),
                       .lockout = dice_.one_of<Duration>({2s, 1h})};
  std::vector<Code> issued_;
};

}  // namespace idem::sim
