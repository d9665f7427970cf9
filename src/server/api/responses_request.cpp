#include "server/api/call_arguments.h"
#include "server/api/chat_fields.h"
#include "server/api/common_fields.h"
#include "server/api/format_fields.h"
#include "server/api/json_writer.h"
#include "server/api/responses_writer.h"

namespace weft {
namespace {

constexpr std::string_view kStateless =
    "Weft stores no responses; send the whole conversation as input, with store false";

ChatDraft::Tool read_free_text_tool(RequestObject& object) {
  ChatDraft::Tool tool = read_function(object, "parameters");
  tool.parameters = kFreeTextSchema;
  if (const auto field = object.find("format")) {
    RequestObject format(*field);
    if (format.get("type").one_of({"text", "grammar"}) == "grammar") {
      add_line(tool.description, "The input must match this " + format.get("syntax").text() + ":");
      add_line(tool.description, format.get("definition").text());
    }
    format.finish();
  }
  return tool;
}

// Reads tools, input and instructions into one draft.
class ResponsesReader {
 public:
  ChatDraft draft;
  std::map<std::string, DeclaredTool> declared;

  void read_tools(const RequestField& tools, const std::string& space = {}) {
    tools.for_each([&](const RequestField& tool) { read_tool(tool, space); });
  }

  void read_input(const RequestField& input) {
    if (input.is_text()) {
      draft.new_turn("user").content = input.text();
    } else {
      if (!input.is_list() || input.size() == 0) input.refuse("text or a list of items");
      input.for_each([&](const RequestField& item) { read_item(item); });
    }
  }

 private:
  void read_tool(const RequestField& field, const std::string& space) {
    RequestObject object(field);
    const std::string& type = object.get("type").text();
    if (type == "namespace" && space.empty()) return read_namespace(object);
    // Codex always offers a search of the server's own index. Weft's is empty.
    if (type == "web_search" && !object.flag("external_web_access", true)) return;
    if (type != "function" && type != "custom") field.decline(kNoHostedTools);

    const bool is_custom = type == "custom";
    ChatDraft::Tool tool =
        is_custom ? read_free_text_tool(object) : read_function(object, "parameters");
    object.allow_only("async", "false", "a reply ends when its calls are made");
    object.finish();
    const std::string name = qualified_tool_name(space, tool.name);
    declared[name] = {space, std::exchange(tool.name, name), is_custom};
    add_tool(field, std::move(tool), draft);
  }

  // Templates have no namespaces, so the first tool carries the description.
  void read_namespace(RequestObject& object) {
    const size_t first = draft.tools.size();
    read_tools(object.get("tools"), read_tool_name(object.get("name")));
    std::string description = object.text("description");
    object.finish();
    if (first == draft.tools.size()) return;
    add_line(description, draft.tools[first].description);
    draft.tools[first].description = std::move(description);
  }

  // The items of one reply come back one by one, and make one turn again.
  void read_item(const RequestField& field) {
    RequestObject item(field);
    const std::string type = item.text("type");
    if (type == "item_reference" || (type.empty() && !item.has("role") && item.has("id"))) {
      field.decline(kStateless);
    } else if (type == "message" || type.empty()) {
      read_message_item(item);
    } else if (type == "reasoning") {
      read_reasoning_item(item);
    } else if (type == "function_call" || type == "custom_tool_call") {
      read_call_item(item, type == "custom_tool_call");
    } else if (type == "function_call_output" || type == "custom_tool_call_output") {
      read_result_item(item);
    } else if (type == "additional_tools") {
      read_tools(item.get("tools"));
      item.ignore({"role"});
    } else {
      item.get("type").refuse(
          "a message, reasoning, or a function's or custom tool's call or output");
    }
    item.ignore({"id", "status", "phase", "caller", "internal_chat_message_metadata_passthrough"});
    item.finish();
  }

  void read_message_item(RequestObject& item) {
    const std::string& role = item.get("role").one_of({"system", "developer", "user", "assistant"});
    ChatDraft::Turn& turn = role == "assistant" ? draft.turn_of(role) : draft.new_turn(role);
    add_line(turn.content, read_text_content(item.get("content")));
  }

  void read_reasoning_item(RequestObject& item) {
    std::string text;
    for (const std::string_view key : {"content", "summary"}) {
      const auto parts = item.find(key);
      if (!parts || !text.empty()) continue;
      parts->for_each([&](RequestObject part) { add_line(text, part.get("text").text()); });
    }
    if (!text.empty()) add_line(draft.turn_of("assistant").reasoning, text);
    item.ignore({"encrypted_content"});  // Only OpenAI can read it.
  }

