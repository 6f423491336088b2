#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <idem/store/any_store.hpp>

#include "checker/claim_call.hpp"
#include "checker/edit_call.hpp"
#include "engine/client.hpp"
#include "engine/process.hpp"

namespace idem::sim {

/// What a workload runs in.
struct Stage {
  World& world;
  Faults& faults;
  Client client;
  std::string scope;
};

/// The calls that an application might make of one policy, in one history.
class Workload {
 public:
  explicit Workload(Stage stage) : stage_(std::move(stage)), world_(stage_.world), dice_(world_.dice) {}
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  /// The life of one application thread.
  virtual void serve(Process& process) = 0;
  /// Runs alone, once the faults have stopped and every lease is over. Each key must be usable.
  virtual void finish(Process& process) = 0;

 protected:
  [[nodiscard]] AnyStore store() const {
    if (in_place_) return InPlaceClient{stage_.client};
    return batches_ ? AnyStore{BatchClient{stage_.client}} : AnyStore{Client{stage_.client}};
  }

  /// Up to three keys, which a careless encoding would confuse.
  void add_keys(std::size_t count) {
    for (const Key& key : {Key{"a", "b"}, Key{"a:b"}, Key{"a%3Ab"}}) {
      if (subjects_.size() < count) add_subject(key);
    }
  }
  Subject& add_subject(std::optional<Key> key) {
    std::string name = world_.tracing() ? fmt::format("{}/k{}", stage_.scope, subjects_.size() + 1) : "";
    return subjects_.emplace_back(world_, std::move(name), std::move(key));
  }
  Subject& any_subject() { return subjects_[dice_.percent(60) ? 0 : dice_.below(subjects_.size())]; }

  /// Calls `act` a few times, at moments that bring threads together and now and then outlast a record.
  void repeat(const std::function<void()>& act) {
    for (std::size_t left = 2 + dice_.below(3); left > 0; --left) {
      world_.sleep(dice_.up_to(dice_.one_of<Duration>({20ms, 20ms, 100ms, 100ms, 1s, 2s, 7s, 9s})));
      if (!world_.observed()) return;
      act();
    }
  }

  /// Lets some work pass, which may outlast several leases, and watches its holder's stop token.
  void work(ClaimCall& call, const std::function<std::stop_token()>& stop_token) {
    const std::stop_token first = stop_token();
    const bool slow = dice_.percent(25);
    for (std::size_t left = slow ? 1 + dice_.below(5) : 1; left > 0 && world_.observed(); --left) {
      stage_.faults.hazard();
      world_.sleep(dice_.up_to(slow ? 900ms : 40ms));
      call.check_stop(first, stop_token);
    }
  }

  /// A value that no other call has, with a byte that text handling would trip over.
  std::string new_value() { return fmt::format("v{}\xc2\xb7", ++values_); }
  Duration any_retention() { return dice_.one_of<Duration>({2s, 2s, 7s, 1h, forever}); }

  void forget(Subject& subject, const std::function<bool()>& invoke) {
    auto& call = subject.new_call<EditCall>("P1", [](const Facts& facts) {
      return facts.phase != Phase::absent ? std::optional{Facts{}} : std::nullopt;
    });
    call.refuses_damage = false;
    world_.reach<"operator: forgot a key">(call.make("forget", invoke) == true);
  }

  void require_progress(bool made) {
    world_.require(made, "progress", "a key is stuck after the faults have stopped");
  }

  Stage stage_;
  World& world_;
  Dice& dice_;
  std::deque<Subject> subjects_;

 private:
  bool in_place_ = !stage_.faults.has_network() && dice_.percent(75);
  bool batches_ = dice_.percent(50);
  int values_ = 0;
};

}  // namespace idem::sim
