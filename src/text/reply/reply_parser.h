#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "text/reply/chat_format.h"
#include "text/reply/reply_part.h"

namespace weft {

struct ReplyRules {
  ChatFormat format;  // The default has only content.
  ReplyStart start = ReplyStart::Continued;
  // In OpenAI's shape. Calls are looked for only if there are some.
  std::shared_ptr<const Json> tools;
  bool one_call = false;  // The reply ends with its first call.
  // The reply ends before the first of these in its content. Reasoning and calls may hold them.
  std::vector<std::string> stop;
  bool show_control_tokens = false;  // Those that mean nothing to the format are spelled out.
};

// Turns a reply's tokens into parts as they arrive. Text is valid UTF-8, and is held back only
// while it may yet turn out to be part of a character, a stop string, a marker or the white space
// that the format puts around one. Nothing that a model writes makes it throw, and what is not a
// call after all comes out as content.
class ReplyParser {
 public:
  // The tokenizer must outlive it. Throws Error for a bad stop string.
  ReplyParser(const Tokenizer& tokenizer, const ReplyRules& rules);
  ReplyParser(ReplyParser&&) noexcept;
  ~ReplyParser();

  // Both add to `parts`. A token that ends the reply is not pushed. Stop strings that end in a
  // token for which `may_stop` is false are passed over.
  void push(TokenId token, std::vector<ReplyPart>& parts, bool may_stop = true);
  void finish(std::vector<ReplyPart>& parts);

  // Whether a stop string, or the end of the one call, was met.
  bool stopped() const;
  std::optional<std::string> stop_string() const;
  // How many of the pushed tokens were reasoning.
  int reasoning_tokens() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
