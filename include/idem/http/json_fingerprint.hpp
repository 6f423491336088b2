#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include <idem/core/json_nesting.hpp>
#include <idem/http/canonical.hpp>
#include <idem/http/problem.hpp>

namespace idem::http {

/// The deepest nesting of arrays and objects in a JSON body.
inline constexpr std::size_t max_json_depth = max_json_nesting;

namespace detail {

/// Takes nlohmann's SAX events, so no tree is built.
class JsonReader {
 public:
  bool null() { return tag('n'); }
  bool boolean(bool value) { return tag(value ? 't' : 'f'); }
  bool string(const std::string& value) {
    out_.text('"', value);
    return true;
  }

  bool number_unsigned(std::uint64_t value) { return integer('+', value); }
  /// Only called for a number with a minus sign, so -0 stays apart from 0.
  bool number_integer(std::int64_t value) { return integer('-', 0 - static_cast<std::uint64_t>(value)); }
  /// Reads the text, because numbers that differ can round to one double.
  bool number_float(double /*rounded*/, std::string_view text) {
    const auto is_e = [](char byte) { return lower(byte) == 'e'; };
    const auto length = static_cast<std::size_t>(std::find_if(text.begin(), text.end(), is_e) - text.begin());
    std::string_view mantissa = take(text, length, 1);
    const char sign = mantissa.starts_with('-') ? mantissa.front() : '+';
    if (sign == '-') mantissa.remove_prefix(1);
    if (text.starts_with('+')) text.remove_prefix(1);
    const auto exponent = text.empty() ? 0 : idem::detail::parse_number<std::int32_t>(text);
    if (!exponent) return false;

    // The lexer spells the point as the locale does.
    const auto is_point = [](char byte) { return byte < '0' || byte > '9'; };
    const auto point = std::find_if(mantissa.begin(), mantissa.end(), is_point) - mantissa.begin();
    digits_.assign(take(mantissa, static_cast<std::size_t>(point), 1)).append(mantissa);
    return number(sign, digits_, *exponent - static_cast<std::int64_t>(mantissa.size()));
  }

  bool start_array(std::size_t /*size*/) {
    descend();
    return tag('[');
  }
  bool end_array() {
    --depth_;
    return tag(']');
  }

  bool start_object(std::size_t /*size*/) {
    objects_[descend()] = out_.open();
    return true;
  }
  bool key(const std::string& name) {
    out_.member(name);
    return true;
  }
  bool end_object() {
    out_.close(objects_[--depth_]);
    return true;
  }

  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  static bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const std::exception& /*why*/) {
    return false;
  }

  [[nodiscard]] Fingerprint fingerprint() const { return out_.fingerprint(); }

 private:
  bool tag(char kind) {
    out_.tag(kind);
    return true;
  }

  bool integer(char sign, std::uint64_t magnitude) {
    const fmt::format_int digits{magnitude};
    return number(sign, {digits.data(), digits.size()}, 0);
  }

  /// Writes digits times ten to the `exponent`, without leading or trailing zeros.
  bool number(char sign, std::string_view digits, std::int64_t exponent) {
    while (digits.starts_with('0')) digits.remove_prefix(1);
    for (; digits.ends_with('0'); ++exponent) digits.remove_suffix(1);
    out_.text(sign, digits);
    const fmt::format_int power{digits.empty() ? 0 : exponent};
    out_.text({power.data(), power.size()});
    return true;
  }

  std::size_t descend() {
    if (depth_ == max_json_depth) {
      throw BadRequest(ProblemKind::too_deep,
                       fmt::format("JSON may be nested at most {} levels deep.", max_json_depth));
    }
    return depth_++;
  }

  Canonical out_;
  std::array<Canonical::Set, max_json_depth> objects_;
  std::size_t depth_ = 0;
  std::string digits_;
};

}  // namespace detail

/// The fingerprint of a JSON text's value, however it is spelled. None if the text is not JSON.
/// Throws BadRequest past `max_json_depth`.
[[nodiscard]] inline std::optional<Fingerprint> json_fingerprint(std::string_view text) {
  // The lexer takes a NUL for the end of the text, and would hide what follows.
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  detail::JsonReader reader;
  if (!nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &reader)) return std::nullopt;
  return reader.fingerprint();
}

}  // namespace idem::http
