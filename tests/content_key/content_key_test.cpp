#include <fstream>
#include <sstream>
#include <string>

#include <idem/content_key.hpp>

#include "support/calls.hpp"
#include "support/process.hpp"

namespace idem::test {

// The digests are the examples of FIPS 180-2.
constexpr std::string_view of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
constexpr std::string_view of_million_a = "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0";

TEST_CASE("a content key is the SHA-256 of what is left in the stream") {
  std::istringstream content{"xabc"};
  content.ignore(1);
  SECTION("by default") {}
  SECTION("if the stream throws on failure") { content.exceptions(std::ios::failbit | std::ios::badbit); }
  CHECK(content_key(content).str() == of_abc);
  // Every upload would otherwise get the key of no bytes.
  CHECK_REFUSED(content_key(content), InvalidArgument, "already");
}

TEST_CASE("a file's key depends on all of its bytes and not on its name") {
  const TempFolder folder;
  std::ofstream{folder / "large"} << std::string(1'000'000, 'a');
  std::ofstream{folder / "empty"}.close();
  CHECK(file_key(folder / "large").str() == of_million_a);
  CHECK(file_key(folder / "empty").str().starts_with("e3b0c44298fc1c14"));
}

TEST_CASE("content that cannot be read gives no key") {
  const TempFolder folder;
  CHECK_REFUSED(file_key(folder / "missing"), InvalidArgument, "missing: No such file");
  CHECK_THROWS_AS(file_key(folder.path()), InvalidArgument);

  struct BrokenUpload : std::streambuf {
    int_type underflow() override { throw std::runtime_error("connection reset"); }
  } upload;
  std::istream content{&upload};
  CHECK_REFUSED(content_key(content), InvalidArgument, "to its end");
}

}  // namespace idem::test
