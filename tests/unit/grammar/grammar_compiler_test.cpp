#include "grammar/grammar_compiler.h"

#include <sys/wait.h>

#include <atomic>
#include <nlohmann/json.hpp>
#include <thread>

#include "support/expect_error.h"
#include "unit/text/tokenizer_files.h"

namespace weft {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Kind = OutputFormat::Kind;

constexpr int kModelVocabulary = kTinySize + 40;  // Models pad theirs.

// A text of n letters can be read in exponentially many ways.
constexpr const char* kAmbiguous = "root ::= s \"!\"\ns ::= s s s | s s | [a-z]";

// Its alternatives combine in 2^40 ways.
std::string endless_schema() {
  std::string parts = "true";
  for (int i = 0; i < 40; ++i) parts += R"(, {"anyOf": [{"minimum": 0}, {"maximum": 9}]})";
  return R"({"type": "null", "allOf": [)" + parts + "]}";
}

ReplyShape shape_of(Kind kind, std::string source) {
  ReplyShape shape;
  shape.format = {kind, std::move(source)};
  return shape;
}

ReplyRules rules_with_tool(bool is_strict) {
  ReplyRules rules;
  rules.format.calls = CallSyntax::Hermes;
  const std::string tools =
      fmt::format(R"([{{"function": {{"name": "f", "strict": {}}}}}])", is_strict);
  rules.tools = std::make_shared<Json>(parse_json(tools, "tools"));
  return rules;
}

std::vector<TokenId> allowed(Constraint& constraint) {
  std::vector<uint32_t> mask((kModelVocabulary + 31) / 32, ~0U);
  EXPECT_TRUE(constraint.fill(mask));
  std::vector<TokenId> tokens;
  for (TokenId token = 0; token < std::ssize(mask) * 32; ++token) {
    if (mask[token / 32] >> token % 32 & 1) tokens.push_back(token);
  }
  return tokens;
}

bool accept_bytes(Constraint& constraint, std::string_view text) {
  return std::ranges::all_of(text, [&](unsigned char byte) { return constraint.accept(byte); });
}

class Grammars : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a helper is left"; }

  GrammarCompiler compiler(const GrammarLimits& limits = {}) const {
    return {tokenizer_, kModelVocabulary, {kEos}, limits};
  }

  std::unique_ptr<Constraint> compile(Kind kind, const std::string& source,
                                      const GrammarLimits& limits = {}) const {
    return compiler(limits).compile(shape_of(kind, source), {});
  }

 private:
  Tokenizer tokenizer_ = tiny_tokenizer();
};

TEST_F(Grammars, AMaskHasEveryTokenThatFitsAndTheEndOnlyWhereTheTextIsWhole) {
  const auto constraint = compile(Kind::Regex, "ab?");
  EXPECT_THAT(allowed(*constraint), ElementsAre('a', kLetterA, kAb));
  EXPECT_FALSE(constraint->accept(kEos));
  EXPECT_FALSE(constraint->accept(kAa));
  ASSERT_TRUE(constraint->accept(kLetterA));
  EXPECT_THAT(allowed(*constraint), ElementsAre('b', kLetterB, kEos));
  ASSERT_TRUE(constraint->accept(kEos));
  EXPECT_THAT(allowed(*constraint), IsEmpty());
  EXPECT_FALSE(constraint->accept('b'));
  EXPECT_THAT(constraint->failure(), IsEmpty());
}

TEST_F(Grammars, AClassOfWideCharactersIsNotMistakenForOneOfBytes) {
  // U+0162 ends in the byte of b.
  const auto constraint = compile(Kind::Ebnf, R"(root ::= "0" more [\u0162-\u0163] "!"
                                                 more ::= "a" more | "")");
  ASSERT_TRUE(constraint->accept('0'));
  EXPECT_THAT(allowed(*constraint), ElementsAre('a', 0xc5, kLetterA, kAa));
}

TEST_F(Grammars, DraftsCanBeTakenBackEvenPastTheEndAndClonesGoTheirOwnWay) {
  const auto constraint = compile(Kind::Ebnf, R"-(root ::= "(" root ")" | "x")-");
  ASSERT_TRUE(constraint->accept('('));
  const auto clone = constraint->clone();
  ASSERT_TRUE(accept_bytes(*constraint, "x)") && constraint->accept(kEos));
  EXPECT_THAT(allowed(*clone), ElementsAre('(', 'x'));
  constraint->rewind(2);
  EXPECT_THAT(allowed(*constraint), ElementsAre(')'));
}

