#include "text/jinja/parser.h"

#include <utility>

#include "base/error.h"
#include "text/jinja/expression_parser.h"

namespace weft::jinja {
namespace {

constexpr size_t kMaxSource = 1 << 20;

class Parser {
 public:
  Parser(std::string_view source, Program& program)
      : tokens_(source), program_(program), expressions_(tokens_, program) {}

  // Reads up to the name of a tag that is one of `ends`, or to the end if there are none.
  Block block(std::initializer_list<std::string_view> ends) {
    const ExpressionParser::Level level(expressions_);
    Block statements;
    while (!tokens_.at(TokenKind::kEnd)) {
      const Token& token = tokens_.next();
      if (token.kind != TokenKind::kBlockBegin) {
        statements.push_back(output(token));
        continue;
      }
      for (const std::string_view end : ends) {
        if (tokens_.at(end)) return statements;
      }
      statements.push_back(statement());
      tokens_.expect_tag_end();
    }
    if (ends.size() > 0) tokens_.fail_expecting(fmt::format("'{}'", *ends.begin()));
    return statements;
  }

 private:
  Statement* make(Action action) {
    program_.statements.push_back(
        std::make_unique<Statement>(Statement{.action = action, .line = tokens_.peek().line}));
    return program_.statements.back().get();
  }

  // The rest of an opening tag, and the statements after it.
  Block body(std::initializer_list<std::string_view> ends) {
    tokens_.accept(":");
    tokens_.expect_tag_end();
    return block(ends);
  }

  Block closed_body(std::string_view end) {
    Block statements = body({end});
    tokens_.next();
    return statements;
  }

  const Statement* output(const Token& opening) {
    Statement* node = make(Action::kOutput);
    if (opening.kind == TokenKind::kData) {
      node->value = expressions_.literal(Text(opening.text));
    } else {
      node->value = expressions_.tuple();
      tokens_.expect_tag_end();
    }
    return node;
  }

  const Statement* statement() {
    if (tokens_.accept("if")) return if_statement();
    if (tokens_.accept("for")) return for_statement();
    if (tokens_.accept("set")) return set_statement();
    if (tokens_.accept("macro")) return macro_statement();
    if (tokens_.accept("call")) return call_statement();
    if (tokens_.accept("filter")) return filter_statement();
    if (tokens_.accept("with")) return with_statement("endwith");
    // transformers marks the assistant's text with this for training. It only makes a scope.
    if (tokens_.accept("generation")) return with_statement("endgeneration");
    const int line = tokens_.peek().line;
    const std::string& tag = tokens_.expect_name();
    if (!in_loop_ || (tag != "break" && tag != "continue"))
      fail_at(line, fmt::format("the tag '{:.40}' is unknown or out of place", tag));
    return make(tag == "break" ? Action::kBreak : Action::kContinue);
  }

  const Statement* if_statement() {
    Statement* node = make(Action::kIf);
    do {
      Statement* branch = make(Action::kIf);
      branch->value = expressions_.tuple(false);
      branch->body = body({"endif", "elif", "else"});
      node->branches.push_back(branch);
    } while (tokens_.accept("elif"));
    if (tokens_.accept("else")) node->otherwise = body({"endif"});
    tokens_.next();
    return node;
  }

  const Statement* for_statement() {
    Statement* node = make(Action::kFor);
    node->target = expressions_.target();
    tokens_.expect("in");
    node->value = expressions_.tuple(false);
    if (tokens_.accept("if")) node->condition = expressions_.expression();
    if (tokens_.at("recursive")) fail_at(node->line, "recursive loops are not supported");
    const int loop_uses = expressions_.uses(kLoopSymbol);
    const bool was_in_loop = std::exchange(in_loop_, true);
    node->body = body({"endfor", "else"});
    in_loop_ = was_in_loop;
    node->looks_ahead = expressions_.uses(kLoopSymbol) > loop_uses;
    if (tokens_.accept("else")) node->otherwise = body({"endfor"});
    tokens_.next();
    return node;
  }

  const Statement* set_statement() {
    Statement* node = make(Action::kSet);
    node->target = expressions_.target();
    if (tokens_.accept("=")) {
      node->value = expressions_.tuple();
    } else {
      node->action = Action::kSetBlock;
      node->value = expressions_.block_filters(false);
      node->body = closed_body("endset");
    }
    return node;
  }

  const Statement* filter_statement() {
    Statement* node = make(Action::kFilter);
    node->value = expressions_.block_filters(true);
    node->body = closed_body("endfilter");
    return node;
  }

  const Statement* with_statement(std::string_view end) {
    Statement* node = make(Action::kWith);
    while (!tokens_.at(TokenKind::kTagEnd)) {
      if (!node->parameters.empty()) tokens_.expect(",");
      const Expression* target = expressions_.target();
      tokens_.expect("=");
      node->parameters.push_back({target, expressions_.expression()});
    }
    node->body = closed_body(end);
    return node;
  }

  const Statement* macro_statement() {
    Statement* node = make(Action::kMacro);
    node->target = expressions_.name();
    signature(*node);
    callable_body(*node, "endmacro");
    return node;
  }

  const Statement* call_statement() {
    Statement* node = make(Action::kCall);
    if (tokens_.at("(")) signature(*node);
    node->value = expressions_.expression();
    if (node->value->form != Form::kCall) fail_at(node->line, "the call tag needs a call");
    callable_body(*node, "endcall");
    return node;
  }

  void signature(Statement& node) {
    tokens_.expect("(");
    while (!tokens_.accept(")")) {
      if (!node.parameters.empty()) tokens_.expect(",");
      const Expression* name = expressions_.name();
      node.parameters.push_back({name, tokens_.accept("=") ? expressions_.expression() : nullptr});
    }
  }

  void callable_body(Statement& node, std::string_view end) {
    const int varargs_uses = expressions_.uses(kVarargsSymbol);
    const int kwargs_uses = expressions_.uses(kKwargsSymbol);
    const bool was_in_loop = std::exchange(in_loop_, false);
    node.body = closed_body(end);
    in_loop_ = was_in_loop;
    node.takes_varargs = expressions_.uses(kVarargsSymbol) > varargs_uses;
    node.takes_kwargs = expressions_.uses(kKwargsSymbol) > kwargs_uses;
  }

  TokenStream tokens_;
  Program& program_;
  ExpressionParser expressions_;
  bool in_loop_ = false;
};

}  // namespace

Program::Program() {
  symbols.emplace("loop", kLoopSymbol);
  symbols.emplace("caller", kCallerSymbol);
  symbols.emplace("varargs", kVarargsSymbol);
  symbols.emplace("kwargs", kKwargsSymbol);
}

Program::~Program() = default;

std::shared_ptr<const Program> parse(std::string_view source) {
  if (source.size() > kMaxSource)
    fail("the chat template has {} bytes, and the limit is {}", source.size(), kMaxSource);
  auto program = std::make_shared<Program>();
  program->body = Parser(source, *program).block({});
  return program;
}

}  // namespace weft::jinja
