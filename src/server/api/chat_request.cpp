#include "server/api/chat_request.h"

#include "server/api/chat_fields.h"
#include "server/api/chat_writer.h"

namespace weft {
namespace {

constexpr std::string_view kUseTools =
    "it is the old form of tool calls; use tools and tool_choice";

ChatDraft::Call read_chat_call(RequestObject call) {
  call.allow_only("type", R"("function")", "chats have only function tools");
  call.ignore({"index", "cache_control"});
  RequestObject function(call.get("function"));
  function.ignore({"parsed_arguments"});
  ChatDraft::Call result;
  result.id = call.text("id");
  result.name = function.get("name").text();
  if (const auto arguments = function.find("arguments")) {
    result.arguments = arguments->is_object() ? arguments->dump() : arguments->text();
  }
  function.finish();
  call.finish();
  return result;
}

// Clients send back the message that they got, with all that their library added to it.
void read_assistant_fields(RequestObject& message, ChatDraft::Turn& turn) {
  if (const auto content = message.find("content")) turn.content = read_text_content(*content);
  add_line(turn.content, message.text("refusal"));
  for (const std::string_view key : {"reasoning_content", "reasoning", "thinking"}) {
    std::string reasoning = message.text(key);
    if (turn.reasoning.empty()) turn.reasoning = std::move(reasoning);
  }
  if (const auto calls = message.find("tool_calls")) {
    calls->for_each([&](const RequestField& call) { turn.calls.push_back(read_chat_call(call)); });
  }
  message.forbid("function_call", kUseTools);
  message.forbid("audio", kOnlyText);
  message.ignore({"annotations", "parsed", "provider_specific_fields"});
}

void read_chat_message(RequestObject message, ChatDraft& draft) {
  ChatDraft::Turn& turn = draft.new_turn(
      message.get("role").one_of({"system", "developer", "user", "assistant", "tool"}));
  if (turn.role == "assistant") {
    read_assistant_fields(message, turn);
  } else {
    turn.content = read_text_content(message.get("content"));
  }
  if (turn.role == "tool") turn.call_id = message.text("tool_call_id");
  turn.name = message.text("name");
  message.ignore({"cache_control"});
  message.finish();
}

void read_chat_tool(const RequestField& field, ChatDraft& draft) {
  RequestObject tool(field);
  tool.allow_only("type", R"("function")", "chats have only function tools");
  tool.ignore({"cache_control"});
  RequestObject function(tool.get("function"));
  add_tool(field, read_function(function, "parameters"), draft);
  function.finish();
  tool.finish();
}

}  // namespace

ChatDraft read_chat_draft(RequestObject& request) {
  ChatDraft draft;
  const RequestField messages = request.get("messages");
  if (messages.size() == 0) messages.refuse("a list of at least one message");
  messages.for_each([&](const RequestField& message) { read_chat_message(message, draft); });
  if (const auto tools = request.find("tools")) {
    tools->for_each([&](const RequestField& tool) { read_chat_tool(tool, draft); });
  }
  read_template_fields(request, draft);
  request.allow_only("add_special_tokens", "false", "in a chat, only the template writes them");
  if (const auto options = request.find("reasoning")) read_reasoning_options(*options, draft);
  if (const auto effort = request.find("reasoning_effort")) read_reasoning_effort(*effort, draft);
  draft.verbosity = request.text("verbosity");
  return draft;
}

ApiCall read_chat_completion(const Json& body) {
  RequestObject request = request_object(body);
  ApiCall call;
  call.inference =
      read_common_fields(request, {"max_completion_tokens", "max_tokens", "n_predict"});
  const ChoiceOptions options = read_choice_fields(request, call.inference);
  ChatDraft draft = read_chat_draft(request);
  call.inference.shape.tool_choice = read_openai_tool_choice(request, draft);
  bool shows_reasoning = request.flag("include_reasoning", true);
  if (const auto thinking = request.find("thinking")) {
    shows_reasoning &= read_thinking_options(*thinking, draft);
  }

  request.allow_only("functions", "[]", kUseTools);
  request.allow_only("function_call", R"("none")", kUseTools);
  request.allow_only("modalities", R"(["text"])", kOnlyText);
  request.forbid("audio", kOnlyText);
  request.forbid("web_search_options", kNoHostedTools);
  request.forbid("moderation", "Weft moderates nothing");
  request.allow_only("echo", "false", "only /v1/completions echoes its prompt");
  request.ignore({"prediction", "prompt_cache_options", "cache_control"});  // They bear on speed.
  ignore_openai_account_fields(request);
  request.finish();

  call.inference.prompts.emplace_back(to_conversation(std::move(draft)));
  call.writer = make_chat_writer(options, shows_reasoning);
  return call;
}

}  // namespace weft
