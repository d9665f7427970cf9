#include "engine/model_text.h"

#include <algorithm>

#include "base/error.h"

namespace weft {

Tokenizer load_tokenizer(const Checkpoint& checkpoint) {
  return checkpoint.gguf() ? Tokenizer::from_gguf(*checkpoint.gguf())
                           : Tokenizer::from_folder(checkpoint.path());
}

ModelText::ModelText(const Checkpoint& checkpoint)
    : tokenizer_(load_tokenizer(checkpoint)),
      end_tokens_(checkpoint.generation_defaults().end_tokens),
      vocabulary_(checkpoint.spec().vocabulary) {
  std::ranges::copy(tokenizer_.end_tokens(), std::back_inserter(end_tokens_));
  try {
    chat_template_ = checkpoint.gguf() ? ChatTemplate::from_gguf(*checkpoint.gguf())
                                       : ChatTemplate::from_folder(checkpoint.path());
  } catch (const Error& error) {
    template_error_ = error.what();
  }
}

bool ModelText::ends_reply(TokenId token) const {
  return std::ranges::find(end_tokens_, token) != end_tokens_.end();
}

std::vector<TokenId> ModelText::encode_prompt(const Request& request) const {
  std::vector<TokenId> tokens;
  if (const auto* messages = std::get_if<std::vector<Message>>(&request.prompt)) {
    tokens = encode_chat(*messages);
  } else if (const auto* text = std::get_if<std::string>(&request.prompt)) {
    tokens = tokenizer_.encode(*text, {.add_special_tokens = true});
  } else {
    tokens = std::get<std::vector<TokenId>>(request.prompt);
  }
  if (tokens.empty()) fail("the prompt is empty, and this model has no token to start from");
  check_tokens(tokens, vocabulary_);
  return tokens;
}

std::vector<TokenId> ModelText::encode_chat(std::span<const Message> messages) const {
  if (!template_error_.empty()) throw Error(template_error_);
  if (!chat_template_) fail("this model has no chat template; give it plain text (--raw)");
  if (messages.empty()) fail("a chat needs at least one message");
  // The template alone decides on a BOS, so there is never a second.
  return tokenizer_.encode_marked(chat_template_->render(messages).text, {}).tokens;
}

void check_tokens(std::span<const TokenId> tokens, int vocabulary) {
  for (const TokenId token : tokens) {
    if (token < 0 || token >= vocabulary) {
      fail("token {} is outside the model's vocabulary of {}", token, vocabulary);
    }
  }
}

}  // namespace weft
