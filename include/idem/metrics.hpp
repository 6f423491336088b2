#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <idem/protocol/event.hpp>

namespace idem {

/// The most scopes that one Metrics tells apart. Further ones are counted together, under an empty name.
inline constexpr std::size_t max_metric_scopes = 1000;

namespace detail {

/// One scope's counts. Each thread adds to a stripe of its own, so that cores do not fight over a cache line.
class ScopeCounts {
 public:
  explicit ScopeCounts(std::string_view scope) : scope_(scope) {}

  [[nodiscard]] const std::string& scope() const noexcept { return scope_; }

  void add(EventKind kind) noexcept {
    static std::atomic<std::size_t> threads{0};
    thread_local const std::size_t stripe = threads++ % stripe_count;
    stripes_[stripe].counts[static_cast<std::size_t>(kind)].fetch_add(1, std::memory_order_relaxed);
  }

  [[nodiscard]] std::uint64_t total(EventKind kind) const noexcept {
    std::uint64_t sum = 0;
    for (const Stripe& stripe : stripes_)
      sum += stripe.counts[static_cast<std::size_t>(kind)].load(std::memory_order_relaxed);
    return sum;
  }

 private:
  static constexpr std::size_t stripe_count = 16;

  struct alignas(128) Stripe {
    std::array<std::atomic<std::uint64_t>, event_kind_count> counts{};
  };

  std::string scope_;
  std::array<Stripe, stripe_count> stripes_{};
};

/// Counts by scope. Scopes are never removed, so finding a known one takes no lock.
class ScopeTable {
 public:
  ScopeCounts& find_or_add(std::string_view scope) {
    if (ScopeCounts* const known = find(scope)) return *known;
    const std::lock_guard lock{mutex_};
    if (scopes_.size() >= max_metric_scopes && find(scope) == nullptr) scope = {};
    std::atomic<ScopeCounts*>& slot = slots_[slot_of(scope)];
    if (slot == nullptr) slot = &scopes_.emplace_back(scope);
    return *slot;
  }

  [[nodiscard]] ScopeCounts* find(std::string_view scope) const noexcept {
    ScopeCounts* const counts = slots_[slot_of(scope)];
    // Another scope may have taken the slot since it was seen empty.
    return counts != nullptr && counts->scope() == scope ? counts : nullptr;
  }

  template <std::invocable<const ScopeCounts&> Visit>
  void for_each(const Visit& visit) const {
    for (const auto& slot : slots_) {
      if (const ScopeCounts* const counts = slot) visit(*counts);
    }
  }

 private:
  [[nodiscard]] std::size_t slot_of(std::string_view scope) const noexcept {
    for (std::size_t probe = std::hash<std::string_view>{}(scope);; ++probe) {
      const ScopeCounts* const counts = slots_[probe % slot_count];
      if (counts == nullptr || counts->scope() == scope) return probe % slot_count;
    }
  }

  static constexpr std::size_t slot_count = 2048;
  static_assert(slot_count > 2 * max_metric_scopes);

  std::array<std::atomic<ScopeCounts*>, slot_count> slots_{};
  std::mutex mutex_;
  std::deque<ScopeCounts> scopes_;
};

/// `text` as a quoted label value. Prometheus drops a whole scrape over one byte that is not UTF-8, or one
/// escape other than its own three, so fmt's other escapes become plain text.
inline std::string label_value(std::string_view text) {
  std::string quoted = fmt::format("{:?}", text);
  for (auto at = quoted.find('\\'); at != std::string::npos; at = quoted.find('\\', at + 2)) {
    if (std::string_view{R"(\"n)"}.find(quoted[at + 1]) == std::string_view::npos) quoted.insert(at, 1, '\\');
  }
  return quoted;
}

}  // namespace detail

/// Counts events by scope and kind. It is an event hook: give it to policies as `.on_event = metrics`.
/// Copies share the counts, and any thread may use them.
class Metrics {
 public:
  /// The Content-Type of what `prometheus` gives.
  static constexpr const char* content_type = "text/plain; version=0.0.4; charset=utf-8";

  Metrics() = default;
  // Moving copies, so that no Metrics is ever without its counts.
  Metrics(const Metrics&) = default;
  Metrics& operator=(const Metrics&) = default;
  ~Metrics() = default;

  /// Counts one event.
  void operator()(const Event& event) const { table_->find_or_add(event.scope).add(event.kind); }

  /// How many such events there have been.
  [[nodiscard]] std::uint64_t count(std::string_view scope, EventKind kind) const noexcept {
    const detail::ScopeCounts* const counts = table_->find(scope);
    return counts != nullptr ? counts->total(kind) : 0;
  }

  /// Every count in Prometheus's text format. Zeros are there too, so that the first event shows as a rise.
  [[nodiscard]] std::string prometheus() const {
    std::map<std::string, std::array<std::uint64_t, event_kind_count>> series;
    table_->for_each([&](const detail::ScopeCounts& counts) {
      auto& totals = series[detail::label_value(counts.scope())];
      for (std::size_t kind = 0; kind < event_kind_count; ++kind)
        totals[kind] += counts.total(static_cast<EventKind>(kind));
    });
    std::string text =
        "# HELP idem_events_total What idem's policies did or met.\n"
        "# TYPE idem_events_total counter\n";
    for (const auto& [scope, totals] : series) {
      for (std::size_t kind = 0; kind < event_kind_count; ++kind) {
        fmt::format_to(std::back_inserter(text), "idem_events_total{{scope={},event=\"{}\"}} {}\n", scope,
                       static_cast<EventKind>(kind), totals[kind]);
      }
    }
    return text;
  }

 private:
  std::shared_ptr<detail::ScopeTable> table_ = std::make_shared<detail::ScopeTable>();
};

}  // namespace idem
