#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <idem/protocol/outcome.hpp>
#include <idem/protocol/steps.hpp>

#include "checker/subject.hpp"

namespace idem::sim {

/// The options of a policy that claims keys, as the checker needs them.
struct Terms {
  Duration retention = forever;
  Duration lease = 1s;
  Duration wait{};
  bool rerun = false;
  bool exceptions_mean_doubt = false;
  std::size_t max_result_bytes = 12;
  bool needs_token = false;
  bool is_lock = false;
  Duration min_hold{};
};

/// The table of states in the manual: what a caller gets from a key. `executed` means that it may claim it.
inline Status status_due(const Facts& facts, int fingerprint, bool needs_token, bool overrides_doubt) {
  if (facts.phase == Phase::absent) return needs_token ? Status::rejected : Status::executed;
  if (facts.phase == Phase::issued) return Status::executed;
  if (facts.phase == Phase::spent) return Status::rejected;
  if (facts.fingerprint != fingerprint) return Status::mismatch;
  if (facts.phase == Phase::running) return Status::in_progress;
  if (facts.phase == Phase::in_doubt) return overrides_doubt ? Status::executed : Status::in_doubt;
  if (facts.phase == Phase::failed) return Status::executed;
  return facts.phase == Phase::done ? Status::replayed : Status::not_replayable;
}

/// The promise that is at stake when this status is due.
constexpr std::string_view promise_behind(Status status) {
  if (status == Status::mismatch || status == Status::replayed) return "P2";
  if (status == Status::in_progress) return "P3";
  return status == Status::in_doubt ? "P4" : "P1";
}

/// A call that claims its key, does some work and ends the claim. The workload tells it what the work did.
class ClaimCall final : public Call {
 public:
  ClaimCall(Subject& about, const Terms& policy, int request, bool can_recover = false)
      : Call(about), terms(policy), fingerprint(request), recovers(can_recover) {}

  Facts land(const Facts& basis, const detail::Record& written) override {
    const bool pending = written.state == detail::State::pending;
    if (pending && !releasing && std::ranges::count(owners_, written.owner) == 0)
      return claim(basis, written);
    world.require(subject.holder() == this, "P3",
                  "a holder that was superseded or had ended changed the record");
    world.reach<"claim: a lapsed holder came back">(subject.facts().phase == Phase::in_doubt);
    if (pending && std::ranges::count(owners_, written.owner) != 0) return renew(written);
    ended_ = true;
    return terms.is_lock ? release(written) : end(written);
  }

  /// The handler, or `recover`, is about to run.
  void start(bool recovering = false) {
    world.note("{} starts", recovering ? "recover" : "the work");
    world.require(!owners_.empty(), faulted ? "P6" : "P1", "work started without a claim");
    world.require(!worked_, "P1", "work started twice under one claim");
    if (recovers)
      world.require(recovering == unsettled, "P4",
                    "recover must run first, and only if the key was in doubt");
    started = true;
    worked_ = !recovering;
  }

  /// Holds the stop token that the holder got at its start, and the one it gets now, against its lease.
  void check_stop(const std::stop_token& first, const std::function<std::stop_token()>& fresh) {
    const bool told = first.stop_requested();
    world.reach<"lease: the holder was asked to stop">(told);
    if (undisturbed() && subject.holder() == this) {
      world.require(!told && world.store_clock() < lease_end_, "P3", "a healthy holder lost its lease");
      world.reach<"lease: kept past its first term">(world.now() - began > 2 * terms.lease);
    } else if (world.store_clock() >= lease_end_ && !world.clock_jumped_since(began)) {
      const bool was_paused = task.host->paused_until >= began;
      world.require(told || (was_paused && fresh().stop_requested()), "P3",
                    "a lease ended before its holder was asked to stop");
    }
  }

  /// Step number `index` is about to run.
  void start_step(std::size_t index) {
    world.require(steps.size() == index, "P1", "a finished step ran again");
    world.require(saved_steps_ >= index, "P1", "a step ran while a crash would forget the one before it");
  }

  /// The call gave an answer without running anything.
  void refused(Status status, const std::string* value) {
    world.note("-> {}: {} {}", subject.name, to_string(status), value != nullptr ? *value : "");
    world.reach<"answer: replayed">(status == Status::replayed);
    world.reach<"answer: in_progress">(status == Status::in_progress);
    world.reach<"answer: mismatch">(status == Status::mismatch);
    world.reach<"answer: in_doubt">(status == Status::in_doubt);
    world.reach<"answer: rejected">(status == Status::rejected);
    world.reach<"answer: not_replayable">(status == Status::not_replayable);
    world.reach<"answer: replayed after waiting">(status == Status::replayed && saw(Phase::running));
    const auto fits = [&](const Facts& facts) {
      return due(facts) == status && (value == nullptr || *value == facts.value);
    };
    world.require(status != Status::executed && saw(fits),
                  seen.empty() ? "P6" : promise_behind(due(seen.back())),
                  "the answer does not fit anything that the key held");
  }

