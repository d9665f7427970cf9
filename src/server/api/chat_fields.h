#pragma once

#include "grammar/reply_shape.h"
#include "server/api/chat_draft.h"
#include "server/api/request_field.h"

// What the three chat shapes read alike.
namespace weft {

inline constexpr std::string_view kOnlyText = "Weft reads and writes only text";
inline constexpr std::string_view kNoHostedTools =
    "Weft runs no tools itself; remove this one, or turn it off in the client";

// A text, or a list of parts that are all text.
std::string read_text_content(const RequestField& field);
// One part, whose type was asked for already.
std::string read_text_part(RequestObject& part);

// chat_template_kwargs, add_generation_prompt and continue_final_message.
void read_template_fields(RequestObject& request, ChatDraft& draft);
void read_reasoning_effort(const RequestField& field, ChatDraft& draft);
// Responses' object of that name, which some clients send with chats too.
void read_reasoning_options(RequestObject options, ChatDraft& draft);
// Anthropic's, likewise. Returns whether the reply shows its reasoning.
bool read_thinking_options(RequestObject options, ChatDraft& draft);

const std::string& read_tool_name(const RequestField& field);
// Reads name, description, strict, and the schema under `schema_key`.
ChatDraft::Tool read_function(RequestObject& function, std::string_view schema_key);
// Fails if the name is taken, or if there are too many.
void add_tool(const RequestField& field, ChatDraft::Tool tool, ChatDraft& draft);

// Reads tool_choice and parallel_tool_calls of either of OpenAI's shapes. Tools that the choice
// does not allow are taken from the draft.
ToolChoice read_openai_tool_choice(RequestObject& request, ChatDraft& draft);
// Fails unless the draft has the tools that the choice demands.
void check_tool_choice(const RequestField& field, const ToolChoice& choice, const ChatDraft& draft);

// What the model calls a tool that stands in one of Responses' namespaces, or in none.
std::string qualified_tool_name(std::string_view space, std::string_view name);

}  // namespace weft
