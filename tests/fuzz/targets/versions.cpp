#include <algorithm>

#include <idem/core/version.hpp>

#include "fuzz.hpp"

namespace idem::fuzz::versions {
namespace {

void check(std::string_view input) {
  const auto version = unless<InvalidArgument>([&] { return Version::parse(input); });
  if (!version) return;
  for (const std::string& text : {version->str(), version->etag(), "W/" + version->etag() + "\r\n"})
    expect(Version::parse(text) == *version, "each spelling gives the same version");

  std::string digits{input};
  std::erase_if(digits, [](char byte) { return byte < '0' || byte > '9'; });
  expect(!digits.empty() && input.contains(digits), "a version is one run of digits");
  digits.erase(0, std::min(digits.find_first_not_of('0'), digits.size() - 1));
  expect(digits == version->str(), "a number is neither cut nor wrapped");
}

std::vector<std::string> seeds() { return {"42", " W/\"0042\" ", "\"18446744073709551615\""}; }

const bool added = add_target("versions", {check, seeds});

}  // namespace
}  // namespace idem::fuzz::versions
