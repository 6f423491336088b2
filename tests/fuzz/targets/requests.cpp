#include <idem/http/fingerprint.hpp>

#include "fuzz.hpp"

namespace idem::fuzz::requests {
namespace {

std::optional<Fingerprint> print_of(std::string_view type, std::string_view target, std::string_view body,
                                    std::string_view header_name = "Content-Type") {
  const http::Request request{"POST", target, {{header_name, type}}, body};
  static_cast<void>(http::form_values(request, "token"));
  return unless<http::BadRequest>([&] { return http::request_fingerprint(request); });
}

void check_form(std::string_view first, std::string_view second) {
  const auto form = [](std::string_view body) {
    return print_of("application/x-www-form-urlencoded", "/", body);
  };
  const std::string a = all_escaped(first);
  const std::string b = all_escaped(second);
  const auto print = form(fmt::format("a={}&b={}", a, b));
  expect(print == form(fmt::format("%62={}&a={}", b, a)),
         "the order and the escaping of fields do not count");
  expect((print == form(fmt::format("a={}&b={}", b, a))) == (a == b), "a field's name stays with its value");
  expect((print_of("", "/x?a=" + a, "") == print_of("", "/x?a=" + b, "")) == (a == b), "the query counts");
}

void check_multipart(std::string_view first, std::string_view second) {
  const auto upload = [](std::string_view boundary, std::string_view content) {
    return print_of(
        fmt::format("multipart/form-data; boundary={}", boundary), "/",
        fmt::format("--{0}\r\nContent-Disposition: form-data; name=\"f\"\r\n\r\n{1}\r\n--{0}--\r\n", boundary,
                    content));
  };
  expect((upload("one", first) == upload("one", second)) == (first == second) || first.contains("--one") ||
             second.contains("--one"),
         "a part's content counts");
  if (!first.contains("\r\n--"))
    expect(upload("one", first) == upload("two", first), "the boundary does not count");
}

/// The input is a content type, a target and a body.
void check(std::string_view input) {
  const std::string type = next_field(input);
  const std::string target = next_field(input);
  const auto print = print_of(type, target, input);
  expect(print == print_of(type, target, input, "content-TYPE"),
         "the case of a header's name does not count");
  if (print) {
    expect(print != print_of(type, target, std::string{input} + "\x01"), "nothing can hide behind a body");
    expect(print != print_of(type, target + "\x01", input), "nothing can hide behind a target");
  }
  check_form(target, input);
  check_multipart(input, target);
}

std::vector<std::string> seeds() {
  return {R"(application/problem+json; charset="UTF-8"~/pay/a%2Fb?x=1&y~{"a":1})",
          "application/x-www-form-urlencoded~/~token=a+b&item[][id]=%31",
          "multipart/form-data; boundary=\"b\"~/~--b\r\nContent-Disposition: form-data; name=token; "
          "filename=\"f\"\r\n"
          "Content-Type: text/plain\r\n\r\nx\r\n--b--\r\n"};
}

const bool added = add_target("requests", {check, seeds});

}  // namespace
}  // namespace idem::fuzz::requests
