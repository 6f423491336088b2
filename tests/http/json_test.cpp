#include <algorithm>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <idem/http/json_fingerprint.hpp>

#include "support/calls.hpp"

namespace idem::test {
namespace {

std::string json_print(std::string_view text) { return to_string(http::json_fingerprint(text).value()); }

TEST_CASE("spellings of one JSON value agree, and no two values do") {
  const std::vector<std::vector<std::string>> values{
      {R"({"a":1,"b":2})", "\xEF\xBB\xBF {\r\n\t\"b\" : 2, \"\\u0061\": 1 }\n"},
      {R"({"a":2,"b":1})"},
      {R"({"a":1,"a":2})"},
      {R"({"a":2,"a":1})"},
      {R"({"a":2})"},
      {R"({"a":2,"a":2})"},
      {R"({"a":1,"b":0,"a":2})", R"({"b":0,"a":1,"a":2})"},
      {R"({"a":null})"},
      {R"({"a":{"b":1},"c":2})"},
      {R"({"a":{"b":1,"c":2}})"},
      {"{}"},
      {"[]"},
      {"[[]]"},
      {"[[],[]]"},
      {"[{}]"},
      {"[1,2]"},
      {"[2,1]"},
      {"[12]"},
      {"[[1],2]"},
      {"[[1,2]]"},
      {R"(["a","b"])"},
      {R"(["ab",""])"},
      {R"("")"},
      {R"("\u0000")"},
      {R"("1")"},
      {R"("null")"},
      {"null"},
      {"true"},
      {"false"},
      {R"("é")", R"("\u00e9")", R"("\u00E9")"},
      {R"("e\u0301")"},
      {R"("😀/")", R"("\ud83d\ude00\/")"},
      {"0", "0.0", "0e5"},
      {"-0", "-0.0"},
      {"1", "1.0", "1e0", "10E-1", "0.1e+1"},
      {"-1", "-1.00"},
      {"100", "1e2", "100.0"},
      {"19.9", "19.90", "1990e-2"},
      {"0.1"},
      {"0.10000000000000000001"},
      {"0.01"},
      {"9007199254740992"},
      {"9007199254740993", "9007199254740993.0"},
      {"-9223372036854775808", "-9223372036854775808.0"},
      {"-9223372036854775809"},
      {"18446744073709551615"},
      {"18446744073709551616"},
      {"18446744073709551617"},
      {"1e-400"},
      {"2e-400"},
      {"1e-401"}};
  std::set<std::string> prints;
  for (const auto& spellings : values) {
    INFO(spellings.front());
    for (const std::string& text : spellings) CHECK(json_print(text) == json_print(spellings.front()));
    CHECK(prints.insert(json_print(spellings.front())).second);
  }
}

TEST_CASE("text that is not exactly one JSON value has no JSON fingerprint") {
  using namespace std::string_literals;
  for (const std::string& text :
       {""s, "{"s, "{}{}"s, "{}\0{}"s, "[1,]"s, "01"s, "NaN"s, "1 // one"s, R"("\ud800")"s, R"("\udc00")"s,
        "\"\xff\""s, "1e999"s, "1e-99999999999999999999"s}) {
    INFO(text);
    CHECK(!http::json_fingerprint(text));
  }
}

TEST_CASE("JSON may be nested 256 deep, and no deeper") {
  const auto nested = [](std::size_t depth, const std::string& core) {
    std::string text;
    for (std::size_t i = 0; i < depth; ++i) text += R"({"a":)";
    return text + core + std::string(depth, '}');
  };
  CHECK(json_print(nested(256, "1")) != json_print(nested(256, "2")));
  CHECK_REFUSED(json_print(nested(256, "[]")), http::BadRequest, "at most 256 levels");
  CHECK_REFUSED(json_print(nested(100'000, "1")), http::BadRequest, "at most 256 levels");
}

TEST_CASE("an object of many members is compared whole") {
  std::string rising;
  std::string falling;
  constexpr int count = 20'000;
  for (int i = 0; i <= count; ++i) {
    rising += fmt::format(R"("k{0}":{0},)", i);
    falling += fmt::format(R"("k{0}":{0},)", count - i);
  }
  CHECK(json_print('{' + rising + R"("z":0})") == json_print('{' + falling + R"("z":0})"));
  CHECK(json_print('{' + rising + R"("z":0})") != json_print('{' + falling + R"("z":1})"));
}

/// Makes random documents, spells them at random, and changes one value in them.
class Documents {
 public:
  using Json = nlohmann::json;

  explicit Documents(unsigned seed) : random_(seed) {}

  Json make(int depth = 0) {  // NOLINT(misc-no-recursion)
    switch (below(depth < 4 ? 8 : 5)) {
      case 0:
        return nullptr;
      case 1:
        return below(2) == 0;
      case 2:
        return static_cast<std::int64_t>(random_()) >> below(64);
      case 3:
        return static_cast<double>(below(2000)) / 8;
      case 4:
        return text();
      case 5: {
        Json array = Json::array();
        for (auto count = below(5); count > 0; --count) array.push_back(make(depth + 1));
        return array;
      }
      default:
        Json object = Json::object();
        for (auto count = below(5); count > 0; --count) object[text()] = make(depth + 1);
        return object;
    }
  }

  std::string spell(const Json& value) {  // NOLINT(misc-no-recursion)
    const std::string space = std::array{"", " ", "\t", "\r\n"}.at(below(4));
    if (!value.is_structured()) return space + value.dump(-1, ' ', below(2) == 0);
    std::vector<std::string> items;
    for (const auto& item : value.items())
      items.push_back((value.is_object() ? spell(item.key()) + ":" : "") + spell(item.value()));
    if (value.is_object()) std::shuffle(items.begin(), items.end(), random_);
    std::string inside;
    for (const std::string& item : items) inside.append(inside.empty() ? "" : space + ",").append(item);
    return value.is_object() ? '{' + inside + space + '}' : '[' + inside + space + ']';
  }

  void change(Json& value) {  // NOLINT(misc-no-recursion)
    if (value.is_structured() && !value.empty() && below(4) != 0) {
      const auto item = std::next(value.begin(), static_cast<std::ptrdiff_t>(below(value.size())));
      if (below(4) != 0) return change(*item);
      const Json moved = std::move(*item);
      value.erase(item);
      if (value.is_object()) value[text()] = moved;
      if (value.is_array()) value.push_back(moved);
    } else if (value.is_number_integer()) {
      value = value.get<std::int64_t>() ^ 1;
    } else {
      value = below(2) == 0 ? make() : Json::array({value});
    }
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  std::string text() {
    std::string made;
    for (auto count = below(4); count > 0; --count)
      made += std::array{"a", "b", "1", "\"", "\\", "\n", "é", "😀", "]"}.at(below(9));
    return made;
  }

  std::mt19937_64 random_;
};

TEST_CASE("respelling a random document never changes its fingerprint, and changing a value always does") {
  int changes = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    Documents documents{seed};
    const auto original = documents.make();
    auto changed = original;
    documents.change(changed);
    const std::string print = json_print(original.dump());
    INFO("seed " << seed << ": " << original << " and " << changed);
    REQUIRE(json_print(documents.spell(original)) == print);
    REQUIRE((json_print(documents.spell(changed)) == print) == (changed == original));
    changes += changed != original ? 1 : 0;
  }
  CHECK(changes > 2500);
}

}  // namespace
}  // namespace idem::test
