#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "engine/world.hpp"

namespace idem::sim {

/// What befalls one request.
enum class Mishap {
  none,
  refused,
  store_full,
  slow,
  request_lost,
  reply_lost,
  /// The caller gives up waiting, and the request lands afterwards.
  late,
  /// A second copy lands after the first has applied.
  doubled,
  garbled,
};

/// One history's faults. Each history turns on its own few kinds, which reaches further than all at once.
class Faults {
 public:
  explicit Faults(World& world)
      : world_(world),
        grace_(dice().percent(18) ? 0s : 3s),
        rate_(dice().one_of<std::size_t>({0, 4, 10, 10, 25, 25, 40})),
        crashes_(dice().percent(40)),
        pauses_(dice().percent(50)),
        outages_(dice().percent(25)),
        jumps_(has_network() && dice().percent(30) ? dice().one_of({Jumps::back, Jumps::both_ways})
                                                   : Jumps::none) {
    using enum Mishap;
    for (const Mishap mishap : {refused, store_full, garbled}) {
      if (dice().percent(25)) mishaps_.push_back(mishap);
    }
    for (const Mishap mishap : {slow, request_lost, reply_lost, late, doubled}) {
      if (dice().percent(50) && has_network()) mishaps_.push_back(mishap);
    }
  }

  /// Zero for a store in the caller's own process, which delays and loses nothing.
  [[nodiscard]] Duration grace() const noexcept { return grace_; }
  [[nodiscard]] bool has_network() const noexcept { return grace_ != 0s; }

  Duration latency() { return dice().up_to(usual_latency); }
  /// As much as the promises allow. A forward jump of the store's clock is one more delay to all that is in
  /// flight.
  Duration delay() {
    return dice().up_to((jumps_ == Jumps::both_ways ? grace_ / 2 : grace_) - 2 * usual_latency);
  }
  Duration timeout() { return dice().up_to(dice().one_of<Duration>({30ms, 30ms, 200ms, 1500ms})); }

  /// A point at which the running process may crash or freeze, or the store's clock jump.
  /// Faults come in clusters, so they are likelier `in_trouble`.
  void hazard(bool in_trouble = false) {
    if (!dice().percent(in_trouble ? 2 * rate_ : rate_ / 3) || !world_.observed()) return;
    Host& host = *world_.task().host;
    const std::size_t kind = dice().below(8);
    if (kind < 2 && crashes_) {
      world_.reach<"fault: crash">();
      host.dead = true;
    } else if (kind >= 2 && kind < 5 && pauses_) {
      const Duration span = dice().up_to(dice().one_of<Duration>({500ms, 3s, 10s, 15s}));
      world_.reach<"fault: pause">();
      host.paused_until = std::max(host.paused_until, world_.now() + span);
      trouble(host.paused_until);
    } else if (kind == 5 && outages_) {
      world_.reach<"fault: outage">();
      down_until_ = world_.now() + dice().up_to(2s);
    } else if (kind > 5 && jumps_ != Jumps::none) {
      world_.reach<"fault: the store's clock jumps">();
      skew_ = jumps_ == Jumps::back ? skew_ - dice().up_to(grace_ + skew_)
                                    : dice().up_to(grace_ / 2) - grace_ / 4;
      world_.skew_store_clock(skew_);
    }
  }

  Mishap mishap() {
    if (world_.now() < down_until_)
      return has_network() && dice().percent(50) ? Mishap::request_lost : Mishap::refused;
    return mishaps_.empty() || !dice().percent(rate_) ? Mishap::none
                                                      : mishaps_[dice().below(mishaps_.size())];
  }

  /// Excuses the running process for a lease that it loses, if it was held at any time up to `until`.
  void trouble(Duration until) {
    Host& host = *world_.task().host;
    host.troubled_until = std::max(host.troubled_until, until);
  }

  void stop() noexcept {
    rate_ = 0;
    down_until_ = {};
  }

 private:
  enum class Jumps { none, back, both_ways };

  static constexpr Duration usual_latency = 30ms;

  [[nodiscard]] Dice& dice() const noexcept { return world_.dice; }

  World& world_;
  Duration grace_;
  std::size_t rate_;
  bool crashes_;
  bool pauses_;
  bool outages_;
  Jumps jumps_;
  Duration skew_{};
  std::vector<Mishap> mishaps_;
  Duration down_until_{};
};

}  // namespace idem::sim
