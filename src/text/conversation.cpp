#include "text/conversation.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace weft {
namespace {

// Some templates take time with the square of this.
constexpr size_t kMaxConversationMessages = 10'000;

// Only the template knows what it writes after a message, so the place to cut is marked.
constexpr std::string_view kCutMark = "WEFT0CUT0MARK";

void cut_at_mark(RenderedChat& chat) {
  const size_t end = chat.text.text.rfind(kCutMark);
  if (end == std::string::npos) {
    fail("the last message cannot be continued, because the chat template leaves it out");
  }
  chat.text.text.resize(end);
  std::erase_if(chat.text.untrusted, [&](const ByteRange& range) { return range.begin >= end; });
  for (ByteRange& range : chat.text.untrusted) range.end = std::min(range.end, end);
  for (size_t& offset : chat.message_offsets) offset = std::min(offset, end);
  chat.generation_prompt_offset = end;
}

bool uses_tools(const Conversation& conversation) {
  return conversation.tools || std::ranges::any_of(*conversation.messages, [](const Json& message) {
           const auto calls = message.find("tool_calls");
           return calls != message.end() && !calls->empty();
         });
}

}  // namespace

RenderedConversation render_conversation(const ChatTemplate& chat_template,
                                         const ChatFormat& format,
                                         const Conversation& conversation) {
  using enum Conversation::Ending;
  in_range("the number of messages", conversation.messages->size(), 1, kMaxConversationMessages);
  if (format.calls == CallSyntax::None && uses_tools(conversation)) {
    fail(
        "the request has tools or tool calls, but the model's chat template has none in a form "
        "that Weft knows; use another model, or --chat-template");
  }
  Json tools = conversation.tools ? *conversation.tools : Json();
  adapt_tools(format, tools);
  Json messages = *conversation.messages;
  if (conversation.ending == ContinueLast) {
    messages.back()["content"] = messages.back().value("content", "") + std::string(kCutMark);
  }
  adapt_history(format, messages, tools);
  RenderedConversation rendered;
  for (const Json& message : messages) {
    rendered.messages.push_back({.role = message.at("role").get<std::string>()});
    const auto content = message.find("content");
    if (content != message.end() && content->is_string())
      rendered.messages.back().content = *content;
  }

  rendered.chat =
      chat_template.render(messages, {.add_generation_prompt = conversation.ending == NewReply,
                                      .tools = &tools,
                                      .variables = conversation.variables.get()});
  if (conversation.ending == ContinueLast) {
    cut_at_mark(rendered.chat);
    rendered.start = ReplyStart::Continued;
  } else {
    const std::string_view text = rendered.chat.text.text;
    rendered.start = reply_start(format, text.substr(rendered.chat.generation_prompt_offset));
  }
  return rendered;
}

}  // namespace weft
