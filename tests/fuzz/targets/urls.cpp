#include <idem/stores/mysql/url.hpp>
#include <idem/stores/redis/url.hpp>

#include "fuzz.hpp"

namespace idem::fuzz::urls {
namespace {

constexpr std::string_view secret = "s3cret";

bool shows_secret(std::string_view text) { return text.contains(secret); }

template <std::invocable Parse>
auto without_leaks(const Parse& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const InvalidArgument& error) {
    expect(!shows_secret(error.what()), "an error does not quote the URL");
    return std::nullopt;
  }
}

std::optional<redis::detail::Url> as_redis(std::string_view text) {
  return without_leaks([&] { return redis::detail::parse_url(text); });
}
std::optional<detail::mysql::Url> as_mysql(std::string_view text) {
  return without_leaks([&] { return detail::mysql::Url{text}; });
}

void check_any_text(std::string_view text) {
  if (const auto url = as_redis(text)) {
    expect(!url->endpoints.empty(), "a Redis URL names a server");
    for (const auto& endpoint : url->endpoints)
      expect(!endpoint.host.empty(), "each endpoint has a host or a path");
  }
  if (const auto url = as_mysql(text))
    expect(url->port != 0 && !url->database.empty(), "a MySQL URL has a port and a database");
}

void check_escaped_login(const std::string& user, std::string_view password) {
  const std::string rest = fmt::format("://{}:{}@db:7/3", all_escaped(user), all_escaped(password));
  const auto redis = as_redis("redis" + rest);
  expect(
      redis && redis->login.user == user && redis->login.password == password && redis->login.database == 3,
      "Redis takes any escaped login");
  const auto mysql = as_mysql("mysql" + rest);
  const bool has_zero = (user + std::string{password}).contains('\0');
  expect(
      has_zero ? !mysql : mysql && mysql->user == user && mysql->password == password && mysql->host == "db",
      "MySQL takes any escaped login without a zero byte");
}

/// Hosts and the names of databases and files appear in error messages.
void check_pasted_password(std::string_view password) {
  const std::string rest = fmt::format("://app:{}{}@db:7/3", password, secret);
  if (const auto url = as_redis("redis" + rest))
    expect(url->endpoints == std::vector<redis::detail::Endpoint>{{"db", 7}},
           "no piece of a password is taken for a Redis host");
  // With an equals sign it can spell a whole URL whose last parameter holds the rest.
  if (password.contains('=')) return;
  if (const auto url = as_mysql("mysql" + rest))
    expect(url->host == "db" && url->database == "3",
           "no piece of a password is taken for a MySQL host or database");
}

void check(std::string_view input) {
  check_any_text(input);
  check_pasted_password(input);
  const std::string user = next_field(input);
  check_escaped_login(user, input);
}

std::vector<std::string> seeds() {
  return {"rediss://app:s3cret@[::1]:6380,b/2",
          "redis+sentinel://s3cret@a:1,b/main/0",
          "unix://:s3cret@/run/r.sock?db=1",
          "mysql://app:s3cret%40@db:3306/shop?ssl-mode=VERIFY_CA&ssl_ca=/ca.pem",
          "mariadb:///shop?socket=/run/m.sock",
          "app~p@ss/w?rd"};
}

const bool added = add_target("urls", {check, seeds});

}  // namespace
}  // namespace idem::fuzz::urls
