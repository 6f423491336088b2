#include <cstdint>
#include <random>
#include <set>
#include <string>

#include <idem/core/key_hash.hpp>
#include <idem/protocol/settings.hpp>

#include "support/calls.hpp"

namespace idem::test {

using detail::KeyHash;

TEST_CASE("a key that was built from parts hashes as its text does") {
  const KeyHash::Secret& secret = KeyHash::secret();
  const detail::Settings settings{detail::kind::request, "a scope: escaped", {}};
  std::mt19937 random{1};
  const auto part = [&] { return std::string(1 + random() % 24, "ab:% "[random() % 5]); };
  for (int round = 0; round < 2000; ++round) {
    Key made{std::string(1 + random() % 200, 'x')};
    for (auto more = random() % 8; more > 0; --more)
      made = random() % 2 == 0 ? key(made, part(), random()) : key(part(), key(random(), made));
    const detail::StoredKey stored{settings, made};
    // No text is given for the first, so it has to be known already.
    REQUIRE(stored.hashed().hash.under(secret, {}) == KeyHash{}.under(secret, stored));
  }
}

TEST_CASE("so does a key with as many parts as it may have") {
  const KeyHash::Secret& secret = KeyHash::secret();
  Key made{0};
  for (std::size_t part = 1; part < max_key_parts; ++part) made = key(made, part);
  const detail::StoredKey stored{{detail::kind::request, "scope", {}}, made};
  CHECK(stored.hashed().hash.under(secret, {}) == KeyHash{}.under(secret, stored));
}

TEST_CASE("a hash that another shared library began, in whole or in part, is worked out again") {
  const KeyHash::Secret& own = KeyHash::secret();
  const auto other = detail::secure_random<KeyHash::Secret>();
  KeyHash foreign;
  const std::uint64_t there = foreign.under(other, "b");

  KeyHash mixed = KeyHash::begun();
  mixed.add("a");
  mixed.add(foreign, 1);
  CHECK(mixed.under(own, "a:b") == KeyHash{}.under(own, "a:b"));
  CHECK(foreign.under(own, "b") == KeyHash{}.under(own, "b"));
  CHECK(foreign.under(own, "b") != there);
}

TEST_CASE("the same parts in another order hash differently, however many there are") {
  std::set<std::uint64_t> hashes;
  for (int odd_one = 0; odd_one < 200; ++odd_one) {
    std::string text;
    for (int part = 0; part < 200; ++part) text += part == odd_one ? "b:" : "a:";
    hashes.insert(KeyHash{}.under(KeyHash::secret(), text));
  }
  CHECK(hashes.size() == 200);
}

}  // namespace idem::test
