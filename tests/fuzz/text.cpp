#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/gguf.h"
#include "fuzz/targets.h"
#include "support/tiny_model.h"
#include "text/conversation.h"
#include "text/reply/reply_parser.h"

namespace weft::fuzz {
namespace {

// A strict encoder throws on anything else, and not an Error.
void expect_utf8(const std::string& text) { static_cast<void>(Json(text).dump()); }

std::shared_ptr<const Json> shared_json(std::string_view text) {
  return std::make_shared<const Json>(Json::parse(text));
}

const std::shared_ptr<const Json>& some_tools() {
  static const auto tools = shared_json(R"([{"type": "function", "function": {
      "name": "f", "description": "Finds.", "parameters": {"type": "object", "properties": {
          "a": {"type": "string", "description": "A"}, "b": {"type": "array", "description": "B"},
          "c": {"type": "integer", "description": "C"}}, "required": ["a"]}}}])");
  return tools;
}

Tokenizer bytes_and(std::initializer_list<const char*> control_tokens) {
  TinyModel model;
  Json spec = Json::parse(model.files["tokenizer.json"]);
  Json& added = spec["added_tokens"];
  for (const char* text : control_tokens) {
    added.push_back({{"id", 256 + added.size()}, {"content", text}, {"special", true}});
  }
  model.files["tokenizer.json"] = spec.dump();
  return Tokenizer::from_folder(model.write());
}

}  // namespace

void tokenizer(std::string_view input) {
  static const TempFolder folder;
  const std::string_view text = take_part(input);
  const std::string_view file = take_part(input);
  const bool is_gguf = file.starts_with("GGUF");
  const std::filesystem::path path = folder.write(is_gguf ? "model.gguf" : "tokenizer.json", file);
  folder.write("tokenizer_config.json", input.empty() ? "{}" : input);
  const Tokenizer loaded =
      is_gguf ? Tokenizer::from_gguf(GgufFile(path)) : Tokenizer::from_folder(folder.path());
  const std::vector<TokenId> tokens = loaded.encode(text, {.add_special_tokens = true});
  for (const TokenId token : tokens) WEFT_ASSERT(token >= 0 && token < loaded.size());
  expect_utf8(loaded.decode(tokens));
  static_cast<void>(is_gguf ? ChatTemplate::from_gguf(GgufFile(path))
                            : ChatTemplate::from_folder(folder.path()));
}

void jinja(std::string_view input) {
  static const Conversation conversation{
      .messages = shared_json(R"([{"role": "system", "content": "Be brief."},
          {"role": "user", "content": "Grüße 😀"},
          {"role": "assistant", "content": "", "reasoning_content": "Hm.", "tool_calls": [
              {"id": "abcdefghi", "type": "function",
               "function": {"name": "f", "arguments": "{\"a\": \"x\", \"b\": [1.5, null]}"}}]},
          {"role": "tool", "tool_call_id": "abcdefghi", "content": "21"}])"),
      .tools = some_tools(),
      .variables = shared_json(R"({"text": "Grüße an 世界", "nums": [3, 1, 2, 1],
          "data": {"n": -1}, "people": [{"name": "bo", "age": 30, "pet": {"kind": "cat"}}]})")};
  const ChatTemplate parsed(input, {{"bos_token", "<s>"}, {"eos_token", "</s>"}});
  const ChatOptions options{.tools = conversation.tools.get(),
                            .variables = conversation.variables.get()};
  const RenderedChat chat = parsed.render(*conversation.messages, options);
  expect_utf8(chat.text.text);
  WEFT_ASSERT(std::ranges::is_sorted(chat.message_offsets));
  WEFT_ASSERT(chat.generation_prompt_offset <= chat.text.text.size());
  const ChatFormat format = detect_chat_format(parsed);
  if (format.calls != CallSyntax::None) render_conversation(parsed, format, conversation);
}

// The first two bytes choose the rules.
void tool_calls(std::string_view input) {
  static const Tokenizer plain = bytes_and({});
  static const Tokenizer marked = bytes_and(
      {"<tool_call>", "</tool_call>", "<think>", "</think>", "<|python_tag|>", "[TOOL_CALLS]",
       "[ARGS]", "[CALL_ID]", "<|tool_call|>", "<|/tool_call|>", "<|tool_call>", "<tool_call|>",
       "<|\"|>", "<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>"});
  if (input.size() < 2) return;
  const unsigned syntax = static_cast<uint8_t>(input[0]);
  const unsigned bits = static_cast<uint8_t>(input[1]);
  ReplyRules rules{.start = static_cast<ReplyStart>(bits & 3),
                   .tools = some_tools(),
                   .one_call = (bits & 4) != 0,
                   .stop = {"STOP", "é!"},
                   .show_control_tokens = (bits & 8) != 0};
  rules.format.calls = static_cast<CallSyntax>(syntax % (unsigned(CallSyntax::Harmony) + 1));
  if (rules.format.calls != CallSyntax::Harmony) {
    rules.format.reasoning_open = "<think>";
    rules.format.reasoning_close = "</think>";
  }
  const Tokenizer& vocabulary = bits & 16 ? plain : marked;
  ReplyParser parser(vocabulary, rules);
  std::vector<ReplyPart> parts;
  try {
    for (input.remove_prefix(2); !input.empty() && !parser.stopped();) {
      const std::string_view word = input.substr(0, input.find_first_of(">]") + 1);
      const std::optional<TokenId> marker = word.size() > 2 ? vocabulary.find(word) : std::nullopt;
      parser.push(marker.value_or(static_cast<uint8_t>(input[0])), parts);
      input.remove_prefix(marker ? word.size() : 1);
    }
    parser.finish(parts);
  } catch (const Error&) {
    WEFT_ASSERT(!"nothing that a model writes may be an error");
  }
  for (const ReplyPart& part : parts) expect_utf8(part.text);
}

}  // namespace weft::fuzz
