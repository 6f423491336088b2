#include <algorithm>

#include <idem/core/key.hpp>

#include "fuzz.hpp"

namespace idem::fuzz::keys {
namespace {

void expect_sound(const Key& key) {
  const auto allowed = [](char byte) { return byte > ' ' && byte <= '~' && byte != '{' && byte != '}'; };
  expect(std::ranges::all_of(key.str(), allowed), "a key's text is printable, without spaces or braces");
  expect(Key::parse(key.str()) == key, "a key survives a round trip");
  std::size_t bytes = 0;
  for (const std::string& part : key.parts()) {
    expect(!part.empty(), "no part is empty");
    bytes += part.size();
  }
  expect(bytes <= max_key_bytes && key.parts().size() <= max_key_parts, "a key is within its limits");
}

void check(std::string_view input) {
  if (const auto key = unless<InvalidArgument>([&] { return Key::parse(input); })) expect_sound(*key);

  const std::vector<std::string> parts{next_field(input), std::string{input}};
  const auto key = unless<InvalidArgument>([&] { return Key{parts[0], parts[1]}; });
  const bool valid =
      !parts[0].empty() && !parts[1].empty() && parts[0].size() + parts[1].size() <= max_key_bytes;
  expect(key.has_value() == valid, "only an empty part or a key past the limit is refused");
  if (!key) return;
  expect_sound(*key);
  expect(key->parts() == parts, "different parts never make the same key");
}

std::vector<std::string> seeds() {
  return {"user:42:a%3Ab", "a:b~{c} %\n", std::string(max_key_bytes - 1, 'k') + "~k"};
}

const bool added = add_target("keys", {check, seeds});

}  // namespace
}  // namespace idem::fuzz::keys
