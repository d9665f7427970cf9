// grammar_probe FOLDER_OR_GGUF answers each line of JSON on stdin with one on stdout. All members
// of a question are optional:
//
//   schema, regex or ebnf   what the content must match
//   tools, choice           in OpenAI's shape; auto, required or a tool's name
//   syntax, reasoning       the number of a CallSyntax; [OPEN, CLOSE]
//   texts                   answered by `accepted`: whether each is allowed as a whole reply
//   walks, phrases          answered by `replies`: those of so many random ones that ended, as
//   parsed
//
// The answer also has `seconds`, to compile. If the grammar is refused, it has only `error`.

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/stopwatch.h"
#include "formats/gguf.h"
#include "grammar/grammar_compiler.h"
#include "support/grammar_walk.h"

namespace weft {
namespace {

constexpr size_t kLongestWalk = 600;

ReplyShape read_shape(const Json& question) {
  using Kind = OutputFormat::Kind;
  ReplyShape shape;
  if (question.contains("schema")) shape.format = {Kind::JsonSchema, question["schema"].dump()};
  if (question.contains("regex")) shape.format = {Kind::Regex, question["regex"]};
  if (question.contains("ebnf")) shape.format = {Kind::Ebnf, question["ebnf"]};
  const std::string choice = question.value("choice", "auto");
  if (choice != "auto") shape.tool_choice = {.kind = ToolChoice::Kind::Named, .name = choice};
  if (choice == "required") shape.tool_choice.kind = ToolChoice::Kind::Required;
  return shape;
}

ReplyRules read_rules(const Json& question) {
  ReplyRules rules;
  rules.start = ReplyStart::Fresh;
  rules.format.calls = question.value("syntax", CallSyntax::None);
  if (question.contains("reasoning")) {
    rules.format.reasoning_open = question["reasoning"][0];
    rules.format.reasoning_close = question["reasoning"][1];
  }
  if (question.contains("tools")) rules.tools = std::make_shared<Json>(question["tools"]);
  return rules;
}

Json parse_reply(const Tokenizer& tokenizer, const ReplyRules& rules,
                 const std::vector<TokenId>& tokens) {
  ReplyParser parser(tokenizer, rules);
  std::vector<ReplyPart> parts;
  for (const TokenId token : tokens) parser.push(token, parts);
  parser.finish(parts);
  std::string content;
  std::string reasoning;
  Json calls = Json::array();
  for (const auto& [kind, text] : parts) {
    if (kind == ReplyPart::Kind::Content) content += text;
    if (kind == ReplyPart::Kind::Reasoning) reasoning += text;
    if (kind == ReplyPart::Kind::Call) calls.push_back(Json::array({text}));
    if (kind == ReplyPart::Kind::Arguments) calls.back().push_back(text);
  }
  return {{"content", content},
          {"reasoning", reasoning},
          {"calls", calls},
          {"raw", tokenizer.decode(tokens)}};
}

Json answer(const Tokenizer& tokenizer, GrammarCompiler& compiler, const Json& question) {
  const TokenId end = tokenizer.eos().value();
  const ReplyRules rules = read_rules(question);
  const Stopwatch watch;
  const std::unique_ptr<Constraint> start = compiler.compile(read_shape(question), rules);
  Json result{
      {"seconds", watch.seconds()}, {"accepted", Json::array()}, {"replies", Json::array()}};
  for (const std::string text : question.value("texts", Json::array())) {
    const std::unique_ptr<Constraint> constraint = start->clone();
    const auto accept = [&](TokenId token) { return constraint->accept(token); };
    result["accepted"].push_back(std::ranges::all_of(tokenizer.encode(text), accept) &&
                                 accept(end));
  }
  GrammarWalker walker(tokenizer, end, question.value("phrases", std::vector<std::string>()));
  for (int i = 0; i < question.value("walks", 0); ++i) {
    if (const auto tokens = walker.walk(*start->clone(), kLongestWalk)) {
      result["replies"].push_back(parse_reply(tokenizer, rules, *tokens));
    }
  }
  return result;
}

void serve(const std::filesystem::path& path) {
  const Tokenizer tokenizer = path.extension() == ".gguf" ? Tokenizer::from_gguf(GgufFile(path))
                                                          : Tokenizer::from_folder(path);
  GrammarCompiler compiler(tokenizer, tokenizer.size(), {tokenizer.eos().value()});
  for (std::string line; std::getline(std::cin, line); std::cout << '\n' << std::flush) {
    try {
      std::cout << answer(tokenizer, compiler, Json::parse(line));
    } catch (const std::exception& error) {
      std::cout << Json{{"error", error.what()}};
    }
  }
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) try {
  weft::act_as_grammar_helper_if_asked(argc, argv);
  if (argc != 2) throw std::invalid_argument("usage: grammar_probe FOLDER_OR_GGUF");
  weft::serve(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
