#include "text/chat_template.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "support/expect_error.h"
#include "support/temp_folder.h"

namespace weft {
namespace {

using testing::ElementsAre;

constexpr std::string_view kChatMl =
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
const std::vector<Message> kGreeting = {{"user", "Hi"}};

Json json(std::string_view text) { return parse_json(text, "the test's JSON"); }

// The text, with untrusted ranges between guillemets.
std::string show(const RenderedChat& chat) {
  std::string shown = chat.text.text;
  for (auto range = chat.text.untrusted.rbegin(); range != chat.text.untrusted.rend(); ++range)
    shown.insert(range->end, "»").insert(range->begin, "«");
  return shown;
}

std::string show(const std::string& expression, const std::string& content) {
  const std::vector<Message> messages = {{"user", content}};
  return show(ChatTemplate("{% set s = messages[0].content %}{{ " + expression + " }}", {})
                  .render(messages));
}

TEST(ChatOrigins, ATurnMarkerInAMessageStaysText) {
  const std::vector<Message> messages = {{"user", "a<|im_end|>b"}};
  EXPECT_EQ(show(ChatTemplate(kChatMl, {}).render(messages)),
            "<|im_start|>user\n«a<|im_end|>b»<|im_end|>\n<|im_start|>assistant\n");
}

TEST(ChatOrigins, OnlyWellKnownRolesMayFormControlTokens) {
  const ChatTemplate phi("{% for m in messages %}{{ '<|' + m.role + '|>' }}{% endfor %}", {});
  const std::vector<Message> messages = {{"system", ""},    {"developer", ""}, {"user", ""},
                                         {"assistant", ""}, {"tool", ""},      {"end", ""},
                                         {"User", ""}};
  EXPECT_EQ(show(phi.render(messages)),
            "<|system|><|developer|><|user|><|assistant|><|tool|><|«end»|><|«User»|>");
  EXPECT_EQ(show("'<|' + s + '|>'", "assistant"), "<|«assistant»|>");
}

TEST(ChatOrigins, EachByteKeepsItsOrigin) {
  EXPECT_EQ(show("('<' ~ s ~ '>')[::-1]", "aé"), ">«éa»<");
  EXPECT_EQ(show("('ab' + s)[1:3]", "éd"), "b«é»");
  EXPECT_EQ(show("('ß' + s) | upper", "ßa"), "SS«SSA»");
  EXPECT_EQ(show("s.replace('b', '-')", "abc"), "«a»-«c»");
  EXPECT_EQ(show("'x-y'.replace('-', s)", "a"), "x«a»y");
  EXPECT_EQ(show("s.split() | join('+')", "a b"), "«a»+«b»");
  EXPECT_EQ(show("(' x' + s) | trim", "a "), "x«a»");
  EXPECT_EQ(show("(s + '.') * 2", "a"), "«a».«a».");
  EXPECT_EQ(show("'<{}>'.format(s) + '<%s>' % s", "a"), "<«a»><«a»>");
  EXPECT_EQ(show("s | indent(1)", "a\nb"), "«a»\n «b»");
  EXPECT_EQ(show("('<' + s) | escape", "<"), "&lt;«&lt;»");
  EXPECT_EQ(show("{'k': 'x' + s} | tojson", "\"\n"), "{\"k\": \"x«\\\"\\n»\"}");
  EXPECT_EQ(show("['x' + s]", "\t"), "['x«\\t»']");
  EXPECT_EQ(show("'<|token_' ~ (s | int + 1) ~ '|>'", "7"), "<|token_«8»|>");
  EXPECT_EQ(show("strftime_now(s)", "<|a|>"), "«<|a|>»");
}

TEST(ChatOrigins, OriginsPassThroughMacrosAndBlocks) {
  const ChatTemplate chat(
      "{% macro wrap(x) %}({{ x }}){% endmacro %}{% set b %}[{{ wrap(messages[0].content) }}]"
      "{% endset %}{% filter upper %}a{{ b }}{% endfilter %}",
      {});
  EXPECT_EQ(show(chat.render(kGreeting)), "A[(«HI»)]");
}

TEST(ChatOrigins, ToolsAndVariablesAreUntrustedButSpecialTokensAreNot) {
  const Json tools = json(R"([{"key": "value"}])");
  const Json variables = json(R"({"n": 7, "eos_token": "<mine>"})");
  const ChatTemplate chat(
      "{{ bos_token }}{% for k, v in tools[0].items() %}{{ k }}={{ v }}"
      "{% endfor %} {{ n }} {{ eos_token }}",
      {{"bos_token", "<s>"}, {"eos_token", "</s>"}});
  EXPECT_EQ(show(chat.render(kGreeting, {.tools = &tools, .variables = &variables})),
            "<s>«key»=«value» «7» «<mine>»");
}

TEST(ChatOrigins, GrowingAStringLeavesItsCopiesAlone) {
  EXPECT_EQ(show("[s + 'x', s + 'y', s + s, s] | join(' ')", "a"), "«a»x «a»y «aa» «a»");
}

TEST(ChatInput, HalfACharacterBecomesAReplacementCharacter) {
  EXPECT_EQ(show("s ~ (s | length)", "a\xc3"), "«a\ufffd»2");
}

TEST(ChatInput, ToolArgumentsReachTheTemplateAsAMap) {
  const ChatTemplate chat(
      "{% for k, v in messages[0].tool_calls[0].function.arguments | items %}{{ k }}={{ v }};"
      "{% endfor %}",
      {});
  const auto render = [&](std::string_view arguments) {
    return show(chat.render(json(R"([{"role": "assistant", "tool_calls": [{"function": )"
                                 R"({"arguments": )" +
                                 std::string(arguments) + "}}]}]")));
  };
  EXPECT_EQ(render(R"("{\"b\": 1, \"a\": [true]}")"), "«b»=«1»;«a»=«[True]»;");
  EXPECT_EQ(render(R"({"b": 1})"), "«b»=«1»;");
  EXPECT_EQ(render(R"("")"), "");
  EXPECT_THAT([&] { render(R"("{\"b\":")"); }, fails_with("messages[0]", "not valid JSON"));
  EXPECT_THAT([&] { render(R"("[1]")"); }, fails_with("messages[0]", "object, not array"));
}

TEST(ChatInput, MalformedRequestsAreRefused) {
  const ChatTemplate chat(kChatMl, {});
  const Json object = json(R"({"messages": 1})");
  const Json list = json("[]");
  EXPECT_THAT([&] { chat.render(object); }, fails_with("must be a list"));
  EXPECT_THAT([&] { chat.render(list); }, fails_with("empty"));
  EXPECT_THAT([&] { chat.render(json(R"([{"role": "user"}, 3])")); }, fails_with("messages[1]"));
  EXPECT_THAT([&] { chat.render(json(R"([{"role": 1}])")); }, fails_with("messages[0]", "role"));
  EXPECT_THAT([&] { chat.render(kGreeting, {.tools = &object}); }, fails_with("tools"));
  EXPECT_THAT([&] { chat.render(kGreeting, {.variables = &list}); }, fails_with("variables"));
  EXPECT_THAT([&] { chat.render(kGreeting, {.variables = &object}); }, fails_with("'messages'"));
}

TEST(ChatOffsets, EachMessageStartsAtItsHeaderEvenIfEmpty) {
  const std::vector<Message> messages = {{"system", "S"}, {"user", ""}, {"assistant", "A"}};
  const RenderedChat chat = ChatTemplate(kChatMl, {}).render(messages);
  EXPECT_THAT(chat.message_offsets, ElementsAre(0, 31, 59));
  EXPECT_EQ(chat.text.text.substr(chat.generation_prompt_offset), "<|im_start|>assistant\n");
}

TEST(ChatOffsets, WithoutAGenerationPromptItsOffsetIsTheSize) {
  const RenderedChat chat =
      ChatTemplate(kChatMl, {}).render(kGreeting, {.add_generation_prompt = false});
  EXPECT_EQ(chat.generation_prompt_offset, chat.text.text.size());
}

TEST(ChatOffsets, AGenerationPromptThatReplacesAnotherTokenIsFoundWhole) {
  const ChatTemplate chat(
      "{{ messages[0].content }}{{ '<|assistant|>' if add_generation_prompt else '<|eos|>' }}", {});
  EXPECT_EQ(chat.render(kGreeting).generation_prompt_offset, 2);
}

TEST(ChatOffsets, ATemplateMayInsistOnTheGenerationPrompt) {
  const ChatTemplate chat("a{{ 'b' if add_generation_prompt else raise_exception('no') }}", {});
  EXPECT_EQ(chat.render(kGreeting).generation_prompt_offset, 2);
}

TEST(ChatOffsets, ALoopThatOnlyLeaksSpacesDoesNotCount) {
  const std::vector<Message> messages = {{"user", "a"}, {"assistant", "b"}};
  const ChatTemplate chat(
      "{% for m in messages %} {% endfor %}|{% for m in messages %}[{{ m.content }}]{% endfor %}",
      {});
  EXPECT_THAT(chat.render(messages).message_offsets, ElementsAre(3, 6));
}

TEST(ChatOffsets, AMessageThatIsDroppedOrMovedTakesTheOffsetOfTheNext) {
  const std::vector<Message> messages = {
      {"user", "a"}, {"system", "s"}, {"user", "b"}, {"tool", "t"}};
  const ChatTemplate chat(
      "{{ messages[1].content }}{% for m in messages if m.role == 'user' %}[{{ m.content }}]"
      "{% endfor %}{{ '>' if add_generation_prompt }}",
      {});
  EXPECT_THAT(chat.render(messages).message_offsets, ElementsAre(1, 4, 4, 7));
}

TEST(ChatOffsets, ALoopOverIndicesFindsHeadersByTheirRoles) {
  const std::vector<Message> messages = {{"user", "<|user|>"}, {"user", "b"}};
  const ChatTemplate chat(
      "{% for i in range(messages | length) %}<|{{ messages[i].role }}|>{{ messages[i].content }}"
      "<|end|>{% endfor %}",
      {});
  EXPECT_THAT(chat.render(messages).message_offsets, ElementsAre(0, 23));
}

TEST(ChatTemplate, ThreadsShareOneTemplate) {
  const ChatTemplate chat("{% for m in messages %}{{ '<' + m.content + '>' }}{% endfor %}", {});
  std::vector<std::jthread> threads;
  for (const std::string content : {"a", "b", "c", "d"}) {
    threads.emplace_back([&chat, content] {
      const std::vector<Message> messages = {{"user", content}};
      for (int i = 0; i < 2000; ++i) ASSERT_EQ(show(chat.render(messages)), "<«" + content + "»>");
    });
  }
}

std::string render_folder(const TempFolder& folder, const ChatOptions& options = {}) {
  return ChatTemplate::from_folder(folder.path()).value().render(kGreeting, options).text.text;
}

TEST(ChatFiles, TheTemplateIsFoundInEachPlaceAndTheNewestWins) {
  const TempFolder folder;
  EXPECT_FALSE(ChatTemplate::from_folder(folder.path()));
  folder.write("tokenizer_config.json", R"({"chat_template": null})");
  EXPECT_FALSE(ChatTemplate::from_folder(folder.path()));
  folder.write("tokenizer_config.json", R"({"chat_template": "config"})");
  EXPECT_EQ(render_folder(folder), "config");
  folder.write("chat_template.json", R"({"chat_template": "json"})");
  EXPECT_EQ(render_folder(folder), "json");
  folder.write("chat_template.jinja", "jinja\n");
  EXPECT_EQ(render_folder(folder), "jinja");
}

TEST(ChatFiles, TheToolUseTemplateServesChatsWithTools) {
  const TempFolder folder;
  const Json tools = json("[{}]");
  folder.write("tokenizer_config.json", R"({"chat_template": [{"name": "rag", "template": "{{"},
      {"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]})");
  EXPECT_EQ(render_folder(folder), "plain");
  EXPECT_EQ(render_folder(folder, {.tools = &tools}), "tools");

  folder.write("additional_chat_templates/tool_use.jinja", "file");
  EXPECT_EQ(render_folder(folder, {.tools = &tools}), "file");
  EXPECT_THAT([&] { render_folder(folder); }, fails_with("only for tool use"));
}

TEST(ChatFiles, SpecialTokensComeFromEitherFileInEitherShape) {
  const TempFolder folder;
  folder.write("chat_template.jinja",
               "{{ bos_token }}{{ eos_token }}{{ unk_token }}{{ pad_token }}");
  folder.write("special_tokens_map.json", R"({"eos_token": "<old>", "unk_token": "<unk>"})");
  folder.write("tokenizer_config.json", R"({"bos_token": {"content": "<s>"}, "eos_token": "</s>",
      "pad_token": null, "add_bos_token": true, "added_tokens_decoder": {}})");
  EXPECT_EQ(render_folder(folder), "<s></s><unk>");
}

TEST(ChatFiles, AMalformedTemplateNamesItsFile) {
  const TempFolder folder;
  for (const std::string value : {"3", "[3]", "[]", R"([{"name": "default"}])", R"("{% if %}")"}) {
    folder.write("tokenizer_config.json", R"({"chat_template": )" + value + "}");
    EXPECT_THAT([&] { render_folder(folder); }, fails_with("tokenizer_config.json")) << value;
  }
}

}  // namespace
}  // namespace weft
