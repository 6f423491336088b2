#include <cstdint>
#include <limits>
#include <map>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <idem/core/fingerprint.hpp>
#include <idem/core/key.hpp>

#include "support/calls.hpp"

namespace idem::test {

TEST_CASE("a number and its digits are the same key part") {
  CHECK(key(42) == key("42"));
  CHECK(key(std::uint8_t{42}) == key(42LL));
  CHECK(key(std::numeric_limits<std::int64_t>::min()).str() == "-9223372036854775808");
  CHECK(key("042") != key(42));
}

TEST_CASE("a string and a number are two parts, not a prefix of the string") {
  const Key braced = {"warehouse", 3};
  CHECK(braced.parts() == std::vector<std::string>{"warehouse", "3"});
  CHECK(fmt::format("{}", braced) == "warehouse:3");
}

TEST_CASE("a key inside a key is spliced in, and counts towards the limits") {
  CHECK(key("a", key("b", "c:d"), 5) == key("a", "b", "c:d", 5));
  const Key half{std::string(max_key_bytes / 2, 'x')};
  CHECK(key(half, half).parts().size() == 2);
  CHECK_REFUSED(key(half, half, "x"), InvalidArgument, "769 bytes");
}

TEST_CASE("a copied key has its own bytes") {
  for (const std::size_t size : {std::size_t{3}, max_key_bytes}) {
    Key original{std::string(size, 'x')};
    const Key copy = original;
    original = key("other");
    CHECK(copy.str() == std::string(size, 'x'));
    CHECK(original.str() == "other");
  }
}

TEST_CASE("an empty key part is refused by its number", "[P8]") {
  CHECK_REFUSED(key(""), InvalidArgument, "part 1 of the key is empty");
  CHECK_REFUSED(key("a", 1, std::string{}), InvalidArgument, "part 3 of the key is empty");
  CHECK_REFUSED(key(static_cast<const char*>(nullptr)), InvalidArgument, "empty");
}

TEST_CASE("text that no key would print is refused") {
  for (const char* const text : {"%", "a%4", "%zz", "%-1"}) {
    CHECK_REFUSED(Key::parse(text), InvalidArgument, "two hexadecimal digits");
  }
  for (const char* const text : {"", ":", "a:", "a::b"})
    CHECK_REFUSED(Key::parse(text), InvalidArgument, "empty");
  CHECK(Key::parse("%3A") == key(":"));
}

TEST_CASE("exactly the reserved bytes are escaped, wherever they stand in a part", "[P8]") {
  int wrong = 0;
  for (const std::size_t size : {1U, 15U, 16U, 17U, 33U}) {
    for (std::size_t place = 0; place < size; ++place) {
      for (int code = 0; code < 256; ++code) {
        std::string part(size, 'a');
        part[place] = static_cast<char>(code);
        std::string spelled = part;
        if (code <= ' ' || code > '~' || std::string_view{":%{}"}.contains(part[place]))
          spelled.replace(place, 1, fmt::format("%{:02x}", code));
        wrong += key("first", part).str() == "first:" + spelled ? 0 : 1;
      }
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("different parts never spell one key, and every key reads back", "[P8]") {
  const std::string awkward{
      ":%{}' \0\n\xff"
      "3aA",
      12};
  std::mt19937 random{1};
  const auto part = [&] {
    std::string text(1 + random() % 3, ' ');
    for (char& byte : text) byte = awkward[random() % awkward.size()];
    return text;
  };
  std::map<std::string, std::vector<std::string>> spelled;
  for (int round = 0; round < 5000; ++round) {
    std::vector<std::string> parts{part()};
    Key made{parts.back()};
    while (random() % 2 == 0 && parts.size() < max_key_parts) made = key(made, parts.emplace_back(part()));

    const std::string text = to_string(made);
    REQUIRE(spelled.emplace(text, parts).first->second == parts);
    REQUIRE(Key::parse(text).parts() == parts);
    REQUIRE(text.find_first_not_of(detail::conformance::key_alphabet()) == std::string::npos);
  }
}

TEST_CASE("an enum is its number, and a full array of characters is not read past its end") {
  enum class Region : char { north = 7 };
  CHECK(Key{Region::north} == Key{7});
  const struct {
    char id[4] = {'A', 'B', 'C', 'D'};
    char next[2] = "1";
  } packet;
  CHECK(Key{packet.id} == Key{"ABCD"});
  CHECK(fingerprint(packet.id) == fingerprint("ABCD"));
}

}  // namespace idem::test
