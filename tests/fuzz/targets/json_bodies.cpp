#include <idem/http/json_fingerprint.hpp>
#include <idem/json.hpp>

#include "fuzz.hpp"

namespace idem::fuzz::json_bodies {
namespace {

using nlohmann::json;

std::optional<Fingerprint> print_of(std::string_view text) {
  return unless<http::BadRequest>([&] { return http::json_fingerprint(text); }).value_or(std::nullopt);
}

/// Compares with nlohmann's own tree, which is too coarse only where it rounds a number or drops a member.
void check(std::string_view input) {
  const std::string first = next_field(input);
  const auto first_print = print_of(first);
  if (!first_print) return;
  expect(json::accept(first), "only JSON has a JSON fingerprint");
  const json value = json::parse(first);
  expect(print_of(value.dump()) == print_of(value.dump(2, ' ', true)), "spacing and escapes do not count");
  expect(Codec<json>::decode(Codec<json>::encode(value)) == value, "a JSON result survives a round trip");

  const auto second_print = print_of(input);
  if (!second_print) return;
  if (first_print == second_print)
    expect(json::parse(input) == value, "values that differ have different fingerprints");

  const auto object = print_of(fmt::format(R"({{"a":{},"b":{}}})", first, input));
  if (!object) return;  // too deep by one level, or with a byte order mark inside
  expect(object == print_of(fmt::format(R"({{ "b" : {1}, "\u0061" : {0} }})", first, input)),
         "the order of members does not count");
  expect((object == print_of(fmt::format(R"({{"b":{},"a":{}}})", first, input))) ==
             (first_print == second_print),
         "a member's name stays with its value");
}

std::vector<std::string> seeds() {
  return {R"({"b":[1,-2,null],"a":"é"}~{"a":"\u00e9","b":[1,-2,null]})", "1.50e2~150",
          "[true,[false]]~[[true],false]", "-0.0~0", "18446744073709551616~1e-400"};
}

const bool added = add_target("json_bodies", {check, seeds});

}  // namespace
}  // namespace idem::fuzz::json_bodies