  /// The call gave the result of its own work.
  void delivered(const std::string& value, bool recorded) {
    world.note("-> {}: {}, {}", subject.name, value, recorded ? "recorded" : "not recorded");
    world.reach<"answer: executed and recorded">(recorded);
    world.reach<"answer: executed, not recorded">(!recorded && result);
    if (result) world.require(value == *result, "P6", "the caller did not get its handler's result");
    world.require(!recorded || recorded_, "P6", "a result is marked as recorded, but is not");
    world.require(recorded || !recorded_ || faulted, "P6", "a confirmed result is marked as not recorded");
    finished();
  }

  /// The call threw something that did not come from its work.
  void threw(std::string_view what) {
    world.note("-> {}: throws {}", subject.name, what);
    world.reach<"answer: failed closed">();
    world.require(!started, "P6", "the work ran, but the caller got the store's error");
    world.require(faulted, "progress", "a call threw, though the store answered all of its requests");
  }

  /// The library has had its chance to end the claim.
  void finished() {
    world.require(faulted || seen.empty() || seen.back().holder != this, "P3",
                  "a holder gave up on a record that was still its own");
    world.reach<"claim: a superseded holder was turned away">(!faulted && !ended_);
  }

  [[nodiscard]] Status due(const Facts& facts) const {
    return status_due(facts, fingerprint, terms.needs_token, terms.rerun || recovers);
  }
  /// The version of the write that made its claim.
  [[nodiscard]] Version claim_version() const noexcept { return claim_version_; }

  const Terms terms;
  const int fingerprint;
  const bool recovers;

  bool started = false;
  /// Something may have taken effect for which there is no result.
  bool unsettled = false;
  bool reported_failure = false;
  bool releasing = false;
  std::optional<std::string> result;
  /// The results of the steps that are finished, by this attempt or an earlier one.
  std::vector<std::string> steps;

 private:
  [[nodiscard]] bool undisturbed() const {
    return task.host->troubled_until < began && !world.clock_jumped_since(began);
  }

  Facts claim(const Facts& basis, const detail::Record& written) {
    world.require(due(basis) == Status::executed, promise_behind(due(basis)),
                  "a call claimed a key that was not free for it");
    world.reach<"claim: after a failure">(basis.phase == Phase::failed);
    world.reach<"claim: took over a key in doubt">(basis.phase == Phase::in_doubt);
    world.reach<"claim: after expiry or erasure">(basis.phase == Phase::absent && basis.writes != 0);
    owners_.push_back(written.owner);
    claim_version_ = version;
    unsettled = basis.phase == Phase::in_doubt;
    steps = basis.steps;
    return running(written, terms.lease + terms.min_hold);
  }

  Facts renew(const detail::Record& written) {
    Facts facts = running(written, terms.lease);
    world.require(facts.steps.size() >= subject.steps().size(), "P1", "a saved step was lost");
    return facts;
  }

  Facts running(const detail::Record& written, Duration lease) {
    lease_end_ = world.store_clock() + lease;
    Facts facts = unfinished(Phase::running, written);
    facts.lifetime = terms.is_lock ? lease : terms.retention == forever ? forever : lease + terms.retention;
    facts.holder = this;
    facts.lease = lease;
    return facts;
  }

  Facts unfinished(Phase phase, const detail::Record& written) {
    saved_steps_ = detail::read_steps(written.steps).size();
    Facts facts{.phase = phase, .lifetime = terms.retention, .fingerprint = fingerprint, .steps = steps};
    facts.steps.resize(saved_steps_);
    return facts;
  }

  Facts end(const detail::Record& written) {
    using enum detail::State;
    if (written.state == done || written.state == done_without_result) {
      world.require(result.has_value(), "P4", "a key was marked done, though its work gave no result");
      recorded_ = written.state == done;
      world.require(recorded_ || faulted || result.value_or("").size() > terms.max_result_bytes, "P2",
                    "a result was dropped for no reason");
      return {recorded_ ? Phase::done : Phase::done_without_result, terms.retention, result.value_or(""),
              fingerprint};
    }
    const bool clean = reported_failure && !unsettled;
    world.reach<"claim: a failure returned the key to doubt">(reported_failure && unsettled);
    world.require(clean || written.state == doubt, "P4",
                  "a key was freed, though an effect may have happened");
    Facts facts = unfinished(clean ? Phase::failed : Phase::in_doubt, written);
    world.require(facts.steps.size() == steps.size(), "P1", "an attempt ended without saving its steps");
    return facts;
  }

  Facts release(const detail::Record& written) {
    const bool kept = written.state == detail::State::pending;
    const Duration rest = kept ? written.lease : Duration{};
    world.reach<"lock: kept for the rest of its minimum hold">(kept);
    world.require(rest <= terms.min_hold, "progress", "a released lock stays taken past its minimum hold");
    world.require(world.now() + rest >= began + terms.min_hold || world.clock_jumped_since(began), "P3",
                  "a lock came free before its minimum hold was over");
    return {.phase = Phase::running, .lifetime = rest, .lease = rest};
  }

  std::vector<detail::Nonce> owners_;
  Version claim_version_;
  Duration lease_end_{};
  std::size_t saved_steps_ = 0;
  bool worked_ = false;
  bool ended_ = false;
  bool recorded_ = false;
};

}  // namespace idem::sim