TEST_F(Grammars, NoTextAllowsAControlTokenOrPadding) {
  const auto constraint = compile(Kind::Ebnf, "root ::= [^x]+");
  EXPECT_THAT(allowed(*constraint), testing::Each(testing::AnyOf(testing::Lt(kBos), kThink)));
  for (const TokenId token : {TokenId{kBos}, TokenId{kTinySize}, kModelVocabulary, -1}) {
    EXPECT_FALSE(constraint->accept(token));
  }
}

TEST_F(Grammars, AJsonObjectIsNoOtherValue) {
  const auto constraint = compile(Kind::JsonObject, "");
  EXPECT_THAT(allowed(*constraint), ElementsAre('{'));
  EXPECT_TRUE(accept_bytes(*constraint, R"({"a": [1, {"b": null}]})"));
  EXPECT_THAT(allowed(*constraint), ElementsAre(kEos));
}

TEST_F(Grammars, ReasoningIsFreeButMustBeClosedBeforeTheAnswer) {
  ReplyRules rules;
  rules.format.reasoning_open = "<think>";
  rules.format.reasoning_close = "</think>";
  rules.start = ReplyStart::Fresh;
  const ReplyShape shape = shape_of(Kind::Regex, "7");
  const auto fresh = compiler().compile(shape, rules);
  EXPECT_THAT(allowed(*fresh), ElementsAre(' ', kSpace, kThink));  // The first space is dropped.

  rules.start = ReplyStart::Reasoning;
  const auto reasoning = compiler().compile(shape, rules);
  ASSERT_TRUE(accept_bytes(*reasoning, "Is it {8}? </thin"));
  EXPECT_FALSE(reasoning->accept(kEos));
  ASSERT_TRUE(accept_bytes(*reasoning, "k>\n\n"));
  EXPECT_THAT(allowed(*reasoning), ElementsAre('7'));
}

TEST_F(Grammars, CallsNeedOneOnlyIfTheyAreDemandedOrStrict) {
  ReplyShape shape;
  EXPECT_FALSE(needs_grammar(shape, rules_with_tool(false)));
  EXPECT_TRUE(needs_grammar(shape, rules_with_tool(true)));
  shape.tool_choice.kind = ToolChoice::Kind::None;
  EXPECT_FALSE(needs_grammar(shape, rules_with_tool(true)));
  shape.tool_choice.kind = ToolChoice::Kind::Named;
  shape.tool_choice.name = "g";
  EXPECT_TRUE(needs_grammar(shape, rules_with_tool(false)));
  EXPECT_THAT([&] { compiler().compile(shape, rules_with_tool(false)); }, fails_with("\"g\""));
  EXPECT_THAT([&] { compiler().compile(shape, {}); }, fails_with("no tools"));
}

TEST_F(Grammars, BadRulesAreRefusedWithTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"root ::= \"a\"\nb ::= c", "line 2"},
      {"start ::= \"a\"", "root"},
      {"root ::= Token(262)", "Token"},
      {"root[max_tokens=2] ::= [a-z]*", "attributes"},
      {"root ::= a \"c\"\na ::= \"a\" (= \"b\")", "lookahead"},
      {"root ::= root", "no token"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { compile(Kind::Ebnf, bad.first); }, fails_with(bad.second));
  }
  EXPECT_THAT(allowed(*compile(Kind::Ebnf, "root ::= \"Token(=\" [(=] # Token")), ElementsAre('T'));
}

TEST_F(Grammars, EachLimitOfCompilingIsNamedWhenItIsPassed) {
  const std::string schema = endless_schema();
  EXPECT_THAT([&] { compile(Kind::JsonSchema, schema, {.source_bytes = 99}); },
              fails_with("at most 99"));
  EXPECT_THAT([&] { compile(Kind::JsonSchema, schema, {.compile_seconds = 0.05}); },
              fails_with("0.05 seconds"));
  EXPECT_THAT([&] { compile(Kind::JsonSchema, schema, {.compile_bytes = 1 << 20}); },
              fails_with("1 MiB"));
  EXPECT_THAT([&] { compile(Kind::Regex, "a", {.compiled_bytes = 10}); }, fails_with("tables"));
}

