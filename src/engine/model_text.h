#pragma once

#include <optional>

#include "cache/cached_sequence.h"
#include "model/checkpoint.h"
#include "text/chat_template.h"
#include "text/conversation.h"
#include "text/reply/chat_format.h"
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
  ReplyStart start = ReplyStart::Continued;
};

// A model's way between text and tokens. Immutable, so threads may share it.
class ModelText {
 public:
  // `chat_template` is a file to use in place of the model's own, or empty.
  explicit ModelText(const Checkpoint& checkpoint, const std::filesystem::path& chat_template = {});

  const Tokenizer& tokenizer() const { return tokenizer_; }
  bool has_chat_template() const { return chat_template_ || !template_error_.empty(); }
  const ChatFormat& chat_format() const { return chat_format_; }
  const std::vector<TokenId>& end_tokens() const { return end_tokens_; }
  const std::vector<TokenId>& chat_end_tokens() const { return chat_end_tokens_; }

  EncodedPrompt encode_prompt(const Request& request) const;
  EncodedPrompt encode_conversation(const Conversation& conversation) const;
  EncodedPrompt encode_tokens(std::vector<TokenId> tokens) const;

 private:
  const ChatTemplate& chat_template() const;
  EncodedPrompt encode_chat(std::span<const Message> messages, const RenderedChat& chat) const;

  Tokenizer tokenizer_;
  std::optional<ChatTemplate> chat_template_;
  std::string template_error_;  // A broken template spoils only chats, so it is reported then.
  ChatFormat chat_format_;
  std::vector<TokenId> end_tokens_;
  std::vector<TokenId> chat_end_tokens_;
  int vocabulary_;
};

}  // namespace weft
