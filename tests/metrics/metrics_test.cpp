#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#include <idem/metrics.hpp>
#include <idem/policies/request_id_registry.hpp>
#include <idem/stores/memory.hpp>

#include "support/catch.hpp"

using Catch::Matchers::ContainsSubstring;
using idem::EventKind;

TEST_CASE("metrics count each policy's events, and show no key") {
  idem::MemoryStore store;
  idem::Metrics metrics;
  idem::RequestIdRegistry payments{store, "payments", {.on_event = metrics}};
  idem::RequestIdRegistry refunds{store, "refunds", {.on_event = metrics}};

  for (int i = 0; i < 3; ++i) CHECK(payments.run("secret-key", [] { return 1; }).value() == 1);
  CHECK_THROWS(refunds.run("secret-key", []() -> int { throw std::runtime_error{"secret-cause"}; }));

  const std::string page = metrics.prometheus();
  const std::uint64_t replays = metrics.count("payments", idem::EventKind::replayed);

  CHECK(replays == 2);
  CHECK(metrics.count("refunds", EventKind::replayed) == 0);
  CHECK(metrics.count("never seen", EventKind::replayed) == 0);
  CHECK(page.starts_with("# HELP idem_events_total "));
  CHECK_THAT(page, ContainsSubstring("\n# TYPE idem_events_total counter\n"
                                     "idem_events_total{scope=\"payments\",event=\"executed\"} 1\n"
                                     "idem_events_total{scope=\"payments\",event=\"replayed\"} 2\n"
                                     "idem_events_total{scope=\"payments\",event=\"in_progress\"} 0\n"));
  CHECK_THAT(page, ContainsSubstring("idem_events_total{scope=\"refunds\",event=\"failed\"} 1\n"));
  CHECK_THAT(page, !ContainsSubstring("secret"));
  CHECK(std::count(page.begin(), page.end(), '\n') == 2 + 2 * idem::event_kind_count);
}

TEST_CASE("metrics can share the hook with a logger") {
  idem::MemoryStore store;
  idem::Metrics metrics;
  std::vector<std::string> log;
  const auto count_and_log = [metrics, &log](const idem::Event& event) {
    metrics(event);
    log.push_back(fmt::format("{} {} {}", event.scope, event.key, event.kind));
  };
  const idem::RequestIdRegistry payments{store, "payments", {.on_event = count_and_log}};
  CHECK(payments.run("k", [] {}));
  CHECK(metrics.count("payments", EventKind::executed) == 1);
  CHECK(log == std::vector<std::string>{"payments k executed"});
}

TEST_CASE("any scope makes a valid label") {
  const auto [scope, label] = GENERATE(table<std::string, std::string>({
      {"a\"} 1\nb\\", R"(a\"} 1\nb\\)"},
      {"shop:订单 é", "shop:订单 é"},
      {"\\n", R"(\\n)"},
      {"a\tb\r", R"(a\\tb\\r)"},
      {std::string{"a\0b", 3}, R"(a\\x00b)"},
      {"a\xff", R"(a\\xff)"},
      {"\xe8\xae", R"(\\xe8\\xae)"},
  }));
  const idem::Metrics metrics;
  metrics({EventKind::executed, scope, {}, {}});
  CHECK_THAT(metrics.prometheus(), ContainsSubstring("{scope=\"" + label + "\",event=\"executed\"} 1\n"));
}

TEST_CASE("scopes with the same label make one series") {
  const idem::Metrics metrics;
  metrics({EventKind::executed, "\t", {}, {}});
  metrics({EventKind::executed, "\\t", {}, {}});
  CHECK_THAT(metrics.prometheus(), ContainsSubstring(R"({scope="\\t",event="executed"} 2)"));
}

TEST_CASE("no count is lost among threads, or past the limit on scopes") {
  constexpr std::size_t threads = 8;
  constexpr std::size_t scopes = idem::max_metric_scopes + 50;
  const idem::Metrics metrics;
  {
    std::vector<std::jthread> workers(threads);
    for (auto& worker : workers) {
      worker = std::jthread{[&] {
        for (std::size_t i = 0; i < scopes; ++i) {
          metrics({EventKind::executed, std::to_string(i), {}, {}});
          metrics({EventKind::replayed, "0", {}, {}});
        }
      }};
    }
    CHECK_FALSE(metrics.prometheus().empty());
  }
  for (std::size_t i = 0; i < idem::max_metric_scopes; ++i)
    REQUIRE(metrics.count(std::to_string(i), EventKind::executed) == threads);
  CHECK(metrics.count("", EventKind::executed) == 50 * threads);
  CHECK(metrics.count("0", EventKind::replayed) == scopes * threads);
}
