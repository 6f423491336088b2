#include <algorithm>

#include <idem/http/key_header.hpp>

#include "fuzz.hpp"

namespace idem::fuzz::key_header {
namespace {

std::optional<std::string> parsed(std::string_view value) {
  return unless<http::BadRequest>([&] { return http::parse_key(value); });
}

bool is_key(std::string_view text) {
  return !text.empty() && text.size() <= http::max_key_length &&
         std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

std::string in_quotes(std::string_view key) {
  std::string text = "\"";
  for (const char byte : key)
    text += byte == '"' || byte == '\\' ? std::string{'\\', byte} : std::string{byte};
  return text + '"';
}

void check(std::string_view input) {
  const std::string item = in_quotes(input);
  expect(parsed(item) == (is_key(input) ? std::optional<std::string>{input} : std::nullopt),
         "any printable text within the limit can be sent in quotes, and nothing else");

  const auto key = parsed(input);
  if (!key) return;
  expect(is_key(*key), "a key is printable and within the limit");
  expect(parsed(fmt::format(" \t{} ", input)) == key, "space around the value does not count");
  expect(parsed(fmt::format("{}, {}", in_quotes(*key), input)) == key, "a proxy may join equal lines");
  expect(!parsed(fmt::format("{}, {}", in_quotes(*key + "x"), input)), "keys that differ are refused");
}

std::vector<std::string> seeds() {
  return {"8e03978e-40d5", R"("a\"b\\c";v=1)", R"(abc, "abc")", std::string(http::max_key_length, 'k')};
}

const bool added = add_target("key_header", {check, seeds});

}  // namespace
}  // namespace idem::fuzz::key_header
