#pragma once

#include <ctime>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "text/marked_text.h"
#include "weft/types.h"

namespace weft {

class GgufFile;

namespace jinja {
struct Program;
}

struct ChatOptions {
  bool add_generation_prompt = true;
  const Json* tools = nullptr;      // A list in OpenAI's shape.
  const Json* variables = nullptr;  // An object of more variables, such as enable_thinking.
  std::optional<std::time_t> now;   // For strftime_now. The default is the clock's time.
};

struct RenderedChat {
  // Valid UTF-8. Every byte from messages, tools and variables is untrusted, except for the names
  // of the well-known roles, from which some templates build their control tokens.
  MarkedText text;
  // Where each message's part starts, its header included. Non-decreasing. A message that the
  // template drops, or moves into another turn, has the offset of the next.
  std::vector<size_t> message_offsets;
  // The size of the text if there is no generation prompt. No message starts after it.
  size_t generation_prompt_offset = 0;
};

// A model's Jinja chat template, rendered as transformers' apply_chat_template renders it. The
// template is not trusted: its time, memory and depth are bounded in proportion to the chat, and
// its errors give the line. Immutable, so threads may share one.
class ChatTemplate {
 public:
  // `special_tokens` maps variables such as bos_token to their text.
  ChatTemplate(std::string_view source, std::map<std::string, std::string> special_tokens);

  // Each gives nothing if the model has no template. A template named tool_use is used for chats
  // with tools. The Jinja file `replacement`, if one is named, stands in for all of the model's.
  static std::optional<ChatTemplate> from_folder(const std::filesystem::path& folder,
                                                 const std::filesystem::path& replacement = {});
  static std::optional<ChatTemplate> from_gguf(const GgufFile& file,
                                               const std::filesystem::path& replacement = {});

  // `messages` is a list in OpenAI's shape. Fields that are null are left out, reasoning is offered
  // as both reasoning_content and thinking, and a tool call's arguments are parsed into a map.
  RenderedChat render(const Json& messages, const ChatOptions& options = {}) const;
  RenderedChat render(std::span<const Message> messages, const ChatOptions& options = {}) const;

  // The text of the template that renders chats with tools.
  const std::string& source() const { return source_; }

 private:
  struct Sources;
  ChatTemplate() = default;
  static std::optional<ChatTemplate> from_sources(const Sources& sources);

  std::shared_ptr<const jinja::Program> default_;  // Null if the model has only tool_use.
  std::shared_ptr<const jinja::Program> tool_use_;
  std::string source_;
  std::map<std::string, std::string> special_tokens_;
};

}  // namespace weft
