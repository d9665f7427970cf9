#include "grammar/reply_grammar.h"

#include "base/error.h"

namespace weft {

std::string write_reply_grammar(const ReplyPlan& plan) {
  if (!plan.format || plan.format->kind != OutputFormat::Kind::Ebnf || !plan.tools.empty()) {
    fail("only EBNF grammars are supported");
  }
  return plan.format->source + "\n" + kReplyRule + " ::= root\n";
}

}  // namespace weft
