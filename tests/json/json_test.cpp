#include <cmath>
#include <map>
#include <memory_resource>
#include <string>

#include <idem/core/fingerprint.hpp>
#include <idem/json.hpp>

#include "support/calls.hpp"

namespace idem::test {

using Json = nlohmann::json;

struct Receipt {
  std::string id;
  double amount = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Receipt, id, amount)

struct WithoutJson {};

static_assert(Codable<Receipt> && Codable<std::vector<Receipt>> && Codable<std::map<std::string, int>>);
static_assert(!Codable<WithoutJson> && !Codable<std::string_view>);

TEST_CASE("a type with to_json reads back, also where JSON text could not hold it", "[P2]") {
  const Receipt read = Codec<Receipt>::decode(Codec<Receipt>::encode({"\xff\xfe", std::nan("")}));
  CHECK(read.id == "\xff\xfe");
  CHECK(std::isnan(read.amount));

  using Ordered = Codec<nlohmann::ordered_json>;
  const std::string text = R"({"z":1,"a":2})";
  CHECK(Ordered::decode(Ordered::encode(nlohmann::ordered_json::parse(text))).dump() == text);
}

TEST_CASE("stored bytes of another type are an UnreadableRecord") {
  CHECK_REFUSED(detail::decode_value<Receipt>("not CBOR"), UnreadableRecord, "cannot be decoded");
  CHECK_REFUSED(detail::decode_value<Receipt>(Codec<Json>::encode({{"id", "r"}})), UnreadableRecord,
                "amount");
}

TEST_CASE("JSON's spelling does not change its fingerprint") {
  const auto of = [](const char* text) { return fingerprint(Json::parse(text)); };
  CHECK(of(R"({"a":1,"b":2})") == of(R"({ "b": 2, "a": 1 })"));
  CHECK(of(R"("é")") == of(R"("\u00e9")"));
  CHECK(of("[1,2]") != of("[2,1]"));
  CHECK(of("1") != of(R"("1")"));
}

TEST_CASE("including json.hpp changes no stored bytes") {
  CHECK(Codec<std::vector<int>>::encode({1, 2}) ==
        "\1"
        "1"
        "\1"
        "2");
  CHECK(Codec<std::string>::encode("text") == "text");
  CHECK(fingerprint(std::pmr::string{"text"}) == fingerprint("text"));
}

TEST_CASE("version 1 stores JSON as this CBOR", "[format]") {
  CHECK(detail::hex(Codec<Receipt>::encode({"r1", 1.5})) == "a266616d6f756e74fa3fc00000626964627231");
}

TEST_CASE("JSON nested past the limit is refused, however deep") {
  const auto nested = [](std::size_t depth) {
    return Json::parse(std::string(depth, '[') + std::string(depth, ']'));
  };
  CHECK(Codec<Json>::decode(Codec<Json>::encode(nested(256))).dump().size() == 512);
  CHECK_REFUSED(fingerprint(nested(257)), InvalidArgument, "256");
  CHECK_REFUSED(fingerprint(nested(200'000)), InvalidArgument, "256");
}

}  // namespace idem::test
