#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace weft {

// How a model writes a call of a tool.
enum class CallSyntax {
  None,         // The template shows the model no tools.
  Hermes,       // <tool_call>{"name": ..., "arguments": ...}</tool_call>
  QwenXml,      // <tool_call><function=NAME><parameter=KEY>...
  Llama,        // {"name": ..., "parameters": ...} as the whole reply
  MistralList,  // [TOOL_CALLS][{"name": ..., "arguments": ...}, ...]
  MistralArgs,  // [TOOL_CALLS]NAME[ARGS]{...}
  Phi,          // <|tool_call|>[{"name": ..., "arguments": ...}]<|/tool_call|>
  Gemma,        // <|tool_call>call:NAME{KEY:...}<tool_call|>
  Harmony,      // <|channel|>commentary to=functions.NAME ...<|message|>{...}<|call|>
};

// The histories that a template cannot take as they are.
struct HistoryQuirks {
  bool no_system = false;
  bool no_late_system = false;     // It refuses or drops any but a first system message.
  bool system_needs_user = false;  // It drops the system message unless a user spoke last.
  bool roles_alternate = false;
  bool results_on_calls = false;  // It looks for results in the message that made the calls.
};

// What a chat template teaches its model to write besides plain text. Each marker is a control
// token if the vocabulary has one of that spelling, and ordinary text otherwise.
struct ChatFormat {
  CallSyntax calls = CallSyntax::None;
  // Empty for a model that does not reason aloud, and for Harmony, which has channels.
  std::string reasoning_open;
  std::string reasoning_close;
  HistoryQuirks quirks;
};

ChatFormat detect_chat_format(const ChatTemplate& chat_template);

// For the log.
std::string describe(const ChatFormat& format);

// The tokens that end a chat's reply: `usual`, corrected for how this format ends calls and parts.
std::vector<TokenId> reply_end_tokens(const ChatFormat& format, const Tokenizer& tokenizer,
                                      std::vector<TokenId> usual);

// Rewrites a valid OpenAI history, whose contents are all strings, into one that this format's
// templates take, keeping all that they have a place for: developer roles, system messages in
// mid-chat, call ids, the names of tools on their results. Appending messages leaves the text of
// the earlier ones as it was.
void adapt_history(const ChatFormat& format, Json& messages, const Json& tools);

// Fills in what OpenAI's shape leaves optional but this format's templates cannot do without.
void adapt_tools(const ChatFormat& format, Json& tools);

// Where a prompt leaves the model.
enum class ReplyStart {
  Fresh,      // It may reason, answer or call.
  Reasoning,  // The template has opened the reasoning.
  Answer,     // The template has closed the reasoning; it may answer or call.
  Continued,  // In the middle of an answer that the client began.
};

// `generation_prompt` is the text that the template wrote after the last message.
ReplyStart reply_start(const ChatFormat& format, std::string_view generation_prompt);

}  // namespace weft
