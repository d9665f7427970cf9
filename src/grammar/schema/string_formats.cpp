#include "grammar/schema/string_formats.h"

#include <fmt/core.h>

#include <map>
#include <string>

#include "grammar/regex/parse_regex.h"

namespace weft {
namespace {

std::string date_pattern() {
  const std::string_view fourth = "(0[48]|[2468][048]|[13579][26])";
  return fmt::format(R"(([12]\d\d\d-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30))"
                     R"(|(0[13578]|1[02])-31)|([12]\d{}|(1[26]|2[048])00)-02-29))",
                     fourth);
}

std::string ipv6_pattern() {
  const std::string_view group = "[0-9a-f]{1,4}";
  const std::string few = fmt::format("({0}(:{0}){{0,3}})?", group);
  return fmt::format("({0}:){{7}}{0}|{1}::({0}(:{0}){{0,2}})?", group, few);
}

}  // namespace

std::optional<Regex> string_format(std::string_view name, LengthRange length) {
  const std::string time =
      R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";
  const std::string clock = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string label = "[a-zA-Z0-9]+(-[a-zA-Z0-9]+)*";
  const std::string host = label + R"((\.)" + label + ")*";
  const std::string word = "[a-zA-Z0-9_+-]+";
  const std::string hex = "[0-9a-fA-F]";
  // Under a maxLength these have no repeat inside another, which would leave each very short.
  const bool is_limited = length.most != ebnf::kUnbounded;
  const std::string path_set = R"([\w.~!$&'()*+,;=:@/?-])";
  const std::string path = is_limited ? path_set + "*" : "(" + path_set + "|%" + hex + "{2})*";
  const std::string site = is_limited ? "[a-z0-9][a-z0-9.-]{0,63}" : host;
  const std::string uri =
      "[a-z][a-z0-9]{1,9}://" + site + R"((:\d{1,4})?(/)" + path + R"()?(#[\w.-]{0,32})?)";
  const std::string email =
      is_limited ? word + R"((\.)" + word + R"()?@([a-z0-9]+[.-]){0,2}[a-z0-9]+\.[a-z]{2,12})"
                 : word + R"((\.)" + word + ")*@" + host + R"(\.[a-zA-Z]{2,12})";

  const std::map<std::string_view, std::string> patterns{
      {"date", date_pattern()},
      {"time", time},
      {"date-time", date_pattern() + "T" + time},
      {"duration",
       R"(P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)()" + clock + ")?|" + clock + R"(|\d+W))"},
      {"email", email},
      {"hostname", host},
      {"ipv4", "(" + octet + R"(\.){3})" + octet},
      {"ipv6", ipv6_pattern()},
      {"uuid", hex + "{8}(-" + hex + "{4}){3}-" + hex + "{12}"},
      {"uri", uri},
  };
  const auto found = patterns.find(name);
  if (found == patterns.end()) return std::nullopt;
  return parse_regex(found->second, RegexMatch::Whole);
}

}  // namespace weft
