#include <cstdint>
#include <tuple>

#include <idem/core/codec.hpp>
#include <idem/core/fingerprint.hpp>

#include "fuzz.hpp"

namespace idem::fuzz::codecs {
namespace {

enum class Colour : std::uint8_t { red };
using Texts = std::vector<std::optional<std::string>>;
using Row = std::tuple<bool, std::pair<std::int8_t, Colour>, Texts, double, std::vector<std::byte>>;

template <class T>
std::string encoded(const T& value) {
  return std::string{Codec<T>::encode(value)};
}

/// Compares bytes, since NaN is not equal to itself.
template <class T>
void read_as(std::string_view input) {
  const auto value = unless<UnreadableRecord>([&] { return Codec<T>::decode(input); });
  if (!value) return;
  const std::string bytes = encoded(*value);
  expect(encoded(Codec<T>::decode(bytes)) == bytes, "a decoded value survives a round trip");
}

void check(std::string_view input) {
  read_as<std::uint64_t>(input);
  read_as<float>(input);
  read_as<Row>(input);
  read_as<std::vector<std::vector<int>>>(input);

  if (const auto narrow = unless<UnreadableRecord>([&] { return Codec<std::int16_t>::decode(input); }))
    expect(Codec<std::int64_t>::decode(input) == *narrow, "a number that does not fit is refused, not cut");

  const std::string first = next_field(input);
  const std::string second{input};
  const Texts texts{first, std::nullopt, "", second};
  expect(Codec<Texts>::decode(encoded(texts)) == texts, "any bytes survive a round trip");
  expect(fingerprint(first + '~', second) != fingerprint(first, '~' + second),
         "bytes cannot shift between a fingerprint's parts");
}

std::vector<std::string> seeds() {
  return {"-32768", "18446744073709551615", encoded(1.5F),
          encoded(std::vector<std::vector<int>>{{1, -2}, {}}),
          encoded(Row{true, {-128, Colour::red}, {"a", std::nullopt}, 0.1, {std::byte{7}}})};
}

const bool added = add_target("codecs", {check, seeds});

}  // namespace
}  // namespace idem::fuzz::codecs
