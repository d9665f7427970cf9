#include "server/api/chat_fields.h"
#include "server/api/common_fields.h"
#include "server/api/format_fields.h"
#include "server/api/messages_writer.h"
#include "server/api/sampling_fields.h"

namespace weft {
namespace {

// Claude Code opens its system prompt with a block for Anthropic's accounts, which changes with
// each request and would leave nothing after it to be found in the cache.
constexpr std::string_view kBillingBlock = "x-anthropic-billing-header:";

std::string read_system_prompt(const RequestField& field) {
  if (!field.is_list()) return read_text_content(field);
  std::string prompt;
  field.for_each([&](RequestObject block) {
    std::string text = read_text_part(block);
    if (text.starts_with(kBillingBlock))
      text.erase(0, std::min(text.find('\n'), text.size() - 1) + 1);
    add_line(prompt, text);
  });
  return prompt;
}

std::string read_document_block(RequestObject& block) {
  std::string text = block.text("title");
  add_line(text, block.text("context"));
  RequestObject source(block.get("source"));
  const bool is_plain = source.get("type").one_of({"text", "content"}) == "text";
  add_line(text, read_text_content(source.get(is_plain ? "data" : "content")));
  block.allow_only("citations", R"({"enabled": false})", "Weft writes no citations");
  block.ignore({"cache_control"});
  block.finish();
  return text;
}

// A block of a user's turn or of a tool's result.
std::string read_readable_block(RequestObject& block) {
  const std::string type = block.text("type");
  if (type == "document") return read_document_block(block);
  return type == "tool_reference" ? block.get("tool_name").text() : read_text_part(block);
}

void read_tool_result(RequestObject& block, ChatDraft::Turn& turn) {
  turn.call_id = block.get("tool_use_id").text();
  const auto content = block.find("content");
  if (content && content->is_list()) {
    content->for_each(
        [&](RequestObject part) { add_line(turn.content, read_readable_block(part)); });
  } else if (content) {
    turn.content = content->text();
  }
  // No template has a place for this flag.
  if (block.flag("is_error")) turn.content.insert(0, "Error: ");
  block.ignore({"cache_control"});
  block.finish();
}

void read_user_block(RequestObject block, ChatDraft& draft) {
  if (block.text("type") == "tool_result") {
    read_tool_result(block, draft.new_turn("tool"));
  } else {
    add_line(draft.turn_of("user").content, read_readable_block(block));
  }
}

void read_assistant_block(RequestObject block, ChatDraft::Turn& turn) {
  const std::string type = block.text("type");
  block.ignore({"cache_control"});
  if (type == "thinking") {
    add_line(turn.reasoning, block.text("thinking"));
    const std::string signature = block.text("signature");
    if (signature.starts_with(kThinkingSignature)) {
      add_line(turn.reasoning, signature.substr(kThinkingSignature.size()));
    }
  } else if (type == "redacted_thinking") {
    block.ignore({"data"});  // Only Anthropic can read it.
  } else if (type == "tool_use") {
    ChatDraft::Call& call = turn.calls.emplace_back();
    call.id = block.get("id").text();
    call.name = block.get("name").text();
    call.arguments = block.get("input").object().dump();
    block.ignore({"caller"});
  } else {
    add_line(turn.content, read_text_part(block));
  }
  block.finish();
}

// Messages of one role in a row are one turn.
void read_anthropic_message(RequestObject message, ChatDraft& draft) {
  const std::string& role = message.get("role").one_of({"user", "assistant", "system"});
  const RequestField content = message.get("content");
  if (!content.is_list() || content.size() == 0 || role == "system") {
    add_line(draft.turn_of(role).content, read_text_content(content));
  } else if (role == "user") {
    content.for_each([&](const RequestField& block) { read_user_block(block, draft); });
  } else {
    content.for_each(
        [&](const RequestField& block) { read_assistant_block(block, draft.turn_of(role)); });
  }
  message.ignore({"cache_control"});
  message.finish();
}

void read_anthropic_tool(const RequestField& field, ChatDraft& draft) {
  RequestObject object(field);
  object.allow_only("type", R"("custom")", kNoHostedTools);
  ChatDraft::Tool tool = read_function(object, "input_schema");
  if (const auto examples = object.find("input_examples")) {
    examples->for_each([&](const RequestField& example) {
      add_line(tool.description, "Example input: " + example.dump());
    });
  }
  object.finish();
  add_tool(field, std::move(tool), draft);
}

ToolChoice read_anthropic_tool_choice(const RequestField& field, const ChatDraft& draft) {
  RequestObject options(field);
  const std::string& type = options.get("type").one_of({"auto", "any", "tool", "none"});
  ToolChoice choice;
  if (type == "any") choice.kind = ToolChoice::Kind::Required;
  if (type == "none") choice.kind = ToolChoice::Kind::None;
  if (type == "tool") {
    choice.kind = ToolChoice::Kind::Named;
    choice.name = options.get("name").text();
  }
  choice.parallel = !options.flag("disable_parallel_tool_use");
  options.finish();
  check_tool_choice(field, choice, draft);
  return choice;
}

void read_output_config(RequestObject config, ChatDraft& draft, ReplyShape& shape) {
  if (const auto effort = config.find("effort")) read_reasoning_effort(*effort, draft);
  if (const auto format = config.find("format")) read_output_format(*format, shape);
  config.finish();
}

// Claude Code always sends the one edit that asks for nothing to be cleared.
void read_context_management(RequestObject options) {
  if (const auto edits = options.find("edits")) {
    edits->for_each([](const RequestField& field) {
      RequestObject edit(field);
      const auto keep = edit.find("keep");
      const bool keeps_all =
          keep && (keep->equals(R"("all")") || keep->equals(R"({"type":"all"})"));
      if (!edit.text("type").starts_with("clear_thinking") || !keeps_all) {
        field.decline("Weft never edits a conversation");
      }
    });
  }
  options.finish();
}

ChatDraft read_anthropic_draft(RequestObject& request) {
  ChatDraft draft;
  if (const auto system = request.find("system")) {
    std::string prompt = read_system_prompt(*system);
    if (!prompt.empty()) draft.new_turn("system").content = std::move(prompt);
  }
  const RequestField messages = request.get("messages");
  if (messages.size() == 0) messages.refuse("a list of at least one message");
  messages.for_each([&](const RequestField& message) { read_anthropic_message(message, draft); });
  if (draft.turns.back().role == "assistant") draft.ending = Conversation::Ending::ContinueLast;
  if (const auto tools = request.find("tools")) {
    tools->for_each([&](const RequestField& tool) { read_anthropic_tool(tool, draft); });
  }
  read_template_fields(request, draft);
  return draft;
}

}  // namespace

ApiCall read_message(const Json& body) {
  RequestObject request = request_object(body);
  ApiCall call;
  Inference& inference = call.inference;
  inference = read_common_fields(request, {"max_tokens"});
  if (const auto stop = request.find("stop_sequences")) {
    std::ranges::move(read_stop_strings(*stop), std::back_inserter(inference.sampling.stop));
  }
  ChatDraft draft = read_anthropic_draft(request);
  if (const auto choice = request.find("tool_choice")) {
    inference.shape.tool_choice = read_anthropic_tool_choice(*choice, draft);
  }
  const auto thinking = request.find("thinking");
  const bool shows_reasoning = !thinking || read_thinking_options(*thinking, draft);
  if (const auto config = request.find("output_config")) {
    read_output_config(*config, draft, inference.shape);
  }
  if (const auto format = request.find("output_format")) {
    read_output_format(*format, inference.shape);
  }

  if (const auto options = request.find("context_management")) read_context_management(*options);
  request.forbid("container", kNoHostedTools);
  request.allow_only("mcp_servers", "[]", kNoHostedTools);
  request.ignore({"metadata", "cache_control", "service_tier", "speed", "inference_geo",
                  "diagnostics", "user_profile_id", "workspace_id", "betas", "anthropic_version"});
  request.finish();

  inference.prompts.emplace_back(to_conversation(std::move(draft)));
  call.writer = make_messages_writer(inference.sampling.max_tokens, shows_reasoning);
  return call;
}

Inference read_count_tokens(const Json& body) { return read_message(body).inference; }

}  // namespace weft
