#include <set>
#include <string>
#include <vector>

#include <idem/http/fingerprint.hpp>

#include "support/catch.hpp"

namespace idem::test {
namespace {

std::string print(std::string_view target, std::string_view type = "", std::string_view body = "") {
  return to_string(http::request_fingerprint({"POST", target, {{"content-type", type}}, body}));
}
std::string form_print(std::string_view body) {
  return print("/", "application/x-www-form-urlencoded", body);
}

/// One part, whose Content-Disposition goes on with `rest`.
std::string part_print(const std::string& rest, const std::string& boundary = "x") {
  return print("/", "multipart/form-data; boundary=" + boundary,
               fmt::format("--{0}\r\nContent-Disposition: form-data; {1}\r\n--{0}--", boundary, rest));
}

/// The prints in a group are equal, and differ from those of every other group.
void check_groups(const std::vector<std::vector<std::string>>& groups) {
  std::set<std::string> seen;
  for (const auto& group : groups) {
    INFO("group " << &group - groups.data());
    for (const std::string& one : group) CHECK(one == group.front());
    CHECK(seen.insert(group.front()).second);
  }
}

// Records outlive a release. If one of these changes, retries that span an upgrade get 422.
TEST_CASE("fingerprints are a stored format") {
  CHECK(print("/orders") == "ab9a7f10d7ca140f192370ed10953b41");
  CHECK(print("/a%2Fb/?z=1&a=x+y&a&i[][b]=2") == "d06b7255a9b44347c4f6594ef5ca01b3");
  CHECK(print("/%zz?%", "a; b", "bytes") == "64c2098c00afc2e7e38c725266a1d726");
  CHECK(print("/", "text/plain; charset=Latin1; v=2", "bytes") == "d6855d4ebc0f6e25df518919a4751774");
  CHECK(print("/", "application/json", R"({"é":[1,-20,0.50,1e30,true,false,null,"x"],"a":{},"a":0})") ==
        "729f03f8fc28a110127a1501ed1a031e");
  CHECK(form_print("to=a+b&n=1") == "f479f30ba06f7c988fdf54a88c53bace");
  CHECK(part_print("name=f; filename=\"a.txt\"\r\nContent-Type: text/plain\r\nContent-ID: 1\r\n\r\none") ==
        "585986781afded874f04923d944afd57");
  const std::vector<std::string> compared{"If-Match"};
  CHECK(to_string(http::request_fingerprint({"PUT", "/", {{"if-match", "7"}}}, compared)) ==
        "0d18522947b9b33ac202f76ce881b60f");
}

TEST_CASE("paths and queries are compared decoded") {
  check_groups({{print("/a/b"), print("/%61/b"), print("/a/b?"), print("/a/b?&")},
                {print("/a%2Fb"), print("/a%2fb")},
                {print("/a/b/")},
                {print("/a//b")},
                {print("/A/b")},
                {print("/a%3Fb")},
                {print("/a?b")},
                {print("/a+b")},
                {print("/a%20b")},
                {print("/%zz")},
                {print("/%25zz")},
                {print("/")},
                {print("//")},
                {print("/?a=1")},
                {form_print("a=1")}});
}

TEST_CASE("fields may be reordered, unless they repeat") {
  check_groups({{form_print("a=1&b=x+y"), form_print("b=x%20y&%61=1&")},
                {form_print("a=1&b=x%2By")},
                {form_print("a=1%26b=x+y")},
                {form_print("a=1")},
                {form_print("a=1&a=1")},
                {form_print("a=1&a=2")},
                {form_print("a=2&a=1")},
                {form_print("a=1&b=0&a=2"), form_print("b=0&a=1&a=2")},
                {form_print("a")},
                {form_print("a=")},
                {form_print("a%3D")},
                {form_print("=a")},
                {form_print("")},
                {form_print("a=%")},
                {form_print("a=%25")},
                {form_print("a=%u00e9")},
                {form_print("a=%25u00e9")},
                {form_print("a=%ff")},
                {form_print("a=%fe")},
                {form_print("i[][id]=1&i[][n]=5&i[][id]=2")},
                {form_print("i[][id]=1&i[][id]=2&i[][n]=5")},
                {form_print("i[id]=1&i[n]=5"), form_print("i%5Bn%5D=5&i%5Bid%5D=1")}});
}

TEST_CASE("JSON that is sent with a form's type is not decoded as a form") {
  CHECK(form_print(R"({"to":"a+b"})") != form_print(R"({"to":"a b"})"));
  CHECK(form_print(R"(["?a&b&c&d"])") != form_print(R"(["?a&c&b&d"])"));
}

TEST_CASE("nor is any other text that no form encoder writes") {
  CHECK(form_print("name,delta\nann,+100\n") != form_print("name,delta\nann, 100\n"));
  CHECK(form_print("make && deploy") != form_print(" deploy&make "));
  for (const std::string mark : {" ", "\t", "\x7f", "é", "'", "}", "\\"})
    CHECK(form_print("a&b" + mark) != form_print("b" + mark + "&a"));
  CHECK(form_print("a=(x)*!~-._,:/@&b[]=1") == form_print("b[]=1&a=(x)*!~-._,:/@"));
}

TEST_CASE("a second equals sign is not its escaped form") {
  CHECK(print("/?a=x=y") != print("/?a=x%3Dy"));
  CHECK(form_print("b=1&a=x=y") != form_print("b=1&a=x%3Dy"));
}

TEST_CASE("the content type counts, but not its spelling") {
  const auto typed = [](std::string_view type, std::string_view body = "[1]") {
    return print("/", type, body);
  };
  check_groups(
      {{typed("application/json"), typed("APPLICATION/Json ;"),
        typed("application/json;charset=UTF-8", "[ 1 ]"), typed(R"(application/json; Charset="utf-8")")},
       {typed("application/vnd.api+json"), typed("application/vnd.api+JSON", "[ 1 ]")},
       {typed("application/json; v=1; w=2"), typed(R"(application/json;W="2";v=1)")},
       {typed("application/json; v=2; w=2")},
       {typed("application/json; v=a")},
       {typed("application/json; v=A")},
       {typed("text/plain")},
       {typed("text/plain", "[ 1 ]")},
       {typed("")},
       {typed("", "[ 1 ]")},
       {typed("text/plain; charset=latin1"), typed("text/plain; charset=LATIN1")},
       {typed("application/x-ndjson")},
       {typed("application/x-ndjson", "[ 1 ]")},
       {typed("application/json; broken")},
       {typed(R"(application/json; v="1)")}});
}

TEST_CASE("a body that does not parse is compared as bytes") {
  using namespace std::string_view_literals;
  const auto json = [](std::string_view body) { return print("/", "application/json", body); };
  check_groups({{json("{"), json("{")},
                {json("{ ")},
                {json("")},
                {json("{}")},
                {json("{}\0a"sv)},
                {json("{}\0b"sv)},
                {json(R"("\ud800")")},
                {json(R"("\ud801")")},
                {json(R"("\ufffd")")},
                {json("1e999")},
                {json("2e999")}});
}

TEST_CASE("a multipart body is compared part by part") {
  check_groups(
      {{part_print("name=a\r\n\r\none"), part_print("NAME=\"a\"\r\nContent-Length: 3\r\n\r\none", "other"),
        print("/", R"(Multipart/Form-Data; charset=utf-8; Boundary="a;b")",
              "\r\n--a;b\r\ncontent-disposition:form-data;name=a\r\n\r\none\r\n--a;b--\r\n")},
       {part_print("name=b\r\n\r\none")},
       {part_print("name=a\r\n\r\none\r\n")},
       {part_print("name=a\r\n\r\n")},
       {part_print("name=a; filename=\"\"\r\n\r\none")},
       {part_print("name=a; filename=\"xy\"\r\n\r\none")},
       {part_print("name=a; filename=\"x\\y\"\r\n\r\none")},
       {part_print("name=a; filename=xy; filename*=utf-8''z\r\n\r\none")},
       {part_print("name=a; name=b\r\n\r\none")},
       {part_print("name=a\r\nContent-Type: text/plain\r\n\r\none"),
        part_print("name=a\r\ncontent-type: Text/Plain; charset=utf-8\r\n\r\none")},
       {part_print("name=a\r\nContent-Transfer-Encoding: base64\r\n\r\none")},
       // What follows a closing boundary, or a line that only looks like one, is not dropped.
       {part_print("name=a\r\n\r\none\r\n--x--two")},
       {part_print("name=a\r\n\r\none\r\n--x--three")},
       {part_print("name=a\r\n\r\none\r\n--xy")},
       {part_print("name=a\r\n\r\none\r\n--xz")}});
}

TEST_CASE("malformed multipart bodies give no parts") {
  const std::string part = "--x\r\nContent-Disposition: form-data; name=a\r\n\r\none";
  CHECK(http::parse_multipart(part + "\r\n--x--", "x").value().at(0).content == "one");
  CHECK(http::parse_multipart("--x--\r\n", "x").value().empty());
  for (const std::string& body :
       {part, part + "\r\n--x", part + "\r\n--x\r\n", "text\r\n" + part + "\r\n--x--",
        std::string{"--x\r\nno colon\r\n\r\n\r\n--x--"}, std::string{"--x\r\nA: b\r\n\r\n\r\n--x--"}}) {
    INFO(body);
    CHECK(!http::parse_multipart(body, "x"));
  }
  CHECK(!http::parse_multipart("----", ""));
}

}  // namespace
}  // namespace idem::test
