#include "grammar/ebnf.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "grammar/grammar_vocabulary.h"

namespace weft::ebnf {
namespace {

std::string escape_character(char32_t character) {
  return fmt::format("\\U{:08x}", static_cast<uint32_t>(character));
}

std::string class_body(const CharSet& characters) {
  std::string body;
  for (const auto& [first, last] : characters.ranges()) {
    body += escape_character(first);
    if (last > first) body += "-" + escape_character(last);
  }
  return body;
}

std::string bounds(int least, int most) {
  if (most == kUnbounded) return least == 0 ? "*" : fmt::format("{{{},}}", least);
  return fmt::format("{{{},{}}}", least, most);
}

bool is_name_character(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) || character == '_' ||
         character == '-' || character == '.';
}

// The length of the name, literal, class, comment or other character that starts `rules`.
size_t lexeme_length(std::string_view rules) {
  if (rules[0] == '#') return std::min(rules.find_first_of("\r\n"), rules.size());
  if (is_name_character(rules[0])) {
    return std::ranges::find_if_not(rules, is_name_character) - rules.begin();
  }
  if (rules[0] != '"' && rules[0] != '[') return 1;
  const char end = rules[0] == '"' ? '"' : ']';
  size_t length = 1;
  while (length < rules.size() && rules[length] != end) length += rules[length] == '\\' ? 2 : 1;
  return std::min(length + 1, rules.size());
}

}  // namespace

Expression literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char byte : text) {
    const bool is_special = byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < 0x20;
    quoted += is_special ? escape_character(byte) : std::string(1, byte);
  }
  return quoted + "\"";
}

Expression any_of(const CharSet& characters) { return "[" + class_body(characters) + "]"; }

Expression counted(const CharSet& characters, int least, int most) {
  if (most == 0) return kEmpty;
  return "[^" + class_body(~characters) + "\\ud800-\\udfff]" + bounds(least, most);
}

Expression repeat(const Expression& part, int least, int most) {
  if (most == 0) return kEmpty;
  if (least == 1 && most == 1) return part;
  return "(" + part + ")" + bounds(least, most);
}

Expression sequence(const std::vector<Expression>& parts) {
  std::string joined;
  for (const Expression& part : parts) {
    if (part != kEmpty) joined += (joined.empty() ? "" : " ") + part;
  }
  return joined.empty() ? kEmpty : joined;
}

Possible both(const Possible& first, const Possible& second) {
  return first && second ? Possible(sequence({*first, *second})) : std::nullopt;
}

Possible choice(const std::vector<Possible>& options) {
  std::vector<Expression> possible;
  for (const Possible& option : options) {
    if (option) possible.push_back(*option);
  }
  if (possible.empty()) return std::nullopt;
  return possible.size() == 1 ? possible[0] : fmt::format("({})", fmt::join(possible, " | "));
}

Expression Rules::rule(const Expression& body) {
  const auto [place, is_new] = names_.try_emplace(body);
  if (is_new) {
    place->second = reserve();
    define(place->second, body);
  }
  return place->second;
}

Expression Rules::recursive_rule(const std::string& body) {
  const auto [place, is_new] = names_.try_emplace(body);
  if (is_new) {
    place->second = reserve();
    define(place->second, fmt::format(fmt::runtime(body), place->second));
  }
  return place->second;
}

std::string Rules::reserve() { return fmt::format("weft-{}", ++count_); }

void Rules::define(const std::string& name, const Expression& body) {
  text_ += name + " ::= " + body + "\n";
}

Expression Rules::marker(std::string_view spelling) const {
  const auto found = marker_tokens_.find(std::string(spelling));
  if (found == marker_tokens_.end()) return literal(spelling);
  return fmt::format("Token({})", found->second);
}

Expression Rules::free_text(const std::vector<std::string_view>& markers) {
  std::string excluded = literal(kEndPiece);
  for (const std::string_view spelling : markers) {
    if (spelling.empty() || marker_tokens_.contains(std::string(spelling))) continue;
    excluded += ", " + literal(spelling);
  }
  return rule("TagDispatch(excludes=(" + excluded + "))");
}

void check_is_plain(std::string_view rules) {
  if (rules.find('\0') != rules.npos) fail("the grammar holds a NUL; write it as \\x00");
  for (std::string_view previous; !rules.empty();) {
    const std::string_view lexeme = rules.substr(0, lexeme_length(rules));
    rules.remove_prefix(lexeme.size());
    if (std::isspace(static_cast<unsigned char>(lexeme[0])) || lexeme[0] == '#') continue;
    for (const std::string_view macro :
         {"Token", "ExcludeToken", "TagDispatch", "TokenTagDispatch", "Regex", "Substring"}) {
      if (lexeme == macro) fail("the grammar uses {}, which is not supported", macro);
    }
    if (previous == "(" && lexeme == "=") fail("the grammar's lookahead (=...) is not supported");
    if (previous.starts_with('[') && lexeme == ":") {
      fail("the grammar gives a rule the attributes {:.80}, which are not supported", previous);
    }
    previous = lexeme;
  }
}

}  // namespace weft::ebnf
