#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "grammar/grammar_limits.h"
#include "grammar/reply_shape.h"
#include "sampling/constraint.h"
#include "text/reply/reply_parser.h"

namespace weft {

// Grammars are compiled by a second run of this program. So main must begin with this call, which
// in such a run does that work and never returns.
void act_as_grammar_helper_if_asked(int argc, char** argv);

// Whether replies must be constrained to have this shape. It is quick.
bool needs_grammar(const ReplyShape& shape, const ReplyRules& rules);

// Makes constraints for one model. Threads may share it, and one's grammar does not hold up
// another's. No grammar can end the process or keep it busy beyond the limits.
class GrammarCompiler {
 public:
  // `vocabulary` is the model's, which may differ from the tokenizer's size. The tokenizer must
  // outlive it. This is quick: tables are built when they are first needed.
  GrammarCompiler(const Tokenizer& tokenizer, int vocabulary, std::vector<TokenId> end_tokens,
                  GrammarLimits limits = {});
  ~GrammarCompiler();

  // A reply that keeps to the result, read by a ReplyParser with these rules, has this shape. It
  // may reason first, if its format does. Throws Error for a grammar that is wrong, that demands
  // what cannot be enforced, or that is past a limit, and soon after `is_abandoned` becomes true.
  std::unique_ptr<Constraint> compile(const ReplyShape& shape, const ReplyRules& rules,
                                      const std::function<bool()>& is_abandoned = {});

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
