#include "grammar/reply_plan.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/reply/markers.h"
#include "text/utf8.h"

namespace weft {
namespace {

bool is_strict(const Json& tool) { return tool.at("function").value("strict", Json()) == true; }

bool can_call(const ReplyRules& rules) {
  return rules.tools && rules.format.calls != CallSyntax::None;
}

std::vector<ReplyPlan::Tool> callable_tools(const ToolChoice& choice, const ReplyRules& rules) {
  std::vector<ReplyPlan::Tool> tools;
  if (!can_call(rules) || choice.kind == ToolChoice::Kind::None) return tools;
  for (const Json& tool : *rules.tools) {
    const Json& function = tool.at("function");
    const std::string name = function.at("name");
    if (choice.kind == ToolChoice::Kind::Named && name != choice.name) continue;
    const Json schema = function.value("parameters", Json());
    tools.push_back(
        {name, schema.is_null() ? R"({"properties":{}})" : schema.dump(), is_strict(tool)});
  }
  return tools;
}

std::vector<std::string_view> markers_of(const ChatFormat& format) {
  const CallMarkers calls = call_markers(format.calls);
  std::vector<std::string_view> markers{format.reasoning_open, format.reasoning_close, calls.open,
                                        calls.close};
  if (format.calls == CallSyntax::MistralArgs) {
    markers.insert(markers.end(), {mistral::kCallId, mistral::kArguments});
  } else if (format.calls == CallSyntax::Gemma) {
    markers.push_back(gemma::kQuote);
  } else if (format.calls == CallSyntax::Harmony) {
    using namespace harmony;
    markers.insert(markers.end(), {kStart, kChannel, kConstrain, kMessage, kEnd});
  }
  std::erase(markers, "");
  return markers;
}

}  // namespace

bool has_strict_tool(const ReplyRules& rules) {
  return can_call(rules) && std::any_of(rules.tools->begin(), rules.tools->end(), is_strict);
}

ReplyPlan plan_reply(const ReplyShape& shape, const ReplyRules& rules, const Tokenizer& tokenizer) {
  const ToolChoice& choice = shape.tool_choice;
  const bool is_named = choice.kind == ToolChoice::Kind::Named;
  ReplyPlan plan;
  plan.chat_format = rules.format;
  plan.start = rules.start;
  plan.tools = callable_tools(choice, rules);
  plan.must_call = is_named || choice.kind == ToolChoice::Kind::Required;
  plan.one_call = is_named || rules.one_call || !choice.parallel;
  plan.format = shape.format;
  if (const auto space = tokenizer.find("▁"); space && rules.start != ReplyStart::Continued) {
    plan.drops_first_space = tokenizer.opening_piece(*space).empty();
  }
  if (plan.format && !is_valid_utf8(plan.format->source)) fail("the grammar is not valid UTF-8");
  if (plan.must_call && !can_call(rules)) {
    fail("tool_choice demands a call, but there are no tools or the chat template shows none");
  }
  if (plan.must_call && plan.tools.empty()) {
    fail("tool_choice names {:.80}, which is not among the tools", quote_json(choice.name));
  }
  for (const std::string_view marker : markers_of(rules.format)) {
    if (const auto token = tokenizer.find(marker)) plan.marker_tokens.emplace(marker, *token);
  }
  return plan;
}

std::string write_plan(const ReplyPlan& plan) {
  Json json;
  json["calls"] = plan.chat_format.calls;
  json["reasoning_open"] = plan.chat_format.reasoning_open;
  json["reasoning_close"] = plan.chat_format.reasoning_close;
  json["start"] = plan.start;
  if (plan.format) {
    json["kind"] = plan.format->kind;
    json["source"] = plan.format->source;
  }
  json["tools"] = Json::array();
  for (const auto& [name, schema, strict] : plan.tools) {
    json["tools"].push_back(Json::array({name, schema, strict}));
  }
  json["must_call"] = plan.must_call;
  json["one_call"] = plan.one_call;
  json["drops_first_space"] = plan.drops_first_space;
  json["marker_tokens"] = plan.marker_tokens;
  return json.dump();
}

ReplyPlan read_plan(std::string_view text) {
  const Json json = parse_json(text, "the plan of a reply");
  ReplyPlan plan;
  json.at("calls").get_to(plan.chat_format.calls);
  json.at("reasoning_open").get_to(plan.chat_format.reasoning_open);
  json.at("reasoning_close").get_to(plan.chat_format.reasoning_close);
  json.at("start").get_to(plan.start);
  if (json.contains("kind")) plan.format = OutputFormat{json.at("kind"), json.at("source")};
  for (const Json& tool : json.at("tools")) plan.tools.push_back({tool[0], tool[1], tool[2]});
  json.at("must_call").get_to(plan.must_call);
  json.at("one_call").get_to(plan.one_call);
  json.at("drops_first_space").get_to(plan.drops_first_space);
  json.at("marker_tokens").get_to(plan.marker_tokens);
  return plan;
}

}  // namespace weft
