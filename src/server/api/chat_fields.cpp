#include "server/api/chat_fields.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/error.h"

namespace weft {
namespace {

constexpr size_t kMaxTools = 1024;
constexpr size_t kMaxToolName = 128;

bool has_tool(const ChatDraft& draft, const std::string& name) {
  return std::ranges::count(draft.tools, name, &ChatDraft::Tool::name) > 0;
}

// Chats nest the name under "function", and Responses does not.
std::string read_chosen_tool(RequestObject& choice) {
  choice.get("type").one_of({"function", "custom"});
  const auto function = choice.find("function");
  const std::string& name =
      (function ? RequestObject(*function).get("name") : choice.get("name")).text();
  return qualified_tool_name(choice.text("namespace"), name);
}

ToolChoice::Kind read_choice_mode(const RequestField& field) {
  const std::string& mode = field.one_of({"auto", "none", "required"});
  if (mode == "auto") return ToolChoice::Kind::Auto;
  return mode == "none" ? ToolChoice::Kind::None : ToolChoice::Kind::Required;
}

ToolChoice::Kind read_allowed_tools(RequestObject& options, ChatDraft& draft) {
  std::set<std::string> allowed;
  options.get("tools").for_each([&](const RequestField& field) {
    RequestObject tool(field);
    const std::string& name = *allowed.insert(read_chosen_tool(tool)).first;
    if (!has_tool(draft, name)) field.refuse("one of the request's tools");
  });
  std::erase_if(draft.tools, [&](const auto& tool) { return !allowed.contains(tool.name); });
  return read_choice_mode(options.get("mode"));
}

}  // namespace

std::string read_text_part(RequestObject& part) {
  const RequestField type = part.get("type");
  const std::string& word = type.text();
  if (word != "text" && word != "input_text" && word != "output_text" && word != "refusal") {
    type.refuse(fmt::format("text, as {}", kOnlyText));
  }
  // Marks for a cache, and notes on a text that a server wrote.
  part.ignore({"cache_control", "prompt_cache_breakpoint", "annotations", "citations", "logprobs",
               "parsed", "parsed_output"});
  std::string text = part.get(word == "refusal" ? "refusal" : "text").text();
  part.finish();
  return text;
}

std::string read_text_content(const RequestField& field) {
  if (field.is_text()) return field.text();
  if (!field.is_list()) field.refuse("text or a list of parts");
  std::string text;
  field.for_each([&](RequestObject part) { add_line(text, read_text_part(part)); });
  return text;
}

void read_template_fields(RequestObject& request, ChatDraft& draft) {
  if (const auto variables = request.find("chat_template_kwargs")) {
    draft.variables = &variables->object().json();
  }
  request.forbid("chat_template", "start the server with --chat-template");
  if (!request.flag("add_generation_prompt", true)) draft.ending = Conversation::Ending::AsItIs;
  if (request.flag("continue_final_message")) {
    request.allow_only("add_generation_prompt", "false", "continue_final_message is true too");
    draft.ending = Conversation::Ending::ContinueLast;
  }
}

void read_reasoning_effort(const RequestField& field, ChatDraft& draft) {
  draft.effort = field.one_of({"none", "minimal", "low", "medium", "high", "xhigh", "max"});
  if (!draft.thinking) draft.thinking = draft.effort != "none";
}

void read_reasoning_options(RequestObject options, ChatDraft& draft) {
  if (const auto enabled = options.find("enabled")) draft.thinking = enabled->flag();
  if (const auto effort = options.find("effort")) read_reasoning_effort(*effort, draft);
  options.allow_only("mode", R"("standard")", "Weft has only the standard mode");
  // The reasoning is returned whole, and the template decides how much of it is read again.
  options.ignore({"summary", "generate_summary", "context"});
  options.finish();
}

bool read_thinking_options(RequestObject options, ChatDraft& draft) {
  draft.thinking = options.get("type").one_of(
                       {"enabled", "adaptive", "between_tools", "disabled"}) != "disabled";
  options.ignore({"budget_tokens"});  // A target, for Anthropic too. The limit is max_tokens.
  const auto display = options.find("display");
  options.finish();
  return !display || display->text() != "omitted";
}

const std::string& read_tool_name(const RequestField& field) {
  const std::string& name = field.text();
  const bool is_plain = std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) || std::string_view("_-.:/").find(c) != std::string_view::npos;
  });
  if (name.empty() || name.size() > kMaxToolName || !is_plain) {
    field.refuse(fmt::format("1 to {} of a-z, A-Z, 0-9 and _-.:/", kMaxToolName));
  }
  return name;
}

ChatDraft::Tool read_function(RequestObject& function, std::string_view schema_key) {
  ChatDraft::Tool tool;
  tool.name = read_tool_name(function.get("name"));
  tool.description = function.text("description");
  if (const auto schema = function.find(schema_key); schema && !schema->equals("{}")) {
    tool.parameters = schema->object().dump();
  }
  tool.strict = function.flag("strict");
  // Every tool is shown to the model at once, and its arguments are streamed as they come.
  function.ignore({"cache_control", "defer_loading", "eager_input_streaming", "output_schema"});
  function.allow_only("allowed_callers", R"(["direct"])", "only the model itself calls tools");
  return tool;
}

void add_tool(const RequestField& field, ChatDraft::Tool tool, ChatDraft& draft) {
  if (has_tool(draft, tool.name)) field.decline("another tool is named " + tool.name + " too");
  if (draft.tools.size() == kMaxTools) {
    field.decline(fmt::format("a request may have at most {} tools", kMaxTools));
  }
  draft.tools.push_back(std::move(tool));
}

ToolChoice read_openai_tool_choice(RequestObject& request, ChatDraft& draft) {
  ToolChoice choice;
  choice.parallel = request.flag("parallel_tool_calls", true);
  const auto field = request.find("tool_choice");
  if (!field) return choice;
  if (field->is_object()) {
    RequestObject options(*field);
    if (options.text("type") != "allowed_tools") {
      choice.kind = ToolChoice::Kind::Named;
      choice.name = read_chosen_tool(options);
    } else if (const auto nested = options.find("allowed_tools")) {
      RequestObject allowed(*nested);
      choice.kind = read_allowed_tools(allowed, draft);
    } else {
      choice.kind = read_allowed_tools(options, draft);
    }
    options.finish();
  } else {
    choice.kind = read_choice_mode(*field);
  }
  check_tool_choice(*field, choice, draft);
  return choice;
}

void check_tool_choice(const RequestField& field, const ToolChoice& choice,
                       const ChatDraft& draft) {
  if (choice.kind == ToolChoice::Kind::Required && draft.tools.empty()) {
    field.decline("it demands a call, but the request has no tools");
  }
  if (choice.kind == ToolChoice::Kind::Named && !has_tool(draft, choice.name)) {
    field.decline(fmt::format("the request has no tool named {:.60}", quote_json(choice.name)));
  }
}

std::string qualified_tool_name(std::string_view space, std::string_view name) {
  return fmt::format("{}{}{}", space, space.empty() || space.ends_with("__") ? "" : "__", name);
}

}  // namespace weft
