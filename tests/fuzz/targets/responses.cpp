#include <idem/http/recording.hpp>

#include "fuzz.hpp"

namespace idem::fuzz::responses {
namespace {

using Stored = Codec<http::Response>;

void check(std::string_view input) {
  if (const auto read = unless<UnreadableRecord>([&] { return Stored::decode(input); })) {
    const http::Response kept = Stored::decode(Stored::encode(*read));
    expect(kept.status == read->status && kept.body == read->body, "status and body survive a round trip");
    expect(Stored::decode(Stored::encode(kept)) == kept, "a stored response survives a round trip");
  }

  const http::Response response{201, {{"X-Own-" + next_field(input), next_field(input)}}, std::string{input}};
  http::Response with_cookie = response;
  with_cookie.headers.push_back({"set-COOKIE", response.body});
  expect(Stored::decode(Stored::encode(with_cookie)) == response, "all is stored but the cookie");
}

std::vector<std::string> seeds() {
  return {Stored::encode({201, {{"Location", "/orders/1"}}, "{}", {"Vary"}}), "Id~7~body"};
}

const bool added = add_target("responses", {check, seeds});

}  // namespace
}  // namespace idem::fuzz::responses
