#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <span>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <idem/stores/redis/options.hpp>
#include <idem/stores/redis/socket.hpp>

namespace idem::redis::detail {

/// Describes this thread's oldest OpenSSL error, and leaves none for the application to trip over.
inline std::string take_tls_error() {
  std::array<char, 256> text{};
  ERR_error_string_n(ERR_get_error(), text.data(), text.size());
  ERR_clear_error();
  return text.data();
}

using TlsContext = Owned<SSL_CTX, SSL_CTX_free>;

/// Loads the certificates. Throws InvalidArgument if one is unusable.
inline TlsContext make_tls_context(const RedisTlsOptions& options) {
  TlsContext context{SSL_CTX_new(TLS_client_method())};
  const auto expect = [](bool loaded, const std::string& what) {
    if (!loaded) throw InvalidArgument(fmt::format("idem: TLS cannot use {}: {}", what, take_tls_error()));
  };
  expect(context != nullptr, "OpenSSL");
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  if (options.ca_file.empty()) {
    expect(SSL_CTX_set_default_verify_paths(context.get()) == 1, "the system's certificates");
  } else {
    expect(SSL_CTX_load_verify_locations(context.get(), options.ca_file.c_str(), nullptr) == 1,
           options.ca_file);
  }
  if (const std::string& chain = options.certificate_file; !chain.empty()) {
    const std::string& key = options.key_file.empty() ? chain : options.key_file;
    expect(SSL_CTX_use_certificate_chain_file(context.get(), chain.c_str()) == 1, chain);
    expect(SSL_CTX_use_PrivateKey_file(context.get(), key.c_str(), SSL_FILETYPE_PEM) == 1, key);
  }
  return context;
}

/// TLS over a Socket. OpenSSL sees only memory, so the socket's deadlines hold and it raises no SIGPIPE.
class TlsStream {
 public:
  TlsStream(Socket& socket, SSL_CTX& context, const std::string& server_name, Deadline deadline)
      : socket_(socket), ssl_(SSL_new(&context)) {
    if (ssl_ == nullptr) throw std::bad_alloc{};
    SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (!expect_name(server_name)) throw StoreError("TLS cannot verify the name " + server_name);
    drive(deadline, [&] { return SSL_connect(ssl_.get()); });
    flush(deadline);
  }

  void send(std::string_view bytes, Deadline deadline) {
    while (!bytes.empty()) {
      const auto size = static_cast<int>(std::min(bytes.size(), buffer_.size()));
      bytes.remove_prefix(drive(deadline, [&] { return SSL_write(ssl_.get(), bytes.data(), size); }));
      flush(deadline);
    }
  }

  /// At least one byte, in `into`.
  std::string_view receive(std::span<char> into, Deadline deadline) {
    const auto size = static_cast<int>(into.size());
    return {into.data(), drive(deadline, [&] { return SSL_read(ssl_.get(), into.data(), size); })};
  }

 private:
  bool expect_name(std::string name) {
    if (is_ip_address(name))
      return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl_.get()), name.c_str()) == 1;
    return SSL_set1_host(ssl_.get(), name.c_str()) == 1 &&
           SSL_ctrl(ssl_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, name.data()) == 1;
  }

  /// Repeats an OpenSSL call, fetching what it asks for, until it gives a count.
  template <std::invocable Call>
  std::size_t drive(Deadline deadline, const Call& call) {
    while (true) {
      ERR_clear_error();
      const int result = call();
      if (result > 0) return static_cast<std::size_t>(result);
      if (const int error = SSL_get_error(ssl_.get(), result); error != SSL_ERROR_WANT_READ) fail(error);
      flush(deadline);
      const std::string_view bytes = socket_.receive(buffer_, deadline);
      if (BIO_write(SSL_get_rbio(ssl_.get()), bytes.data(), static_cast<int>(bytes.size())) <= 0) {
        throw std::bad_alloc{};
      }
    }
  }

  void flush(Deadline deadline) {
    BIO* const output = SSL_get_wbio(ssl_.get());
    char* bytes = nullptr;
    const long size = BIO_get_mem_data(output, &bytes);
    socket_.send({bytes, static_cast<std::size_t>(size)}, deadline);
    (void)BIO_reset(output);
  }

  [[noreturn]] void fail(int error) const {
    const std::string cause = take_tls_error();
    if (error == SSL_ERROR_ZERO_RETURN) throw Unavailable(socket_.name() + " closed the connection");
    if (const long verdict = SSL_get_verify_result(ssl_.get()); verdict != X509_V_OK) {
      throw StoreError(fmt::format("{} has a certificate that cannot be trusted: {}", socket_.name(),
                                   X509_verify_cert_error_string(verdict)));
    }
    throw StoreError(fmt::format("{} failed in TLS: {}", socket_.name(), cause));
  }

  Socket& socket_;
  Owned<SSL, SSL_free> ssl_;
  std::array<char, 16384> buffer_{};
};

}  // namespace idem::redis::detail