TEST_F(Grammars, AStackOverflowEndsOnlyTheHelper) {
  std::string schema = R"({"$ref": "#/chain/0", "chain": [)";
  for (int i = 1; i <= 50000; ++i)
    schema += fmt::format(R"({{"items":{{"$ref":"#/chain/{}"}}}},)", i);
  schema += "true]}";
  EXPECT_THAT([&] { compile(Kind::JsonSchema, schema, {.source_bytes = schema.size()}); },
              fails_with("crashed"));
}

TEST_F(Grammars, OneCompilesWhileAnotherIsStuckAndThatOneEndsWhenAbandoned) {
  GrammarCompiler shared = compiler({.compile_seconds = 600});
  std::atomic<bool> has_begun = false;
  std::atomic<bool> is_abandoned = false;
  const std::jthread stuck([&] {
    const auto ask = [&] {
      has_begun = true;
      return is_abandoned.load();
    };
    EXPECT_THAT([&] { shared.compile(shape_of(Kind::JsonSchema, endless_schema()), {}, ask); },
                fails_with("no longer wanted"));
  });
  while (!has_begun) std::this_thread::yield();
  EXPECT_THAT(allowed(*shared.compile(shape_of(Kind::Regex, "x"), {})), ElementsAre('x'));
  is_abandoned = true;
}

TEST_F(Grammars, TheCacheKeepsWhatFitsInIt) {
  // Only a helper that is at work is ever asked about.
  const auto needs_helper = [](GrammarCompiler& grammars, const char* pattern) {
    bool was_asked = false;
    grammars.compile(shape_of(Kind::Regex, pattern), {}, [&] { return !(was_asked = true); });
    return was_asked;
  };
  GrammarCompiler roomy = compiler();
  EXPECT_TRUE(needs_helper(roomy, "x"));
  EXPECT_TRUE(needs_helper(roomy, "y"));
  EXPECT_FALSE(needs_helper(roomy, "x"));

  GrammarCompiler small = compiler({.cache_bytes = 8000});
  EXPECT_TRUE(needs_helper(small, "x"));
  EXPECT_FALSE(needs_helper(small, "x"));
  for (int i = 0; i < 30; ++i) needs_helper(small, std::to_string(i).c_str());
  EXPECT_TRUE(needs_helper(small, "x"));
}

void expect_to_give_up(Constraint& constraint) {
  for (int i = 0; i < 100000 && constraint.accept('a'); ++i) allowed(constraint);
  EXPECT_THAT(constraint.failure(), HasSubstr("too costly"));
  EXPECT_THAT(allowed(constraint), IsEmpty());
  constraint.rewind(1);
  EXPECT_FALSE(constraint.accept('a'));
}

TEST_F(Grammars, AReplyThatGrowsTooSlowFailsAndTheNextRequestStartsAfresh) {
  GrammarCompiler grammars = compiler({.burst_seconds = 0.1, .mask_seconds = 0.001});
  const ReplyShape shape = shape_of(Kind::Ebnf, kAmbiguous);
  const auto first = grammars.compile(shape, {});
  const auto sibling = first->clone();
  expect_to_give_up(*first);
  EXPECT_FALSE(sibling->accept('a'));  // Or each of a request's replies could hold up a step.
  EXPECT_TRUE(accept_bytes(*grammars.compile(shape, {}), "abc!"));
}

TEST_F(Grammars, AReplyThatGrowsTooLargeFails) {
  expect_to_give_up(*compile(Kind::Regex, "a*", {.match_bytes = 100000}));
}

TEST_F(Grammars, WorkIsInterruptedInTheMiddleOfOneToken) {
  // Left alone, XGrammar would take many seconds to read this token, and then accept it.
  const std::string added = fmt::format(R"([{{"id": 262, "content": "</s>", "special": true}},
                                            {{"id": 263, "content": "1{}"}}])",
                                        std::string(1000, 'z'));
  const Tokenizer tokenizer = tiny_tokenizer({{"added_tokens", added}, {"post_processor", "null"}});
  GrammarCompiler grammars(tokenizer, tokenizer.size(), {262}, {.burst_seconds = 0.1});
  const char* rules = R"(root ::= "0" one s | "2" one
                         one ::= "1" | ""
                         s ::= s s s | s s | "z")";
  const auto constraint = grammars.compile(shape_of(Kind::Ebnf, rules), {});
  ASSERT_TRUE(constraint->accept('0'));
  EXPECT_FALSE(constraint->accept(263));
  EXPECT_THAT(constraint->failure(), HasSubstr("too costly"));
}

}  // namespace
}  // namespace weft
