#pragma once

#include <optional>

#include "cache/cached_sequence.h"
#include "model/checkpoint.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"
#include "weft/engine.h"

namespace weft {

Tokenizer load_tokenizer(const Checkpoint& checkpoint);

// A tokenizer may have more tokens than its model, and a caller may pass any number.
void check_tokens(std::span<const TokenId> tokens, int vocabulary);

// Fails unless a draft model's token ids mean what the target's do.
void check_same_vocabulary(const Tokenizer& target, const Checkpoint& draft);

struct EncodedPrompt {
  std::vector<TokenId> tokens;  // Never empty, and all in the model's vocabulary.
  std::vector<ForkPoint> forks;
};

// A model's way between text and tokens.
class ModelText {
 public:
  explicit ModelText(const Checkpoint& checkpoint);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  bool has_chat_template() const { return chat_template_ || !template_error_.empty(); }
  bool ends_reply(TokenId token) const;

  EncodedPrompt encode_prompt(const Request& request) const;

 private:
  EncodedPrompt encode_chat(std::span<const Message> messages) const;

  Tokenizer tokenizer_;
  std::optional<ChatTemplate> chat_template_;
  std::string template_error_;  // A broken template spoils only chats, so it is reported then.
  std::vector<TokenId> end_tokens_;
  int vocabulary_;
};

}  // namespace weft
