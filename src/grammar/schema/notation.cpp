#include "grammar/schema/notation.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "grammar/regex/parse_regex.h"
#include "grammar/regex/text_rules.h"
#include "text/reply/markers.h"

namespace weft {
namespace {

// Keys that need no quotes.
constexpr std::string_view kBareKey = R"([\w.$@-]+)";
constexpr int kLongestXmlKey = 64;  // The reply parser gives up on a very long one.

constexpr size_t kMostIndentSpaces = 32;
constexpr size_t kMostIndentTabs = 8;

// A hint of what can follow white space. Without it, XGrammar would try every token that starts
// with a space, at every step.
constexpr std::string_view kAfterSpace = R"( (= ["{}\[\]<0-9tfn-]))";

ebnf::Expression json_colon(ebnf::Rules& rules) {
  return R"(":" )" + rules.rule(fmt::format(R"("" | " "{})", kAfterSpace));
}

}  // namespace

ebnf::Expression json_gap(ebnf::Rules& rules) {
  std::string options = R"("" | " ")";
  for (size_t width = 0; width <= kMostIndentSpaces; ++width) {
    options += R"( | "\n)" + std::string(width, ' ') + '"';
  }
  for (size_t width = 1; width <= kMostIndentTabs; ++width) {
    options += " | " + ebnf::literal('\n' + std::string(width, '\t'));
  }
  return rules.rule(options.append(kAfterSpace));
}

Notation Notation::inner() const {
  if (kind_ == Kind::XmlArguments) return {*rules_, Kind::XmlValue};
  return {*rules_, kind_ == Kind::XmlValue ? Kind::Plain : kind_};
}

Notation::Punctuation Notation::brackets(char open, char close) const {
  const ebnf::Expression line = ebnf::literal("\n");
  if (kind_ == Kind::XmlArguments) return {ebnf::kEmpty, line, line, ebnf::kEmpty};
  const ebnf::Expression gap = kind_ == Kind::Gemma ? ebnf::kEmpty : json_gap(*rules_);
  const ebnf::Expression left = ebnf::literal({&open, 1});
  const ebnf::Expression right = ebnf::literal({&close, 1});
  Punctuation marks;
  marks.open = ebnf::sequence({left, gap});
  marks.separator = ebnf::sequence({ebnf::literal(","), gap});
  marks.close = ebnf::sequence({gap, right});
  marks.empty = ebnf::sequence({left, right});
  return marks;
}

ebnf::Expression Notation::key(const std::string& name) const {
  if (kind_ == Kind::XmlArguments) {
    if (name.find_first_of("<>\n") != name.npos) {
      fail("this model's calls cannot hold a parameter named {:.80}", quote_json(name));
    }
    return ebnf::literal(fmt::format("{}{}>\n", qwen_xml::kParameter, name));
  }
  if (kind_ != Kind::Gemma) return ebnf::literal(quote_json(name)) + " " + json_colon(*rules_);
  const bool is_bare = parse_regex(kBareKey, RegexMatch::Whole).matches(name);
  return ebnf::literal((is_bare ? name : quote_json(name)) + ":");
}

ebnf::Possible Notation::key(const Regex& pattern, LengthRange length) const {
  const Regex bare = Regex::all_of({pattern, parse_regex(kBareKey, RegexMatch::Whole)});
  if (kind_ == Kind::XmlArguments) {
    length.most = std::min(length.most, kLongestXmlKey);
    return ebnf::both(ebnf::literal(qwen_xml::kParameter),
                      write_text_rules(*rules_, bare, length, TextStyle::XmlKey));
  }
  const bool is_free = pattern == Regex::any_text() && length == LengthRange{};
  const ebnf::Possible name = kind_ == Kind::Gemma && is_free
                                  ? write_text_rules(*rules_, bare, length, TextStyle::Bare)
                                  : quoted(pattern, length);
  return ebnf::both(name, json_colon(*rules_));
}

ebnf::Possible Notation::quoted(const Regex& pattern, LengthRange length) const {
  return ebnf::both(ebnf::literal("\""),
                    write_text_rules(*rules_, pattern, length, TextStyle::Quoted));
}

ebnf::Expression Notation::constant(const Json& value) const {
  if (kind_ == Kind::XmlArguments)
    fail("this model's calls cannot keep to a const or enum of objects");
  if (kind_ == Kind::Gemma) return gemma_constant(value);
  const bool is_bare = kind_ == Kind::XmlValue && value.is_string();
  return closed(ebnf::literal(is_bare ? value.get<std::string>() : value.dump()));
}

ebnf::Expression Notation::gemma_constant(const Json& value) const {
  const std::string json = value.dump();
  if (!value.is_string() || json.find(gemma::kQuote.substr(0, 2)) != json.npos) {
    return ebnf::literal(json);
  }
  const ebnf::Expression quote = rules_->marker(gemma::kQuote);
  return ebnf::sequence({quote, ebnf::literal(value.get<std::string>()), quote});
}

ebnf::Possible Notation::string(const Regex& pattern, LengthRange length) const {
  if (kind_ == Kind::XmlValue) return write_text_rules(*rules_, pattern, length, TextStyle::Xml);
  if (kind_ == Kind::Gemma && pattern == Regex::any_text() && length == LengthRange{}) {
    const ebnf::Expression quote = rules_->marker(gemma::kQuote);
    return ebnf::sequence({quote, rules_->free_text({gemma::kQuote}), quote});
  }
  return quoted(pattern, length);
}

ebnf::Expression Notation::closed(const ebnf::Expression& value) const {
  if (kind_ != Kind::XmlValue) return value;
  return ebnf::sequence({value, ebnf::literal(text_closer(TextStyle::Xml))});
}

}  // namespace weft
