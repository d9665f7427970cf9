#include "text/reply/reply_parser.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "text/utf8.h"
#include "tokenizer_files.h"

namespace weft {
namespace {

using enum CallSyntax;
using Parts = std::vector<ReplyPart>;

constexpr std::string_view kTools = R"([
  {"type": "function", "function": {"name": "f", "parameters": {
    "$defs": {"word": {"type": "string"}, "loop": {"anyOf": [{"$ref": "#/$defs/loop"}]}},
    "properties": {
      "s": {"type": "string"}, "n": {"type": "integer"}, "b": {"type": "boolean"},
      "maybe": {"anyOf": [{"type": "string"}, {"type": "null"}]},
      "choice": {"enum": ["1", "2"]},
      "word": {"$ref": "#/$defs/word"}, "loop": {"$ref": "#/$defs/loop"}}}}},
  {"type": "function", "function": {"name": "g"}}])";

// The tiny tokenizer with some markers as tokens. The rest have to be spelled.
Tokenizer tokenizer_with_markers() {
  std::string added = R"([{"id": 262, "content": "<s>", "special": true})";
  int id = 263;
  for (const std::string_view marker :
       {"<think>", "</think>", "<tool_call>", "</tool_call>", "[TOOL_CALLS]", "[ARGS]", "[THINK]",
        "[/THINK]", "<|channel>", "<channel|>", "<|\"|>", "<|python_tag|>", "<|start|>",
        "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>", "<|call|>", "<|return|>"}) {
    added += fmt::format(R"(, {{"id": {}, "content": {}, "special": {}, "normalized": false}})", id,
                         quote_json(marker), id > 266);
    ++id;
  }
  return tiny_tokenizer({{"added_tokens", added + "]"}, {"pre_tokenizer", "null"}});
}

// Content as it is, (reasoning), and `name` before arguments.
std::string show(const Parts& parts) {
  std::string text;
  for (const auto& [kind, part] : parts) {
    if (kind == ReplyPart::Kind::Reasoning) {
      text += "(" + part + ")";
    } else if (kind == ReplyPart::Kind::Call) {
      text += "`" + part + "`";
    } else {
      text += kind == ReplyPart::Kind::Arguments ? part + "|" : part;
    }
  }
  return text;
}

class ReplyParserTest : public testing::Test {
 protected:
  void use(CallSyntax syntax, const char* open = "", const char* close = "") {
    rules.format = {.calls = syntax, .reasoning_open = open, .reasoning_close = close};
    rules.start = ReplyStart::Fresh;
    rules.tools = std::make_shared<const Json>(parse_json(kTools, "the tools"));
  }

  std::string parse(const std::vector<TokenId>& tokens, bool finishes = true) {
    ReplyParser parser(tokenizer, rules);
    parts.clear();
    for (const TokenId token : tokens) parser.push(token, parts);
    if (finishes) parser.finish(parts);
    stopped = parser.stopped();
    stop_string = parser.stop_string();
    reasoning_tokens = parser.reasoning_tokens();
    return show(parts);
  }

  std::string parse(std::string_view reply) { return parse(tokenizer.encode(reply)); }
  std::string so_far(std::string_view reply) { return parse(tokenizer.encode(reply), false); }
  // With no marker as its token.
  std::string spelled(std::string_view reply) { return parse({reply.begin(), reply.end()}, true); }

  std::string xml_value(std::string_view key, std::string_view text) {
    parse(fmt::format("<tool_call>\n<function=f>\n<parameter={}>\n{}\n</parameter>\n</function>",
                      key, text));
    return Json::parse(parts.at(1).text).at(key).dump();
  }

  const Tokenizer tokenizer = tokenizer_with_markers();
  ReplyRules rules;
  Parts parts;
  bool stopped = false;
  std::optional<std::string> stop_string;
  int reasoning_tokens = 0;
};

TEST_F(ReplyParserTest, ReasoningLosesOnlyTheNewlinesAroundIt) {
  use(None, "<think>", "</think>");
  EXPECT_EQ(parse("\n<think>\n x\n\ny \n</think>\n\n  z\n"), "( x\n\ny )  z\n");
  EXPECT_EQ(parse("<think>xy</think>z"), "(xy)z");
  EXPECT_EQ(reasoning_tokens, 4);
  EXPECT_EQ(parse("<think>cut\n"), "(cut\n)");
  rules.start = ReplyStart::Reasoning;
  EXPECT_EQ(parse("x\n</think>\n\ny"), "(x)y");
  use(None, "[THINK]", "[/THINK]");
  EXPECT_EQ(parse("[THINK]\nx\n[/THINK]\ny"), "(\nx\n)\ny");
}

