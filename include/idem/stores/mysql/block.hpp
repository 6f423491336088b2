#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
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
    bindings.reserve(names_.size());
    for (const std::string& name : names_) bindings.push_back(bound(name, values));
    return Reply::of(statement_.run(wire, bindings));
  }

 private:
  std::string with_placeholders(std::initializer_list<std::string_view> statements) {
    std::string text = "BEGIN NOT ATOMIC ";
    for (const std::string_view statement : statements) text.append(statement).append("; ");
    for (std::size_t at = 0; (at = text.find('$')) != std::string::npos;) {
      const std::size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz", at + 1);
      names_.push_back(text.substr(at + 1, end - at - 1));
      text.replace(at, end - at, "?");
    }
    return text + "END";
  }

  static MYSQL_BIND bound(std::string_view name, const Values& values) noexcept {
    if (name == "key") return binding(values.key);
    if (name == "value") return binding(values.value);
    if (name == "expected") return binding(values.expected);
    if (name == "version") return binding(values.version);
    if (name == "guess") return binding(values.guess);
    if (name == "ttl") return binding(values.ttl);
    return binding(name == "slack" ? values.slack : values.wait);
  }

  std::vector<std::string> names_;
  Statement statement_;
};

}  // namespace idem::detail::mysql
