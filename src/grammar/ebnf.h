#pragma once

#include <climits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/char_set.h"
#include "weft/types.h"

// Writes XGrammar's EBNF.
namespace weft::ebnf {

// An expression that can stand in a sequence as it is.
using Expression = std::string;
// Absent where no text could match.
using Possible = std::optional<Expression>;

inline constexpr int kUnbounded = INT_MAX;
inline constexpr const char* kEmpty = "\"\"";

Expression literal(std::string_view text);
Expression any_of(const CharSet& characters);
// The same, in the form for which XGrammar counts repeats instead of unrolling them. It does so if
// a literal follows that starts outside the set.
Expression counted(const CharSet& characters, int least, int most);
Expression repeat(const Expression& part, int least, int most);
Expression sequence(const std::vector<Expression>& parts);
Possible both(const Possible& first, const Possible& second);
Possible choice(const std::vector<Possible>& options);

class Rules {
 public:
  explicit Rules(std::map<std::string, TokenId> marker_tokens)
      : marker_tokens_(std::move(marker_tokens)) {}

  // The name of a rule with this body. Equal bodies share one, and so share XGrammar's tables.
  Expression rule(const Expression& body);
  // The same, for a body in which {0} stands for the rule itself.
  Expression recursive_rule(const std::string& body);
  // For rules that refer to one another.
  std::string reserve();
  void define(const std::string& name, const Expression& body);

  // The marker's token, or its spelling if it has none.
  Expression marker(std::string_view spelling) const;
  // Any text that holds no marker's token, and none of these markers.
  Expression free_text(const std::vector<std::string_view>& markers);

  const std::string& text() const { return text_; }

 private:
  std::map<std::string, TokenId> marker_tokens_;
  std::map<Expression, std::string> names_;
  std::string text_;
  int count_ = 0;
};

// Refuses XGrammar's own extensions in a client's rules: they could name control tokens, and some
// are hints that it does not enforce.
void check_is_plain(std::string_view rules);

}  // namespace weft::ebnf