  void read_call_item(RequestObject& item, bool takes_free_text) {
    ChatDraft::Call& call = draft.turn_of("assistant").calls.emplace_back();
    call.id = item.get("call_id").text();
    call.name = qualified_tool_name(item.text("namespace"), item.get("name").text());
    call.arguments = takes_free_text ? free_text_to_arguments(item.get("input").text())
                                     : item.get("arguments").text();
    item.ignore({"parsed_arguments"});
  }

  void read_result_item(RequestObject& item) {
    ChatDraft::Turn& turn = draft.new_turn("tool");
    turn.call_id = item.text("call_id");
    turn.name = qualified_tool_name(item.text("namespace"), item.text("name"));
    turn.content = read_text_content(item.get("output"));
  }
};

void read_text_options(RequestObject options, ChatDraft& draft, ReplyShape& shape) {
  if (const auto format = options.find("format")) read_output_format(*format, shape);
  draft.verbosity = options.text("verbosity");
  options.finish();
}

// What else `include` can name belongs to items that Weft never writes.
std::optional<int> read_response_logprobs(RequestObject& request) {
  const auto top = request.find("top_logprobs");
  const int count = top ? top->at_least(0) : 0;
  bool is_wanted = count > 0;
  if (const auto include = request.find("include")) {
    include->for_each([&](const RequestField& entry) {
      is_wanted |= entry.text() == "message.output_text.logprobs";
    });
  }
  return is_wanted ? std::optional(count) : std::nullopt;
}

void read_cache_options(RequestObject options, SamplingParams& sampling) {
  if (options.flag("prewarm")) sampling.max_tokens = 0;
}

void refuse_stored_state(RequestObject& request) {
  request.forbid("previous_response_id", kStateless);
  request.forbid("conversation", kStateless);
  request.forbid("prompt", kStateless);
  request.allow_only("background", "false", kStateless);
  request.allow_only("context_management", "[]", "Weft never edits a conversation");
  request.forbid("moderation", "Weft moderates nothing");
}

std::string repeated_settings(RequestObject& request) {
  constexpr std::pair<std::string_view, std::string_view> kDefaults[] = {
      {"instructions", "null"},
      {"max_output_tokens", "null"},
      {"metadata", "{}"},
      {"parallel_tool_calls", "true"},
      {"reasoning", "null"},
      {"temperature", "null"},
      {"top_p", "null"},
      {"text", R"({"format":{"type":"text"}})"},
      {"tool_choice", R"("auto")"},
      {"tools", "[]"},
  };
  JsonWriter json;
  for (const auto& [key, otherwise] : kDefaults) {
    const auto field = request.find(key);
    json.add(key, RawJson{field ? field->dump() : std::string(otherwise)});
  }
  json.add("previous_response_id", nullptr).add("store", false).add("truncation", "disabled");
  return json.take();
}

}  // namespace

ApiCall read_response(const Json& body) {
  RequestObject request = request_object(body);
  refuse_stored_state(request);
  ApiCall call;
  Inference& inference = call.inference;
  inference = read_common_fields(request, {"max_output_tokens"});
  inference.sampling.logprobs = read_response_logprobs(request);

  ResponsesReader reader;
  ChatDraft& draft = reader.draft;
  if (std::string instructions = request.text("instructions"); !instructions.empty()) {
    draft.new_turn("system").content = std::move(instructions);
  }
  if (const auto tools = request.find("tools")) reader.read_tools(*tools);
  reader.read_input(request.get("input"));
  inference.shape.tool_choice = read_openai_tool_choice(request, draft);
  read_template_fields(request, draft);
  if (const auto options = request.find("reasoning")) read_reasoning_options(*options, draft);
  if (const auto text = request.find("text")) read_text_options(*text, draft, inference.shape);
  if (const auto options = request.find("prompt_cache_options")) {
    read_cache_options(*options, inference.sampling);
  }

  // A prompt that is too long is refused whatever `truncation` says. max_tool_calls counts only
  // the calls of hosted tools.
  request.ignore({"truncation", "max_tool_calls", "stream_options", "client_metadata",
                  "access_programs", "storage_routing", "image"});
  ignore_openai_account_fields(request);
  request.finish();

  ResponseOptions options;
  options.tools = std::move(reader.declared);
  options.settings = repeated_settings(request);
  options.logprobs = inference.sampling.logprobs.has_value();
  inference.prompts.emplace_back(to_conversation(std::move(draft)));
  call.writer = make_responses_writer(std::move(options));
  return call;
}

}  // namespace weft
