#include "grammar/schema/string_formats.h"

#include <fmt/core.h>

#include <map>
#include <string>

#include "grammar/regex/parse_regex.h"

namespace weft {
namespace {

constexpr std::string_view kHex = "[0-9a-fA-F]";
constexpr std::string_view kHost = R"([a-zA-Z0-9]+([.-][a-zA-Z0-9]+)*)";
constexpr std::string_view kTime =
    R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";

std::string date_pattern() {
  const std::string_view day =
      R"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)";
  const std::string_view leap_year = R"([12]\d(0[48]|[2468][048]|[13579][26])|(1[26]|2[048])00)";
  return fmt::format(R"(([12]\d\d\d-({})|({})-02-29))", day, leap_year);
}

std::string duration_pattern() {
  const std::string_view days = R"((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D))";
  const std::string_view hours = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
  return fmt::format(R"(P({0}({1})?|{1}|\d+W))", days, hours);
}

std::string ipv6_pattern() {
  return fmt::format("({0}:){{7}}{0}|({0}(:{0}){{0,3}})?::({0}(:{0}){{0,2}})?", "[0-9a-f]{1,4}");
}

// The limited forms are for a maxLength, under which one repeat inside another would leave both
// very short. A literal follows each of their repeats, so that XGrammar can count it.

std::string email_pattern(bool is_limited) {
  const std::string_view word = "[a-zA-Z0-9_+-]+";
  if (!is_limited) return fmt::format(R"({0}(\.{0})*@{1}\.[a-zA-Z]{{2,12}})", word, kHost);
  return fmt::format(R"(({0}@|{0}\.{0}@)({1}\.|{1}-{1}\.|{1}\.{1}\.)[a-z]{{2,12}})", word,
                     "[a-z0-9]+");
}

std::string uri_pattern(bool is_limited) {
  const std::string_view scheme = "[a-z][a-z0-9]{1,9}://";
  const std::string_view character = R"([\w.~!$&'()*+,;=:@/?-])";
  if (!is_limited) {
    return fmt::format(R"({0}{1}(:\d{{1,4}})?([/?]({2}|%{3}{{2}})*)?(#{2}*)?)", scheme, kHost,
                       character, kHex);
  }
  const std::string path = fmt::format(R"(({0}*|{0}*#[\w.-]{{0,32}}))", character);
  return fmt::format(R"({0}[a-z0-9]({1}|{1}/{2}|{1}:\d{{1,4}}(/{2})?))", scheme, "[a-z0-9.-]{0,63}",
                     path);
}

}  // namespace

std::optional<Regex> string_format(std::string_view name, LengthRange length) {
  const bool is_limited = length.most != ebnf::kUnbounded;
  const std::map<std::string_view, std::string> patterns{
      {"date", date_pattern()},
      {"time", std::string(kTime)},
      {"date-time", fmt::format("{}T{}", date_pattern(), kTime)},
      {"duration", duration_pattern()},
      {"email", email_pattern(is_limited)},
      {"hostname", std::string(kHost)},
      {"ipv4", fmt::format(R"(({0}\.){{3}}{0})", R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))")},
      {"ipv6", ipv6_pattern()},
      {"uuid", fmt::format("{0}{{8}}(-{0}{{4}}){{3}}-{0}{{12}}", kHex)},
      {"uri", uri_pattern(is_limited)},
  };
  const auto found = patterns.find(name);
  if (found == patterns.end()) return std::nullopt;
  return parse_regex(found->second, RegexMatch::Whole);
}

}  // namespace weft
