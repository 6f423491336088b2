#include <algorithm>

#include <idem/protocol/steps.hpp>

#include "fuzz.hpp"

namespace idem::fuzz::steps {
namespace {

using detail::Step;

std::string written(const std::vector<Step>& list) {
  std::string bytes;
  for (const Step& step : list) detail::append_step(bytes, step);
  return bytes;
}

void expect_round_trip(const std::vector<Step>& list) {
  const auto same = [](const Step& a, const Step& b) { return a.name == b.name && a.result == b.result; };
  expect(std::ranges::equal(detail::read_steps(written(list)), list, same), "steps survive a round trip");
}

void check(std::string_view input) {
  if (const auto list = unless<UnreadableRecord>([&] { return detail::read_steps(input); }))
    expect_round_trip(*list);
  const std::string name = next_field(input);
  expect_round_trip({{name, input}, {input, std::nullopt}, {name, ""}});
}

std::vector<std::string> seeds() {
  return {written({{"charge", "ch_1"}, {"ship", std::nullopt}}), "charge~ch_1"};
}

const bool added = add_target("steps", {check, seeds});

}  // namespace
}  // namespace idem::fuzz::steps
