#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <idem/stores/mysql/reply.hpp>

namespace idem::detail::mysql {

/// Statements that MariaDB prepares and runs as one. They name their values, as in `$key`.
class Block {
 public:
  struct Values {
    std::string_view key{};
    std::string_view value{};
    std::int64_t expected = 0;
    std::int64_t version = 0;
    sql::Micros guess = 0;
    sql::Micros ttl = 0;
    sql::Micros slack = 0;
    std::int64_t wait = 0;
  };

  Block(Wire& wire, const Schema& schema, std::initializer_list<std::string_view> statements)
      : statement_(wire, schema.fill(with_placeholders(statements))) {}

  std::optional<Reply> run(Wire& wire, const Values& values) {
    std::vector<MYSQL_BIND> bindings;
    bindings.reserve(binders_.size());
    for (const Binder bind : binders_) bindings.push_back(bind(values));
    return Reply::of(statement_.run(wire, bindings));
  }

 private:
  using Binder = MYSQL_BIND (*)(const Values&);

  std::string with_placeholders(std::initializer_list<std::string_view> statements) {
    std::string text = "BEGIN NOT ATOMIC ";
    for (const std::string_view statement : statements) text.append(statement).append("; ");
    for (std::size_t at = 0; (at = text.find('$')) != std::string::npos;) {
      const std::size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz", at + 1);
      binders_.push_back(binder_of(text.substr(at + 1, end - at - 1)));
      text.replace(at, end - at, "?");
    }
    return text + "END";
  }

  template <auto Member>
  static MYSQL_BIND bound(const Values& values) {
    return binding(values.*Member);
  }

  static Binder binder_of(std::string_view name) {
    return std::map<std::string_view, Binder>{
        {"key", bound<&Values::key>},           {"value", bound<&Values::value>},
        {"expected", bound<&Values::expected>}, {"version", bound<&Values::version>},
        {"guess", bound<&Values::guess>},       {"ttl", bound<&Values::ttl>},
        {"slack", bound<&Values::slack>},       {"wait", bound<&Values::wait>}}
        .at(name);
  }

  std::vector<Binder> binders_;
  Statement statement_;
};

}  // namespace idem::detail::mysql