TEST_F(ReplyParserTest, AnAnswerMayMentionTheMarkersOfReasoning) {
  use(None, "<think>", "</think>");
  EXPECT_EQ(parse("\nUse <think> and </think>."), "\nUse <think> and </think>.");
  rules.start = ReplyStart::Answer;
  EXPECT_EQ(parse("<think>x</think>"), "<think>x</think>");
}

TEST_F(ReplyParserTest, GemmasLabelIsNoPartOfItsReasoning) {
  use(Gemma, "<|channel>", "<channel|>");
  EXPECT_EQ(parse("<|channel>thought\nx<channel|>y<|channel>thought\nz"), "(x)y(z)");
  EXPECT_EQ(parse("<|channel>thou art<channel|>y<channel|>"), "(thou art)y");
  EXPECT_EQ(parse("<|channel>\nx<channel|>"), "(x)");
}

TEST_F(ReplyParserTest, TextThatSpellsAMarkersTokenIsText) {
  use(MistralArgs, "[THINK]", "[/THINK]");
  const std::string reply = "[THINK]x[/THINK][TOOL_CALLS]f[ARGS]{}";
  EXPECT_EQ(parse(reply), "(x)`f`{}|");
  EXPECT_EQ(spelled(reply), reply);
}

TEST_F(ReplyParserTest, CallsAreLookedForOnlyWithToolsAndOutsideReasoning) {
  const std::string call = R"(<tool_call>{"name": "g"}</tool_call>)";
  use(Hermes, "<think>", "</think>");
  EXPECT_EQ(parse("<think>" + call + "</think>" + call), "(" + call + ")`g`{}|");
  rules.tools = nullptr;
  EXPECT_EQ(parse(call), call);
}

TEST_F(ReplyParserTest, JsonCallsMayStrayFromTheTemplatesForm) {
  use(Hermes);
  for (const char* body : {R"({"arguments": {"n": 1}, "name": "f"}</tool_call>)",
                           R"({"name": "f", "arguments": "{\"n\": 1}"}</tool_call>)",
                           R"({"type":"function","id":7,"name":"\u0066","parameters":{"n": 1}})",
                           R"([{"name": "f", "arguments": {"n": 1}, "id": "x"}] </tool_call> )",
                           R"({"name": "f", "arguments": {"n": 1}</tool_call>)"}) {
    EXPECT_EQ(parse(std::string("<tool_call>") + body), R"(`f`{"n": 1}|)") << body;
  }
  EXPECT_EQ(parse(R"(<tool_call>{"name": "unknown", "arguments": null})"), "`unknown`{}|");
}

TEST_F(ReplyParserTest, TextAroundCallsIsContent) {
  use(Hermes);
  const std::string call = "\n<tool_call>\n{\"name\": \"g\"}\n</tool_call>";
  EXPECT_EQ(parse("x" + call + call + "\ny" + call + "\n"), "x`g`{}|`g`{}|\ny`g`{}|");
}

TEST_F(ReplyParserTest, WhatIsNoCallAfterAllIsContentToTheLastByte) {
  const std::pair<CallSyntax, const char*> replies[] = {
      {Hermes, "x\n<tool_call> is a tag, as is </tool_call>\n"},
      {Hermes, R"(<tool_call>{"name": "two words", "arguments": {}}</tool_call>)"},
      {Hermes, R"(<tool_call>{"name": "f", "arguments": [1]}</tool_call>)"},
      {Hermes, R"(<tool_call><tool_call>{"arguments": {}}</tool_call>)"},
      {Hermes, R"(<tool_call>{"name": "f", "argu)"},
      {QwenXml, "<tool_call>\n<function=f>\nno\n</function>\n</tool_call>"},
      {QwenXml, "Write <function=h></function> or <func"},
      {Llama, "\n{\"name\": \"Alice\", \"parameters\": {}}"},
      {Llama, R"(Say {"name": "f", "parameters": {}})"},
      {Llama, "<|python_tag|>print(1)"},
      {MistralList, "[TOOL_CALLS][]"},
      {MistralArgs, "[TOOL_CALLS]I cannot do {that}"},
      {Phi, "<|tool_call|>[[<|/tool_call|><|tool_"},
      {Gemma, "<|tool_call>f{}<tool_call|>"}};
  for (const auto& [syntax, reply] : replies) {
    use(syntax);
    EXPECT_EQ(parse(reply), reply);
  }
}

