#pragma once

#include <memory>
#include <vector>

#include "base/json.h"
#include "text/reply/chat_format.h"

namespace weft {

// A conversation, in the shape of OpenAI's chat completions.
struct Conversation {
  enum class Ending {
    NewReply,      // The generation prompt follows.
    ContinueLast,  // The model goes on with the last message.
    AsItIs,
  };

  // Each has a role and a string as its content, and perhaps name, reasoning_content, tool_calls or
  // tool_call_id.
  std::shared_ptr<const Json> messages;
  std::shared_ptr<const Json> tools;      // Null, or a list that is not empty.
  std::shared_ptr<const Json> variables;  // Null, or an object for the template.
  Ending ending = Ending::NewReply;
};

struct RenderedConversation {
  RenderedChat chat;
  std::vector<Message> messages;  // As the template saw them, one for each of the chat's offsets.
  ReplyStart start = ReplyStart::Fresh;
};

// Throws Error if the template cannot show all of it.
RenderedConversation render_conversation(const ChatTemplate& chat_template,
                                         const ChatFormat& format,
                                         const Conversation& conversation);

}  // namespace weft
