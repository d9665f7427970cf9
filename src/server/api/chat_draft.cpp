#include "server/api/chat_draft.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "server/api/call_arguments.h"

namespace weft {
namespace {

constexpr std::string_view kNoParameters = R"({"type": "object", "properties": {}})";

Json call_to_json(ChatDraft::Call& call) {
  Json json;
  json["id"] = std::move(call.id);
  json["type"] = "function";
  json["function"]["name"] = std::move(call.name);
  // An agent sends a model's bad call back with its complaint, and templates take only objects.
  json["function"]["arguments"] = arguments_as_object(call.arguments);
  return json;
}

Json turn_to_json(ChatDraft::Turn& turn) {
  Json json;
  json["role"] = std::move(turn.role);
  json["content"] = std::move(turn.content);
  if (!turn.name.empty()) json["name"] = std::move(turn.name);
  if (!turn.reasoning.empty()) json["reasoning_content"] = std::move(turn.reasoning);
  for (ChatDraft::Call& call : turn.calls) json["tool_calls"].push_back(call_to_json(call));
  if (!turn.call_id.empty()) json["tool_call_id"] = std::move(turn.call_id);
  return json;
}

// Templates count on a description and on parameters, though the APIs do not.
Json tool_to_json(ChatDraft::Tool& tool) {
  Json function;
  function["name"] = std::move(tool.name);
  function["description"] = std::move(tool.description);
  function["parameters"] =
      parse_json(tool.parameters.empty() ? kNoParameters : tool.parameters, "a tool's schema");
  if (tool.strict) function["strict"] = true;
  Json json;
  json["type"] = "function";
  json["function"] = std::move(function);
  return json;
}

Json variables_to_json(const ChatDraft& draft) {
  Json json = draft.variables ? *draft.variables : Json::object();
  if (draft.thinking) json.emplace("enable_thinking", Json(*draft.thinking));
  if (!draft.effort.empty()) json.emplace("reasoning_effort", Json(draft.effort));
  if (!draft.verbosity.empty()) json.emplace("verbosity", Json(draft.verbosity));
  return json;
}

std::shared_ptr<const Json> share_unless_empty(Json json) {
  return json.empty() ? nullptr : std::make_shared<const Json>(std::move(json));
}

}  // namespace

ChatDraft::Turn& ChatDraft::turn_of(std::string_view role) {
  return !turns.empty() && turns.back().role == role ? turns.back() : new_turn(role);
}

ChatDraft::Turn& ChatDraft::new_turn(std::string_view role) {
  turns.emplace_back().role = role;
  return turns.back();
}

void add_line(std::string& text, std::string_view part) {
  if (!text.empty() && !part.empty()) text += '\n';
  text += part;
}

Conversation to_conversation(ChatDraft draft) {
  if (draft.turns.empty()) fail("the request has no messages; give at least one");
  if (draft.ending == Conversation::Ending::ContinueLast && !draft.turns.back().calls.empty()) {
    fail("the last message calls a tool, so it cannot be continued; add the tool's result");
  }
  Json messages;
  for (ChatDraft::Turn& turn : draft.turns) messages.push_back(turn_to_json(turn));
  Json tools;
  for (ChatDraft::Tool& tool : draft.tools) tools.push_back(tool_to_json(tool));

  Conversation conversation;
  conversation.messages = share_unless_empty(std::move(messages));
  conversation.tools = share_unless_empty(std::move(tools));
  conversation.variables = share_unless_empty(variables_to_json(draft));
  conversation.ending = draft.ending;
  return conversation;
}

}  // namespace weft
