#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include <idem/core/error.hpp>
#include <idem/core/key.hpp>
#include <idem/stores/sql/url.hpp>

namespace idem::detail::mysql {

/// What `ssl-mode` asks for.
enum class Tls { disabled, preferred, required, verified };

/// mysql://user:password@host:port/database?name=value&...
class Url {
 public:
  /// Throws InvalidArgument, which quotes no part of a URL: in a malformed one, any may be the password.
  explicit Url(std::string_view text) {
    auto [scheme, rest] = split(trimmed(text), "://");
    if (folded(scheme) != "mysql" && folded(scheme) != "mariadb")
      refuse("starts with mysql:// or mariadb://");
    sql::check_login_is_escaped(rest);
    const auto [authority, tail] = split(rest, "/");
    const auto [path, query] = split(tail, "?");
    read_authority(authority);
    database = decoded(path);
    if (database.empty()) refuse("names a database after the host");
    for (std::string_view left = query; !left.empty(); left = split(left, "&").second) {
      read_parameter(split(left, "&").first);
    }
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

  static std::pair<std::string_view, std::string_view> split(std::string_view text,
                                                             std::string_view separator) {
    const std::string_view head = text.substr(0, text.find(separator));
    return {head, text.substr(std::min(text.size(), head.size() + separator.size()))};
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
    try {
      if (std::string bytes = unescaped(text); bytes.find('\0') == std::string::npos) return bytes;
    } catch (const InvalidArgument&) {
      refuse("writes '%' as %25");
    }
    refuse("cannot hold a zero byte");
  }

  void read_authority(std::string_view text) {
    if (text.find('@') != std::string_view::npos) {
      const auto [login, address] = split(text, "@");
      user = decoded(split(login, ":").first);
      password = decoded(split(login, ":").second);
      text = address;
    }
    const auto [name, digits] = text.starts_with('[') ? split(text.substr(1), "]") : split(text, ":");
    host = name;
    if (digits.empty()) return;
    port = parse_number<std::uint16_t>(digits.substr(text.starts_with('[') ? 1 : 0)).value_or(0);
    if (port == 0) refuse("takes a port from 1 to 65535, and an IPv6 address in brackets");
  }

  void read_parameter(std::string_view text) {
    constexpr std::array<std::string_view, 5> known{"socket", "ssl-ca", "ssl-capath", "ssl-cert", "ssl-key"};
    const std::string name = folded(split(text, "=").first);
    std::string value = decoded(split(text, "=").second);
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
