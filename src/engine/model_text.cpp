#include "engine/model_text.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/error.h"

namespace weft {
namespace {

// Where later chats may part from this one, in bytes: before any message, and most likely after
// the system message, before the last one, and before the generation prompt, which some templates
// write differently once it is history.
std::map<size_t, Likelihood> fork_offsets(std::span<const Message> messages,
                                          const RenderedChat& chat) {
  std::map<size_t, Likelihood> forks;
  for (const size_t offset : chat.message_offsets) forks[offset] = Likelihood::Spare;
  forks[chat.message_offsets.back()] = Likelihood::Expected;
  forks[chat.generation_prompt_offset] = Likelihood::Expected;

  const size_t user = std::ranges::find(messages, "user", &Message::role) - messages.begin();
  if (user == messages.size()) return forks;
  size_t system_end = chat.message_offsets[user];
  if (user > 0 && chat.message_offsets[user - 1] == system_end) {
    // The template has put the system message inside the user's turn, perhaps trimmed.
    std::string_view system = messages[user - 1].content;
    system.remove_prefix(std::min(system.find_first_not_of(" \t\r\n"), system.size()));
    system = system.substr(0, system.find_last_not_of(" \t\r\n") + 1);
    const size_t found = chat.text.text.find(system, system_end);
    if (found != std::string::npos) system_end = found + system.size();
  }
  forks[system_end] = Likelihood::Expected;
  return forks;
}

}  // namespace

Tokenizer load_tokenizer(const Checkpoint& checkpoint) {
  return checkpoint.gguf() ? Tokenizer::from_gguf(*checkpoint.gguf())
                           : Tokenizer::from_folder(checkpoint.path());
}

ModelText::ModelText(const Checkpoint& checkpoint, const std::filesystem::path& chat_template)
    : tokenizer_(load_tokenizer(checkpoint)),
      end_tokens_(checkpoint.generation_defaults().end_tokens),
      vocabulary_(checkpoint.spec().vocabulary) {
  std::ranges::copy(tokenizer_.end_tokens(), std::back_inserter(end_tokens_));
  try {
    chat_template_ = checkpoint.gguf()
                         ? ChatTemplate::from_gguf(*checkpoint.gguf(), chat_template)
                         : ChatTemplate::from_folder(checkpoint.path(), chat_template);
  } catch (const Error& error) {
    if (!chat_template.empty()) throw;
    template_error_ = error.what();
  }
  if (chat_template_) chat_format_ = detect_chat_format(*chat_template_);
  chat_end_tokens_ = reply_end_tokens(chat_format_, tokenizer_, end_tokens_);
}

const ChatTemplate& ModelText::chat_template() const {
  if (!template_error_.empty()) throw Error(template_error_);
  if (!chat_template_) {
    fail("this model has no chat template; give it plain text (--raw, or /v1/completions)");
  }
  return *chat_template_;
}

EncodedPrompt ModelText::encode_prompt(const Request& request) const {
  if (const auto* messages = std::get_if<std::vector<Message>>(&request.prompt)) {
    const ChatTemplate& renderer = chat_template();
    if (messages->empty()) fail("a chat needs at least one message");
    return encode_chat(*messages, renderer.render(*messages));
  }
  if (const auto* text = std::get_if<std::string>(&request.prompt)) {
    return encode_tokens(tokenizer_.encode(*text, {.add_special_tokens = true}));
  }
  return encode_tokens(std::get<std::vector<TokenId>>(request.prompt));
}

EncodedPrompt ModelText::encode_conversation(const Conversation& conversation) const {
  const RenderedConversation rendered =
      render_conversation(chat_template(), chat_format_, conversation);
  EncodedPrompt prompt = encode_chat(rendered.messages, rendered.chat);
  prompt.start = rendered.start;
  return prompt;
}

EncodedPrompt ModelText::encode_tokens(std::vector<TokenId> tokens) const {
  if (tokens.empty()) fail("the prompt is empty, and this model has no token to start from");
  check_tokens(tokens, vocabulary_);
  EncodedPrompt prompt{std::move(tokens)};
  // The same prompt again needs its last token computed, for the logits.
  prompt.forks.push_back({static_cast<int>(prompt.tokens.size()) - 1});
  return prompt;
}

EncodedPrompt ModelText::encode_chat(std::span<const Message> messages,
                                     const RenderedChat& chat) const {
  const std::map<size_t, Likelihood> likelihoods = fork_offsets(messages, chat);
  std::vector<size_t> offsets;
  std::ranges::copy(std::views::keys(likelihoods), std::back_inserter(offsets));
  // The template alone decides on a BOS, so there is never a second.
  Tokenizer::Encoding encoding = tokenizer_.encode_marked(chat.text, offsets);
  EncodedPrompt prompt = encode_tokens(std::move(encoding.tokens));
  for (size_t i = 0; i < offsets.size(); ++i) {
    prompt.forks.insert(prompt.forks.end() - 1,
                        {static_cast<int>(encoding.mark_offsets[i]), likelihoods.at(offsets[i])});
  }
  return prompt;
}

void check_same_vocabulary(const Tokenizer& target, const Checkpoint& draft) {
  const Tokenizer own = load_tokenizer(draft);
  for (TokenId token = 0; token < std::min(target.size(), own.size()); ++token) {
    // Models of one family often rename their reserved tokens.
    if (target.is_control(token) || own.is_control(token)) continue;
    if (target.piece(token).empty() || own.piece(token).empty()) continue;
    if (target.piece(token) == own.piece(token)) continue;
    fail(
        "the draft model {} has another vocabulary than the model (first at token {}); use a "
        "smaller model of the same family",
        draft.path().string(), token);
  }
}

void check_tokens(std::span<const TokenId> tokens, int vocabulary) {
  for (const TokenId token : tokens) {
    if (token < 0 || token >= vocabulary) {
      fail("token {} is outside the model's vocabulary of {}", token, vocabulary);
    }
  }
}

}  // namespace weft
