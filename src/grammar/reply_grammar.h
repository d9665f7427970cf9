#pragma once

#include <string>

#include "grammar/reply_plan.h"

namespace weft {

inline constexpr const char* kReplyRule = "weft-reply";

// The rules, in XGrammar's EBNF, of a whole reply: reasoning, then content or calls. They start at
// kReplyRule. This may take unbounded time and stack, so it belongs in the helper process.
std::string write_reply_grammar(const ReplyPlan& plan);

}  // namespace weft
