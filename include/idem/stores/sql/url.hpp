#pragma once

#include <string_view>

#include <idem/core/error.hpp>

namespace idem::detail::sql {

/// Refuses a URL whose password holds a bare '@' or '/'. A piece of it would be taken for the host, port or
/// database, and show up in error messages. `rest` is what follows "://".
inline void check_login_is_escaped(std::string_view rest) {
  const auto path = rest.find('/');
  const auto at = rest.substr(0, rest.find('?', path)).rfind('@');
  if (at != std::string_view::npos && (at != rest.find('@') || path < at)) {
    throw InvalidArgument("idem: in a URL's user, password and database, write '@' as %40 and '/' as %2F");
  }
  // In "host?password=a@b", the host would be "b".
  if (at != std::string_view::npos && rest.find('=', rest.find('?')) < at) {
    throw InvalidArgument("idem: in a URL's parameters write '@' as %40, and in its password '?' as %3F");
  }
}

}  // namespace idem::detail::sql
