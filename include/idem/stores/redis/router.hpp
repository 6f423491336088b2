#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/stores/redis/node.hpp>
#include <idem/stores/redis/slots.hpp>

namespace idem::redis::detail {

/// Makes the Dial of an endpoint.
using Dialler = std::function<Dial(const Endpoint&)>;

/// The node of each range of slots. A lone server has them all.
class Routes {
 public:
  struct Range {
    long long last;
    std::shared_ptr<Node> node;
  };

  explicit Routes(std::vector<Range> ranges) : ranges_(std::move(ranges)) {}

  [[nodiscard]] const std::vector<Range>& ranges() const noexcept { return ranges_; }

  [[nodiscard]] const std::shared_ptr<Node>& node_for(std::string_view key) const noexcept {
    if (ranges_.size() == 1) return ranges_.front().node;
    const auto below = [slot = slot_of(key)](const Range& range) { return range.last < slot; };
    return std::partition_point(ranges_.begin(), ranges_.end() - 1, below)->node;
  }

 private:
  std::vector<Range> ranges_;
};

/// Knows the primaries. One seed is taken for a lone server until it turns out to be part of a cluster.
class Router {
 public:
  Router(std::vector<Endpoint> seeds, Dialler dialler, const RedisOptions& options)
      : dialler_(std::move(dialler)), options_(options), seeds_(std::move(seeds)), candidates_(seeds_) {
    stale_ = clustered_ = seeds_.size() > 1;
    if (!clustered_)
      routes_ = std::make_shared<Routes>(std::vector{Routes::Range{slot_count, node_at(seeds_.front())}});
  }

  /// The best routes known. If they are stale, one caller renews them while the others carry on.
  /// Throws if there are none yet.
  [[nodiscard]] std::shared_ptr<const Routes> routes(Deadline deadline) {
    std::unique_lock lock{mutex_};
    if (stale_ && !refreshing_ && next_refresh_.passed()) {
      stale_ = false;
      refreshing_ = true;
      lock.unlock();
      refresh(deadline);
      lock.lock();
    }
    if (routes_) return routes_;
    if (no_routes_.kind == Failure::Kind::passing) throw Unavailable(no_routes_.cause);
    throw StoreError(no_routes_.cause);
  }

  /// `node` failed or redirected a call, which in a cluster may mean that slots have moved.
  void suspect(const Node& node) {
    const std::lock_guard lock{mutex_};
    clustered_ = clustered_ || node.clustered();
    stale_ = clustered_;
  }

  /// The one node for an endpoint.
  [[nodiscard]] std::shared_ptr<Node> node_at(const Endpoint& endpoint) {
    const std::lock_guard lock{mutex_};
    for (const auto& node : nodes_) {
      if (node->endpoint() == endpoint) return node;
    }
    return nodes_.emplace_back(std::make_shared<Node>(endpoint, dialler_(endpoint), options_));
  }

  /// A link of the caller's own.
  [[nodiscard]] std::unique_ptr<Link> dial(const Endpoint& endpoint, Deadline deadline) const {
    return dialler_(endpoint)(deadline);
  }

  /// The members of the cluster as far as they are known, or the lone server.
  [[nodiscard]] std::vector<Endpoint> members() {
    const std::lock_guard lock{mutex_};
    return candidates_;
  }

 private:
  void refresh(Deadline deadline) {
    std::vector<Endpoint> candidates;
    std::shared_ptr<const Routes> found;
    Failure failure{};
    try {
      candidates = members();
      found = discover(candidates, deadline);
    } catch (const std::exception& error) {
      failure = Failure::unwritten(error);
    }
    const std::lock_guard lock{mutex_};
    refreshing_ = false;
    next_refresh_ = Deadline{std::chrono::milliseconds{50}};
    if (!candidates.empty()) candidates_ = std::move(candidates);
    if (found) {
      routes_ = std::move(found);
      std::erase_if(nodes_, [&](const auto& node) { return !contains(candidates_, node->endpoint()); });
    } else {
      stale_ = true;
      no_routes_ = std::move(failure);
    }
  }

  /// Asks the cluster, and brings `candidates` up to date. They keep their order, which has the dead ones
  /// last.
  std::shared_ptr<const Routes> discover(std::vector<Endpoint>& candidates, Deadline deadline) {
    const SlotMap map = ask_any(candidates, deadline, [&](const Endpoint& endpoint, Deadline limit) {
      return read_slot_map(*ask(*dial(endpoint, limit), {"CLUSTER", "SLOTS"}, limit), endpoint);
    });
    // Ask another node next time, in case this one is cut off and behind the times.
    std::rotate(candidates.begin(), candidates.begin() + 1, candidates.end());
    std::erase_if(candidates, [&](const auto& known) {
      return !contains(map.members, known) && !contains(seeds_, known);
    });
    for (const Endpoint& member : map.members) {
      if (!contains(candidates, member)) candidates.push_back(member);
    }
    std::vector<Routes::Range> ranges;
    ranges.reserve(map.ranges.size());
    for (const auto& [last, primary] : map.ranges) ranges.push_back({last, node_at(primary)});
    return std::make_shared<Routes>(std::move(ranges));
  }

  static bool contains(const std::vector<Endpoint>& endpoints, const Endpoint& endpoint) noexcept {
    return std::find(endpoints.begin(), endpoints.end(), endpoint) != endpoints.end();
  }

  const Dialler dialler_;
  const RedisOptions& options_;
  const std::vector<Endpoint> seeds_;

  std::mutex mutex_;
  std::vector<Endpoint> candidates_;
  std::vector<std::shared_ptr<Node>> nodes_;
  std::shared_ptr<const Routes> routes_;
  Failure no_routes_{Failure::Kind::passing, "no node of the Redis cluster has answered yet"};
  Deadline next_refresh_{Duration::zero()};
  bool clustered_ = false;
  bool stale_ = false;
  bool refreshing_ = false;
};

}  // namespace idem::redis::detail
