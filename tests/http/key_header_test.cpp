#include <idem/http/key_header.hpp>

#include "support/calls.hpp"

namespace idem::test {
namespace {

using http::parse_key;

TEST_CASE("keys are read as RFC 9651 strings, or bare") {
  CHECK(parse_key(R"("k1")") == "k1");
  CHECK(parse_key(" \tk1 ") == "k1");
  CHECK(parse_key(R"(" k1")") == " k1");
  CHECK(parse_key(R"("a\"b\\c")") == R"(a"b\c)");
  CHECK(parse_key(R"(a\c)") == R"(a\c)");
  CHECK(parse_key("order 42;x=1") == "order 42;x=1");
  CHECK(parse_key(R"("a,b")") == "a,b");
  CHECK(parse_key(R"("k1";note="a, b")") == "k1");
  CHECK(parse_key(R"(k1, "k1")") == "k1");
}

TEST_CASE("a malformed key is refused, naming the cause") {
  CHECK_REFUSED(parse_key(""), http::BadRequest, "empty");
  CHECK_REFUSED(parse_key("k,"), http::BadRequest, "ends in a comma");
  CHECK_REFUSED(parse_key("k, "), http::BadRequest, "ends in a comma");
  CHECK_REFUSED(parse_key("a,b"), http::BadRequest, "quote a key that holds a comma");
  CHECK_REFUSED(parse_key(R"("k1)"), http::BadRequest, "no closing quote");
  CHECK_REFUSED(parse_key(R"("k1\")"), http::BadRequest, "no closing quote");
  CHECK_REFUSED(parse_key(R"("k1\)"), http::BadRequest, "no closing quote");
  CHECK_REFUSED(parse_key(R"(k1")"), http::BadRequest, "stray quote");
  CHECK_REFUSED(parse_key(R"("k"1)"), http::BadRequest, "after its closing quote");
  CHECK_REFUSED(parse_key(R"("k\n")"), http::BadRequest, "backslash");
  CHECK_REFUSED(parse_key(std::string("a\0b", 3)), http::BadRequest, "printable ASCII");
  CHECK_REFUSED(parse_key("a\r\nb"), http::BadRequest, "printable ASCII");
}

TEST_CASE("the limit counts a key's characters, not its quotes and escapes") {
  CHECK(parse_key('"' + std::string(510, '\\') + '"') == std::string(255, '\\'));
  CHECK_REFUSED(parse_key('"' + std::string(256, 'k') + '"'), http::BadRequest,
                "256 characters; the limit is 255");
  CHECK_REFUSED(parse_key(std::string(1'000'000, 'k')), http::BadRequest, "the limit is 255");
}

}  // namespace
}  // namespace idem::test
