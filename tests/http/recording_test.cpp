#include <string>

#include <idem/http/recording.hpp>

#include "support/catch.hpp"

namespace idem::test {
namespace {

using ResponseCodec = Codec<http::Response>;

TEST_CASE("responses are a stored format") {
  const http::Response response{201, {{"Location", "/1"}}, "made", {"Vary"}};
  const std::string bytes = "\x01\xc9\x01\x01\x08Location\x02/1\x01\x04Varymade";
  CHECK(ResponseCodec::encode(response) == bytes);
  CHECK(ResponseCodec::decode(bytes) == response);

  for (std::size_t size = 0; size < bytes.find("made"); ++size)
    CHECK_THROWS_AS(ResponseCodec::decode(bytes.substr(0, size)), UnreadableRecord);
  CHECK_THROWS_AS(ResponseCodec::decode('\x02' + bytes.substr(1)), UnreadableRecord);
  CHECK_THROWS_AS(ResponseCodec::decode("\x01\xc9\x01\xff\xff\xff\xff\xff\x7f"), UnreadableRecord);
}

TEST_CASE("headers that belong to one connection are not stored") {
  const http::Response response{200,
                                {{"connection", "close, X-Hop"},
                                 {"x-hop", "1"},
                                 {"Keep-Alive", "timeout=5"},
                                 {"Transfer-Encoding", "chunked"},
                                 {"Date", "Thu, 01 Jan 2026 00:00:00 GMT"},
                                 {"Idempotent-Replayed", "true"},
                                 {"Content-Encoding", "gzip"}}};
  CHECK(ResponseCodec::decode(ResponseCodec::encode(response)) ==
        http::Response{200, {{"Content-Encoding", "gzip"}}});
}

}  // namespace
}  // namespace idem::test
