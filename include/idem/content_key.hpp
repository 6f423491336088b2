#pragma once

#include <array>
#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <istream>
#include <memory>
#include <string_view>
#include <system_error>
#include <vector>

#include <openssl/evp.h>

#include <idem/core/error.hpp>
#include <idem/core/key.hpp>
#include <idem/core/text.hpp>

namespace idem {

/// A key made of the SHA-256, in hexadecimal, of all that is left in `content`. Unlike a fingerprint, nobody
/// can craft another content with the same one. Throws InvalidArgument if the stream fails before its end.
[[nodiscard]] inline Key content_key(std::istream& content) {
  const auto check = [](bool succeeded) {
    if (!succeeded) throw Error("idem: OpenSSL could not compute a SHA-256");
  };
  if (!content.good()) throw InvalidArgument("idem: the content's stream has already ended or failed");
  // Reaching the end sets failbit, which the caller's own stream may be set to throw on.
  std::istream reader{content.rdbuf()};
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context{EVP_MD_CTX_new(), EVP_MD_CTX_free};
  check(context && EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr) == 1);
  for (std::vector<char> block(std::size_t{1} << 16); reader.good();) {
    reader.read(block.data(), static_cast<std::streamsize>(block.size()));
    check(EVP_DigestUpdate(context.get(), block.data(), static_cast<std::size_t>(reader.gcount())) == 1);
  }
  content.setstate(reader.rdstate() & ~std::ios::failbit);
  if (reader.bad()) throw InvalidArgument("idem: the content could not be read to its end");
  std::array<char, 32> digest{};
  check(EVP_DigestFinal_ex(context.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) == 1);
  return detail::hex(std::string_view{digest.data(), digest.size()});
}

/// The `content_key` of a file.
[[nodiscard]] inline Key file_key(const std::filesystem::path& path) {
  std::ifstream file{path, std::ios::binary};
  if (!file) {
    throw InvalidArgument(
        fmt::format("idem: cannot open {}: {}", path.string(), std::generic_category().message(errno)));
  }
  return content_key(file);
}

}  // namespace idem
