#include <fmt/core.h>

#include "ptx/constants.h"
#include "ptx/error.h"
#include "ptx/lexer.h"
#include "ptx/syntax.h"

namespace weft::port::ptx {
namespace {

// 0 for what is no binary operator.
int precedence_of(const Token& token) {
  static const std::vector<Words> levels = {
      {"||"},       {"&&"},     {"|"},          {"^"}, {"&"}, {"==", "!="}, {"<", ">", "<=", ">="},
      {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}};
  for (size_t i = 0; token.kind == Token::Kind::Punctuation && i < levels.size(); ++i) {
    if (contains(levels[i], token.text)) return static_cast<int>(i) + 1;
  }
  return 0;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(tokenize(text)) {}

  std::vector<Statement> statements() {
    while (peek().kind != Token::Kind::End) statement();
    return std::move(statements_);
  }

 private:
  // Bounds the depth of every recursion over an operand.
  static constexpr int kMostTerms = 200;

  const Token& peek() const { return tokens_[at_]; }

  bool take(std::string_view text) {
    if (peek().text != text) return false;
    ++at_;
    return true;
  }

  [[noreturn]] void fail(std::string_view expected) const {
    const Token& token = peek();
    const char* mark = token.kind == Token::Kind::Operand ? "%" : "";
    const std::string found = token.kind == Token::Kind::End
                                  ? "the end of the statement"
                                  : fmt::format("'{}{}'", mark, token.text);
    throw Error(token.offset, fmt::format("expected {} in PTX, but found {}", expected, found),
                "correct the PTX, and keep each instruction within one asm statement");
  }

  void expect(std::string_view text) {
    if (!take(text)) fail(fmt::format("'{}'", text));
  }

  bool at_modifier() const { return peek().kind == Token::Kind::Word && peek().text[0] == '.'; }

  // Blanks may stand between modifiers.
  std::string modifiers() {
    std::string text;
    while (at_modifier()) text += tokens_[at_++].text;
    return text;
  }

  std::string name(std::string_view what) {
    if (peek().kind != Token::Kind::Word || at_modifier()) fail(what);
    return tokens_[at_++].text;
  }

  void statement() {
    const size_t offset = peek().offset;
    if (take(";")) return;
    if (take("{")) return statements_.push_back({offset, OpenScope{}});
    if (take("}")) return statements_.push_back({offset, CloseScope{}});
    if (at_modifier()) return directive();

    Instruction instruction;
    terms_ = 0;
    if (take("@")) instruction.guard = unary();
    const std::string head = name("an instruction");
    if (!instruction.guard && take(":")) return label(offset, head);
    instruction.words = split(head + modifiers(), '.');
    if (peek().text != ";") instruction.operands = list();
    expect(";");
    statements_.push_back({offset, std::move(instruction)});
  }

  void label(size_t offset, const std::string& label_name) {
    Label found{label_name, {}};
    if (take(".branchtargets")) {
      do {
        terms_ = 0;
        found.targets.push_back(primary());
      } while (take(","));
      expect(";");
    }
    statements_.push_back({offset, std::move(found)});
  }

  void directive() {
    const size_t offset = peek().offset;
    const Words words = split(modifiers().substr(1), '.');
    if (words == Words{"pragma"}) {
      // Pragmas only tune ptxas.
      while (peek().kind == Token::Kind::String || peek().text == ",") ++at_;
      return expect(";");
    }
    if (words.empty() || words[0] != "reg") {
      throw Error(offset, fmt::format("the PTX directive '.{}' is not supported", join(words, ".")),
                  "declare variables in C++, and pass them as operands");
    }
    const bool is_vector = words.size() == 3 && (words[1] == "v2" || words[1] == "v4");
    if (words.size() != 2 && !is_vector) {
      throw Error(offset, "'.reg' needs one type", "write it as '.reg .u32 name;'");
    }
    do {
      const size_t name_offset = peek().offset;
      Declaration found{name("a register's name"), words.back(), is_vector ? words[1][1] - '0' : 1};
      if (take("<")) {
        if (peek().kind != Token::Kind::Number) fail("a count");
        found.count = read_number(tokens_[at_++]).value;
        expect(">");
      }
      statements_.push_back({name_offset, std::move(found)});
    } while (take(","));
    expect(";");
  }

  std::vector<Expression> list() {
    std::vector<Expression> items;
    do {
      items.push_back(expression());
    } while (take(","));
    return items;
  }

  static Expression operation(const Token& token, std::vector<Expression> parts) {
    return fold({.kind = Expression::Kind::Operator,
                 .offset = token.offset,
                 .text = token.text,
                 .parts = std::move(parts)});
  }

  Expression expression() {
    Expression condition = binary(1);
    const Token& token = peek();
    if (!take("?")) return condition;
    Expression chosen = expression();
    expect(":");
    return operation(token, {std::move(condition), std::move(chosen), expression()});
  }

  Expression binary(int least) {
    Expression left = unary();
    while (precedence_of(peek()) >= least) {
      const Token& token = tokens_[at_++];
      left = operation(token, {std::move(left), binary(precedence_of(token) + 1)});
    }
    return left;
  }

  Expression unary() {
    const Token& token = peek();
    if (++terms_ > kMostTerms) {
      throw Error(token.offset, fmt::format("a PTX instruction has over {} terms", kMostTerms),
                  "compute its constants in C++");
    }
    if (take("-") || take("+") || take("!") || take("~")) return operation(token, {unary()});
    if (take("(")) {
      Expression inner = expression();
      expect(")");
      return inner;
    }
    if (!take("{") && !take("[")) return primary();
    const bool is_vector = token.text == "{";
    Expression group{.kind = is_vector ? Expression::Kind::Vector : Expression::Kind::Address,
                     .offset = token.offset,
                     .parts = list()};
    expect(is_vector ? "}" : "]");
    return group;
  }

  Expression primary() {
    const Token& token = peek();
    if (token.kind == Token::Kind::Number) return read_number(tokens_[at_++]);
    if ((token.kind != Token::Kind::Word && token.kind != Token::Kind::Operand) || at_modifier()) {
      fail("an operand");
    }
    const size_t dot = std::min(token.text.find('.'), token.text.size());
    Expression found{.kind = Expression::Kind::Name,
                     .offset = token.offset,
                     .text = token.text.substr(0, dot),
                     .suffix = token.text.substr(std::min(dot + 1, token.text.size()))};
    if (token.kind == Token::Kind::Operand) {
      if (found.text.size() > 4 || !std::ranges::all_of(found.text, is_digit)) fail("an operand");
      found.kind = Expression::Kind::Operand;
      found.value = std::stoul(found.text);
    }
    ++at_;
    return found;
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  int terms_ = 0;
  std::vector<Statement> statements_;
};

}  // namespace

std::vector<Statement> parse(std::string_view text) { return Parser(text).statements(); }

}  // namespace weft::port::ptx
