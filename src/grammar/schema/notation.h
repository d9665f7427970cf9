#pragma once

#include <string>

#include "base/json.h"
#include "grammar/ebnf.h"
#include "grammar/regex/regex.h"

namespace weft {

// How values are spelled.
class Notation {
 public:
  enum class Kind {
    Plain,  // JSON.
    Gemma,  // {key:<|"|>text<|"|>}, where JSON's strings are understood too.
    // Qwen's list of parameters, and the value of one: a bare text, or else JSON.
    XmlArguments,
    XmlValue,
  };

  // What stands around and between the members of a list or an object.
  struct Punctuation {
    ebnf::Expression open;
    ebnf::Expression separator;
    ebnf::Expression close;
    ebnf::Expression empty;
  };

  Notation(ebnf::Rules& rules, Kind kind) : rules_(&rules), kind_(kind) {}

  Kind kind() const { return kind_; }
  // For the members of a list or an object.
  Notation inner() const;

  Punctuation brackets(char open, char close) const;
  // The name of a member, and all up to its value.
  ebnf::Expression key(const std::string& name) const;
  ebnf::Possible key(const Regex& pattern, LengthRange length) const;

  ebnf::Expression constant(const Json& value) const;
  ebnf::Possible string(const Regex& pattern, LengthRange length) const;
  // Completes a value that is no string.
  ebnf::Expression closed(const ebnf::Expression& value) const;

 private:
  ebnf::Possible quoted(const Regex& pattern, LengthRange length) const;
  ebnf::Expression gemma_constant(const Json& value) const;

  ebnf::Rules* rules_;
  Kind kind_;
};

// A space, or a new line and its indent. It is bounded, or a small model may write it for ever.
ebnf::Expression json_gap(ebnf::Rules& rules);

}  // namespace weft
