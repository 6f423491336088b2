#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include <idem/core/error.hpp>
#include <idem/core/url.hpp>
#include <idem/stores/sql/url.hpp>

namespace idem::detail::mysql {

/// What `ssl-mode` asks for.
enum class Tls { disabled, preferred, required, verified };

/// mysql://user:password@host:port/database?name=value&...
class Url {
 public:
  /// Throws InvalidArgument, which quotes no part of a URL: in a malformed one, any may be the password.
  explicit Url(std::string_view text) {
    text = trimmed(text);
    const std::string scheme = folded(take_until(text, "://"));
    if (scheme != "mysql" && scheme != "mariadb") refuse("starts with mysql:// or mariadb://");
    sql::check_login_is_escaped(text);
    read_authority(take_until(text, "/"));
    database = decoded(take_until(text, "?"));
    if (database.empty()) refuse("names a database after the host");
    while (!text.empty()) read_parameter(take_until(text, "&"));
    if (host.empty() && !files.contains("socket")) refuse("needs a host, or a socket parameter");
    tls = tls_named(mode_);
  }

  std::string user;
  std::string password;
  std::string host;
  std::uint16_t port = 3306;
  std::string database;
  Tls tls = Tls::preferred;
  /// The parameters that name a file or folder.
  std::map<std::string, std::string, std::less<>> files;

 private:
  [[noreturn]] static void refuse(const std::string& why) {
    throw InvalidArgument("idem: a MySQL URL " + why);
  }

  /// In lower case and with '-' for '_', since clients spell names and modes either way.
  static std::string folded(std::string_view text) {
    std::string word{text};
    for (char& letter : word) {
      if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
      if (letter == '_') letter = '-';
    }
    return word;
  }

  static std::string decoded(std::string_view text) {
    const auto bytes = percent_decoded(text);
    if (!bytes) refuse("writes '%' as %25");
    if (bytes->find('\0') != std::string::npos) refuse("cannot hold a zero byte");
    return *bytes;
  }

  void read_authority(std::string_view text) {
    if (text.find('@') != std::string_view::npos) {
      std::string_view login = take_until(text, "@");
      user = decoded(take_until(login, ":"));
      password = decoded(login);
    }
    const bool bracketed = text.starts_with('[') && text.find(']') != std::string_view::npos;
    host = bracketed ? take_until(text, "]").substr(1) : take_until(text, ":");
    if (bracketed && text.starts_with(':')) text.remove_prefix(1);
    if (!text.empty()) port = parse_number<std::uint16_t>(text).value_or(0);
    if (port == 0) refuse("takes a port from 1 to 65535, and an IPv6 address in brackets");
  }

  void read_parameter(std::string_view text) {
    constexpr std::array<std::string_view, 5> known{"socket", "ssl-ca", "ssl-capath", "ssl-cert", "ssl-key"};
    const std::string name = folded(take_until(text, "="));
    std::string value = decoded(text);
    if (name == "ssl-mode") {
      mode_ = folded(value);
    } else if (std::ranges::find(known, name) != known.end()) {
      files[name] = std::move(value);
    } else {
      // A misspelt ssl-mode must not end in a connection without TLS.
      refuse("takes only the parameters socket, ssl-mode, ssl-ca, ssl-capath, ssl-cert and ssl-key");
    }
  }

  [[nodiscard]] Tls tls_named(std::string_view mode) const {
    if (mode.empty())
      return files.contains("ssl-ca") || files.contains("ssl-capath") ? Tls::verified : Tls::preferred;
    if (mode == "disabled") return Tls::disabled;
    if (mode == "preferred") return Tls::preferred;
    if (mode == "required") return Tls::required;
    // The driver has one switch for the certificate's chain and its name.
    if (mode == "verify-ca" || mode == "verify-identity") return Tls::verified;
    refuse("takes an ssl-mode of DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY");
  }

  std::string mode_;
};

}  // namespace idem::detail::mysql
