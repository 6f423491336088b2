#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include <idem/protocol/scheduler.hpp>

#include "engine/world.hpp"

namespace idem::sim {

/// One simulated process: a clock that agrees with no other, a thread that watches its leases, and a thread
/// for each policy that has renewals to send.
class Process final : public Scheduler {
 public:
  explicit Process(World& world)
      : world_(world), host_(world.add_host()), skew_(world.dice.up_to(1'000'000h)) {}

  [[nodiscard]] Host& host() const noexcept { return host_; }
  [[nodiscard]] Duration now() const noexcept override { return world_.now() + skew_; }
  void sleep_for(Duration span) override { world_.sleep(span + world_.dice.up_to(20ms)); }

 private:
  using Batch = std::vector<std::shared_ptr<detail::Renewal>>;
  struct Lane {
    const detail::Channel* channel;
    Batch queue;
  };

  void wake() noexcept override {
    if (watcher_ == nullptr) watcher_ = &world_.spawn(host_, "watch", [this] { watch_leases(); });
    watcher_->wake = next_tick() - skew_;
  }

  void watch_leases() {
    for (tick(); next_tick() != forever && !host_.dead; tick()) world_.sleep(next_tick() - now());
    watcher_ = nullptr;
  }

  void dispatch(const std::shared_ptr<detail::Renewal>& renewal) override {
    auto lane = std::ranges::find(lanes_, &renewal->channel(), &Lane::channel);
    if (lane != lanes_.end()) return lane->queue.push_back(renewal);
    lane = lanes_.insert(lane, {&renewal->channel(), {renewal}});
    world_.spawn(host_, "renew", [this, lane] {
      while (!lane->queue.empty()) detail::Renewal::send(std::exchange(lane->queue, {}), now());
      lanes_.erase(lane);
    });
  }

  World& world_;
  Host& host_;
  Duration skew_;
  Task* watcher_ = nullptr;
  std::list<Lane> lanes_;
};

}  // namespace idem::sim