TEST_F(ReplyParserTest, ArgumentsStreamAndStayOpenIfTheReplyIsCut) {
  const std::pair<CallSyntax, const char*> replies[] = {
      {Hermes, R"(<tool_call>{"name": "f", "arguments": {"s": "x\"y)"},
      {Llama, R"({"name": "f", "parameters": {"s": "x\"y)"},
      {QwenXml, "<tool_call>\n<function=f>\n<parameter=s>\nx\"y"},
      {MistralArgs, R"([TOOL_CALLS]f[CALL_ID]123456789[ARGS]{"s": "x\"y)"},
      {Gemma, R"(<|tool_call>call:f{s: <|"|>x"y)"},
      {Harmony, R"( to=functions.f<|channel|>commentary<|message|>{"s": "x\"y)"}};
  for (const auto& [syntax, reply] : replies) {
    use(syntax);
    EXPECT_THAT(so_far(reply), testing::MatchesRegex(R"(`f`\{"s": ?"x\\"y\|)"));
    EXPECT_EQ(parse(reply), so_far(reply));
  }
  use(QwenXml);
  EXPECT_EQ(parse("<function=f><parameter=n>\n12\n</para"), R"(`f`{"n": "12\n</para|)");
  use(Gemma);
  EXPECT_EQ(parse("<|tool_call>call:f{n:12"), R"(`f`{"n":12|)");
}

TEST_F(ReplyParserTest, LlamaCallsWithOrWithoutItsTag) {
  use(Llama);
  EXPECT_EQ(parse(R"({"name": "f", "parameters": {}}; {"name": "g", "parameters": {}})"),
            "`f`{}|`g`{}|");
  EXPECT_EQ(parse(R"(x<|python_tag|>{"name": "h", "parameters": {}})"), "x`h`{}|");
  EXPECT_EQ(so_far(R"({"city": "Os)"), R"({"city": "Os)");
}

TEST_F(ReplyParserTest, TheSchemaGivesAnXmlValueItsType) {
  use(QwenXml);
  EXPECT_EQ(xml_value("s", "12"), R"("12")");
  EXPECT_EQ(xml_value("n", " 12 "), "12");
  EXPECT_EQ(xml_value("n", "twelve"), R"("twelve")");
  EXPECT_EQ(xml_value("n", std::string_view("1\0x", 3)), R"("1\u0000x")");
  EXPECT_EQ(xml_value("b", "False"), "false");
  EXPECT_EQ(xml_value("maybe", "None"), "null");
  EXPECT_EQ(xml_value("maybe", "12"), R"("12")");
  EXPECT_EQ(xml_value("maybe", R"("x")"), R"("\"x\"")");
  EXPECT_EQ(xml_value("choice", "1"), R"("1")");
  EXPECT_EQ(xml_value("word", "[]"), R"("[]")");
  EXPECT_EQ(xml_value("loop", "[]"), "[]");
  EXPECT_EQ(xml_value("unlisted", "1.5"), "1.5");
}

TEST_F(ReplyParserTest, AnXmlCallMayLackSomeOfItsTags) {
  use(QwenXml);
  EXPECT_EQ(parse("<function=g>\n</function>\n</tool_call>"), "`g`{}|");
  EXPECT_EQ(parse("<tool_call><function=f><parameter=n>1</parameter>\n</tool_call>"),
            R"(`f`{"n": 1}|)");
}

TEST_F(ReplyParserTest, GemmasArgumentsMayBeBareOrJson) {
  use(Gemma);
  EXPECT_EQ(parse(R"(<|tool_call>call:f{ids[]:[1, x:y], "s": "a,\"}", <|"|>k<|"|>:None})"),
            R"(`f`{"ids[]":[1,"x:y"],"s":"a,\"}","k":null}|)");
}

TEST_F(ReplyParserTest, HarmonysHeadersSortItsMessages) {
  use(Harmony);
  EXPECT_EQ(parse("<|channel|>analysis<|message|>x<|end|>"
                  "<|start|>assistant<|channel|>commentary<|message|>y<|end|>"
                  "<|start|>assistant<|channel|>commentary to=functions.f <|constrain|>json"
                  "<|message|>{}<|call|>"
                  "<|start|>assistant to=functions.g<|channel|>analysis<|message|><|end|>"),
            "(x)y`f`{}|`g`{}|");
  EXPECT_EQ(reasoning_tokens, 3);
  EXPECT_EQ(parse("<|channel|>analysis to=python code<|message|>1+1"), "(1+1)");
  EXPECT_EQ(parse("<|channel|>analysis<|message|>x<|end|><|start|>assistant<|channel|>fi"), "(x)");
  EXPECT_EQ(parse("<|channel|>final No marker."), "No marker.");
  EXPECT_EQ(so_far("to be"), "to be");
  rules.start = ReplyStart::Continued;
  EXPECT_EQ(parse(" to=x"), " to=x");
}

