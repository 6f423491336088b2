#include <algorithm>
#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <idem/http/fingerprint.hpp>

#include "parts.hpp"

namespace bench {
namespace {

struct Body {
  [[nodiscard]] idem::http::Request request() const {
    return {"POST", "/orders?source=app", {{"Content-Type", type}}, text};
  }

  std::string type;
  std::string text;
};

/// One body in two spellings. Equal fingerprints show that it was parsed, and not just hashed.
using Spellings = std::pair<Body, Body>;

Spellings json(std::size_t bytes) {
  return {{"application/json", json_order(bytes)}, {"application/json", " " + json_order(bytes)}};
}

Spellings form(std::size_t bytes) {
  const std::string type = "application/x-www-form-urlencoded";
  std::string text;
  for (std::size_t i = 0; text.size() < bytes; ++i)
    text += fmt::format("&field{}=caf%C3%A9+au+lait", i * 7919 % 100'003);
  return {{type, "a=1" + text}, {type, "%61=1" + text}};
}

Spellings multipart(std::size_t bytes) {
  const auto with_boundary = [&](std::string_view boundary) {
    return Body{
        fmt::format("multipart/form-data; boundary={}", boundary),
        fmt::format("--{0}\r\nContent-Disposition: form-data; name=\"title\"\r\n\r\nReceipt\r\n"
                    "--{0}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"order.json\"\r\n"
                    "Content-Type: application/json\r\n\r\n{1}\r\n--{0}--\r\n",
                    boundary, json_order(bytes))};
  };
  return {with_boundary("----FormBoundary7MA4YWxkTrZu0gW"), with_boundary("another")};
}

Spellings opaque(std::size_t bytes) {
  const std::string text(bytes, 'b');
  return {{"application/octet-stream", text}, {"Application/Octet-Stream", text}};
}

}  // namespace

std::string json_order(std::size_t bytes) {
  std::string text = R"({"customer":"c-1042","lines":[)";
  const std::string_view end = R"(],"note":"")";
  for (std::size_t i = 0;; ++i) {
    const std::string line = fmt::format(R"({}{{"sku":"sku-{}","quantity":{},"price":19.99,"gift":false}})",
                                         i == 0 ? "" : ",", 1000 + i, 1 + i % 9);
    if (text.size() + line.size() + end.size() >= bytes) break;
    text += line;
  }
  text += end.substr(0, end.size() - 1);
  text.resize(std::max(text.size(), bytes - 2), 'n');
  return text + "\"}";
}

void time_fingerprints(Effort effort) {
  Race race{effort, std::chrono::milliseconds{20}};
  for (const auto& [kind, spell] :
       {std::pair{"JSON", &json}, {"form", &form}, {"multipart", &multipart}, {"other bytes", &opaque}}) {
    for (const std::size_t bytes : {100U, 1024U, 37'001U, 1U << 20}) {
      const Load load{std::max<std::size_t>(2, 200'000 / bytes)};
      race.add(fmt::format("Fingerprint of {}", kind), "idem", load,
               [bytes, bodies = spell(bytes)](const Lap& lap) {
                 const idem::Fingerprint expected = idem::http::request_fingerprint(bodies.second.request());
                 const idem::http::Request request = bodies.first.request();
                 lap.time(size_name(bytes), [&](std::size_t) {
                   expect(idem::http::request_fingerprint(request) == expected, "a fingerprint");
                 });
               });
    }
  }
  race.run();
}

}  // namespace bench
