#pragma once

// The checker's account of each key. It follows from the options, the store's clock and what the callers
// really did, and takes none of the library's decisions on trust.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/core/key.hpp>
#include <idem/protocol/record.hpp>

#include "engine/world.hpp"

namespace idem::sim {

enum class Phase { absent, issued, running, in_doubt, failed, done, done_without_result, spent };

/// What is true of a key at one moment.
struct Facts {
  Phase phase = Phase::absent;
  Duration lifetime = forever;
  std::string value{};
  int fingerprint = 0;
  std::vector<std::string> steps{};
  /// The call whose claim has not ended, though its lease may have.
  const Call* holder = nullptr;
  Duration lease{};

  // Of a verification code. Both spans count from the last write.
  std::size_t wrong_guesses = 0;
  Duration code_life{};
  Duration lockout{};

  /// How many writes the key has had.
  std::size_t writes = 0;
  Version version{};
  Duration age{};
};

class Subject;

/// One call's dealings with one key. A batch makes a Call for each of its keys.
class Call {
 public:
  explicit Call(Subject& about);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  virtual ~Call() = default;

  /// Checks a write of this call that has just applied, and gives the facts that follow from it. `basis` is
  /// the record that it replaced, at the age at which the call saw it.
  virtual Facts land(const Facts& basis, const detail::Record& written) = 0;

  [[nodiscard]] bool saw(const std::function<bool(const Facts&)>& matches) const {
    return std::ranges::any_of(seen, matches);
  }
  [[nodiscard]] bool saw(Phase phase) const { return std::ranges::count(seen, phase, &Facts::phase) != 0; }

  Subject& subject;
  World& world;
  const Task& task;
  const Duration began;
  /// What the store's replies showed.
  std::vector<Facts> seen;
  /// A request that its thread made for it failed.
  bool faulted = false;
  /// Another transaction had the key.
  bool met_locked_row = false;
  /// `forget` clears a record that it cannot read, so it is not shown a garbled one.
  bool refuses_damage = true;
  /// The version of its last write that applied.
  Version version;
};

/// One key of one policy.
class Subject {
 public:
  Subject(World& in, std::string label, std::optional<Key> named)
      : world(in), name(std::move(label)), key(std::move(named)) {}

  template <class C, class... Args>
  C& new_call(Args&&... args) {
    return static_cast<C&>(*calls_.emplace_back(std::make_unique<C>(*this, std::forward<Args>(args)...)));
  }

  /// The facts as they are now, by the store's clock.
  [[nodiscard]] Facts facts() const {
    const Duration age = std::max(world.store_clock() - written_at_, Duration{});
    if (age >= last_.lifetime) return {.writes = last_.writes};
    Facts now = last_;
    now.age = age;
    if (now.phase == Phase::running && age >= now.lease) now.phase = Phase::in_doubt;
    return now;
  }

  /// The holder of the entry that is in the store, even if it no longer counts.
  [[nodiscard]] const Call* holder() const noexcept { return last_.holder; }
  /// The steps in that entry.
  [[nodiscard]] const std::vector<std::string>& steps() const noexcept { return last_.steps; }

  /// The store has dropped the entry. If that is too early, the facts stand and later answers will clash.
  void drop() {
    if (facts().phase == Phase::absent) last_ = {.writes = last_.writes};
  }

  /// A write by `author` has applied. It rests on the last of the author's first `replies` replies, if any.
  void land(Call& author, std::size_t replies, std::string_view bytes, Version version) {
    world.require(version > newest_, "P9", "the key's version did not rise");
    const bool informed = replies != 0 && author.seen[replies - 1].writes == last_.writes;
    const std::size_t writes = last_.writes + 1;
    newest_ = author.version = version;
    last_ = author.land(informed ? author.seen[replies - 1] : facts(), detail::decode(bytes));
    last_.writes = writes;
    last_.version = version;
    written_at_ = world.store_clock();
  }

  /// The call that first sent a record of this owner. Renewals come from another thread, which names no call.
  Call* author_of(detail::Nonce owner, Call* sender) {
    const auto known = std::ranges::find(authors_, owner, &Author::first);
    if (known == authors_.end()) authors_.emplace_back(owner, sender);
    return sender != nullptr ? sender : std::ranges::find(authors_, owner, &Author::first)->second;
  }

  World& world;
  const std::string name;
  /// None for a token, whose key is random.
  const std::optional<Key> key;
  /// Whether the store has learnt which of its keys this is.
  bool bound = false;

 private:
  using Author = std::pair<detail::Nonce, Call*>;

  Facts last_;
  Duration written_at_{};
  Version newest_;
  std::vector<std::unique_ptr<Call>> calls_;
  std::vector<Author> authors_;
};

inline Call::Call(Subject& about)
    : subject(about), world(about.world), task(world.task()), began(world.now()) {}

/// Tells the store on whose behalf the running thread is talking to it.
class Calling {
 public:
  explicit Calling(World& world) : task_(world.task()), outer_(task_.calls.size()) {}
  Calling(Call& call, std::string_view what) : Calling(call.world) { add(call, what); }
  Calling(const Calling&) = delete;
  Calling& operator=(const Calling&) = delete;
  ~Calling() { task_.calls.resize(outer_); }

  void add(Call& call, std::string_view what) {
    task_.calls.push_back(&call);
    call.world.note("{} {}", what, call.subject.name);
  }

 private:
  Task& task_;
  std::size_t outer_;
};

}  // namespace idem::sim
