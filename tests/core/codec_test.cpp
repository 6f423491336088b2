#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <idem/core/codec.hpp>

#include "support/calls.hpp"

namespace idem::test {
namespace {

enum class Colour : std::uint8_t { red, green = 200 };

template <Codable T>
T read_back(const T& value) {
  return Codec<T>::decode(Codec<T>::encode(value));
}

template <Codable T>
bool survives(const T& value) {
  return read_back(value) == value;
}

}  // namespace

TEST_CASE("numbers and enums read back exactly", "[P2]") {
  CHECK((survives(false) && survives(true) && survives('\xe9') && survives(Colour::green)));
  CHECK(survives(std::numeric_limits<std::int64_t>::min()));
  CHECK(survives(std::numeric_limits<std::uint64_t>::max()));
  CHECK((survives(0.1) && survives(0.1F) && survives(std::numeric_limits<double>::denorm_min())));
  CHECK(std::signbit(read_back(-0.0)));
  CHECK(std::isnan(read_back(std::numeric_limits<double>::quiet_NaN())));
}

TEST_CASE("a char is stored alike whether or not the machine's char has a sign") {
  CHECK(Codec<char>::encode('\xe9') == "233");
}

TEST_CASE("containers keep nothing apart from empty", "[P2]") {
  using Text = std::optional<std::string>;
  CHECK((survives(Text{}) && survives(Text{""})));
  CHECK(survives(std::optional<Text>{std::in_place}));
  CHECK((survives(std::vector<std::string>{}) &&
         survives(std::vector<std::string>{"", "", std::string(300, 'x')})));
  CHECK((survives(std::vector{true, false}) && survives(std::vector{std::byte{0}, std::byte{255}})));
  CHECK(survives(std::tuple<>{}));
  CHECK(survives(std::tuple{1, std::pair{Text{"a"}, 2.5}, std::vector<std::vector<int>>{{}, {-1}}}));
}

TEST_CASE("a wider integer reads a narrower one, but nothing is truncated") {
  CHECK(Codec<std::int64_t>::decode(Codec<short>::encode(-7)) == -7);
  CHECK_THROWS_AS(Codec<std::uint8_t>::decode("256"), UnreadableRecord);
  CHECK_THROWS_AS(Codec<unsigned>::decode("-1"), UnreadableRecord);
  CHECK_THROWS_AS(Codec<bool>::decode("2"), UnreadableRecord);
}

TEST_CASE("bytes of another type are refused") {
  for (const char* const bytes : {"", "12x", " 1", "f3ff0000000000000"}) {
    CHECK_REFUSED(Codec<int>::decode(bytes), UnreadableRecord, "not an integer");
  }
  CHECK_REFUSED(Codec<double>::decode("12"), UnreadableRecord, "not a floating-point number");

  using Pair = Codec<std::pair<std::string, int>>;
  const std::string whole = Pair::encode({"seat", 12});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_THROWS_AS(Pair::decode(whole.substr(0, size)), UnreadableRecord);
  }
  CHECK_THROWS_AS(Pair::decode(whole + 'x'), UnreadableRecord);
  // A length far past the end, and one that never ends.
  for (const std::string& bytes : {std::string(8, '\xff') + '\x7f', std::string(20, '\xff')}) {
    CHECK_THROWS_AS(Codec<std::vector<std::string>>::decode(bytes), UnreadableRecord);
  }
}

}  // namespace idem::test
