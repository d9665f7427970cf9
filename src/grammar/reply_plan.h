#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "grammar/reply_shape.h"
#include "text/reply/reply_parser.h"

namespace weft {

// All that decides the grammar of a reply, in a form that can be sent to another process.
struct ReplyPlan {
  struct Tool {
    std::string name;
    std::string schema;  // JSON text.
    bool is_strict = false;
  };

  ChatFormat chat_format;
  ReplyStart start = ReplyStart::Continued;
  std::optional<OutputFormat> format;
  std::vector<Tool> tools;  // Those that may be called.
  bool must_call = false;
  bool one_call = false;
  bool drops_first_space = false;  // SentencePiece puts one before a text, and takes it off again.
  std::map<std::string, TokenId> marker_tokens;  // The format's other markers are plain text.
};

// Throws Error if the shape asks for a call that cannot be made.
ReplyPlan plan_reply(const ReplyShape& shape, const ReplyRules& rules, const Tokenizer& tokenizer);

bool has_strict_tool(const ReplyRules& rules);

// Equal plans give equal text.
std::string write_plan(const ReplyPlan& plan);
ReplyPlan read_plan(std::string_view text);

}  // namespace weft