TEST_F(ReplyParserTest, StopStringsCountOnlyInContent) {
  use(Hermes, "<think>", "</think>");
  rules.stop = {"never", "END", "\n"};
  EXPECT_EQ(parse("<think>\nEND\n</think>\n\nxEN\n<tool_call>\n"
                  R"({"name": "f", "arguments": {"s": "END"}}</tool_call>DyENDz)"),
            R"((END)xEN`f`{"s": "END"}|Dy)");
  EXPECT_EQ(stop_string, "END");
}

TEST_F(ReplyParserTest, AStopStringThatEndsTooEarlyIsPassedOver) {
  rules.stop = {"xx"};
  ReplyParser parser(tokenizer, rules);
  for (const bool may_stop : {false, false, false, true}) {
    EXPECT_FALSE(parser.stopped());
    parser.push('x', parts, may_stop);
  }
  EXPECT_TRUE(parser.stopped());
  EXPECT_EQ(show(parts), "xx");
}

TEST_F(ReplyParserTest, AReplyOfOneCallEndsWithIt) {
  rules.one_call = true;
  use(MistralList);
  EXPECT_EQ(parse(R"([TOOL_CALLS][{"name": "f", "arguments": {}}, {"name": "g"}] x)"), "`f`{}|");
  EXPECT_TRUE(stopped);
  EXPECT_EQ(stop_string, std::nullopt);
}

TEST_F(ReplyParserTest, ControlTokensThatMeanNothingAreShownOnRequest) {
  use(None, "[THINK]", "[/THINK]");
  EXPECT_EQ(parse("[THINK]x[/THINK]<s>y[/THINK]"), "(x)y");
  rules.show_control_tokens = true;
  EXPECT_EQ(parse("[THINK]x[/THINK]<s>y[/THINK]"), "(x)<s>y[/THINK]");
}

TEST_F(ReplyParserTest, HarmonyIsNotEndedByTheEndOfAMessage) {
  const auto id = [&](const char* text) { return *tokenizer.find(text); };
  EXPECT_THAT(reply_end_tokens({.calls = Harmony}, tokenizer, {id("<|end|>"), id("<|return|>")}),
              testing::ElementsAre(id("<|return|>"), id("<|call|>")));
}

TEST_F(ReplyParserTest, NoJumbleOfMarkupBreaksItOrLosesText) {
  const std::vector<std::string_view> pieces = {// clang-format off
      "<tool_call>", "</tool_call>", "<think>", "</think>", "[TOOL_CALLS]", "[ARGS]", "[CALL_ID]",
      "<|tool_call>", "<|tool_call>call:f{", "<tool_call|>", "<|\"|>", "<|tool_call|>", "<|start|>",
      "<|channel|>", " to=functions.f<|message|>", "<|end|>", "<function=f>", "</function>",
      "<parameter=s>", "<parameter=n>", "</parameter>", R"({"name": "f", "arguments": {)",
      R"({"arguments": {)", R"("name": "g")", "{", "}", "[", "]", "\"", "\\", ":", ",", "\n", " ",
      "<", "f", "Z", "Z", "Z"};
  // clang-format on
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::vector<std::vector<TokenId>> encoded = {{0xe2}, {0x82}};
  for (const std::string_view piece : pieces) encoded.push_back(tokenizer.encode(piece));

  for (const CallSyntax syntax : {Hermes, QwenXml, Llama, MistralArgs, Phi, Gemma, Harmony}) {
    use(syntax, "<think>", "</think>");
    int calls = 0;
    for (int trial = 0; trial < 1'500; ++trial) {
      std::vector<TokenId> tokens;
      for (size_t n = random() % 24; n > 0; --n) {
        std::ranges::copy(encoded[random() % encoded.size()], std::back_inserter(tokens));
      }
      const std::string shown = parse(tokens);
      SCOPED_TRACE(tokenizer.decode(tokens));
      for (size_t i = 0; i < parts.size(); ++i) {
        ASSERT_TRUE(is_valid_utf8(parts[i].text));
        const bool follows_call = i > 0 && parts[i - 1].kind == ReplyPart::Kind::Call;
        ASSERT_TRUE(parts[i].kind != ReplyPart::Kind::Arguments || follows_call);
        calls += follows_call;
      }
      // Only a Harmony header and Mistral's call id are meant to be dropped.
      if (syntax == Harmony || syntax == MistralArgs) continue;
      ASSERT_EQ(std::ranges::count(shown, 'Z'), std::ranges::count(tokens, 'Z')) << shown;
    }
    EXPECT_GT(calls, 5) << static_cast<int>(syntax);
  }
}

}  // namespace
}  // namespace weft
