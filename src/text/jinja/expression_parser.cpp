#include "text/jinja/expression_parser.h"

#include <charconv>
#include <cstdlib>

#include "text/jinja/builtin.h"

namespace weft::jinja {
namespace {

using enum Operator;

constexpr int kMaxNesting = 150;

// Loosest first. Operators of one level are neighbours in the enumeration.
constexpr std::pair<Operator, Operator> kArithmeticLevels[] = {
    {kAdd, kSubtract}, {kConcatenate, kConcatenate}, {kMultiply, kModulo}, {kPower, kPower}};

Operator following(Operator op) { return static_cast<Operator>(static_cast<int>(op) + 1); }

bool only_looks_back(std::string_view loop_attribute) {
  return loop_attribute == "index" || loop_attribute == "index0" || loop_attribute == "first" ||
         loop_attribute == "previtem";
}

}  // namespace

ExpressionParser::Level::Level(ExpressionParser& parser) : depth_(parser.depth_) {
  if (++depth_ > kMaxNesting) fail_at(parser.tokens_.peek().line, "this nests too deeply");
}

Expression* ExpressionParser::make(Form form, std::initializer_list<const Expression*> operands) {
  program_.expressions.push_back(std::make_unique<Expression>(
      Expression{.form = form, .line = tokens_.peek().line, .operands = operands}));
  return program_.expressions.back().get();
}

const Expression* ExpressionParser::literal(const Value& value) {
  Expression* node = make(Form::kLiteral);
  node->value = value;
  return node;
}

const Expression* ExpressionParser::name() {
  Expression* node = make(Form::kName);
  const std::string& spelling = tokens_.expect_name();
  node->value = Text(spelling);
  node->symbol = program_.symbols.emplace(spelling, program_.symbols.size()).first->second;
  node->builtin = find_function(spelling);
  return node;
}

const Expression* ExpressionParser::target() {
  const Level level(*this);
  const auto one = [&] {
    if (!tokens_.accept("(")) {
      const Expression* variable = name();
      return tokens_.accept(".") ? attribute(variable) : variable;
    }
    const Expression* inner = target();
    tokens_.expect(")");
    return inner;
  };
  const Expression* first = one();
  if (!tokens_.at(",")) return first;
  Expression* node = make(Form::kTuple, {first});
  while (tokens_.accept(",") && !tokens_.at(")")) node->operands.push_back(one());
  return node;
}

const Expression* ExpressionParser::tuple(bool conditional) {
  const auto one = [&] { return conditional ? expression() : disjunction(); };
  const Expression* first = one();
  if (!tokens_.at(",")) return first;
  Expression* node = make(Form::kTuple, {first});
  while (tokens_.accept(",") && !tokens_.at(")") && !tokens_.at(TokenKind::kTagEnd))
    node->operands.push_back(one());
  return node;
}

const Expression* ExpressionParser::expression() {
  const Level level(*this);
  const Expression* node = disjunction();
  while (tokens_.accept("if")) {
    const Expression* condition = disjunction();
    const Expression* otherwise = tokens_.accept("else") ? expression() : literal({});
    node = make(Form::kConditional, {condition, node, otherwise});
  }
  return node;
}

const Expression* ExpressionParser::disjunction() {
  const Expression* node = conjunction();
  while (tokens_.accept("or")) node = make(Form::kOr, {node, conjunction()});
  return node;
}

const Expression* ExpressionParser::conjunction() {
  const Expression* node = negation();
  while (tokens_.accept("and")) node = make(Form::kAnd, {node, negation()});
  return node;
}

const Expression* ExpressionParser::negation() {
  if (!tokens_.accept("not")) return comparison();
  const Level level(*this);
  return make(Form::kNot, {negation()});
}

bool ExpressionParser::accept_operator(Operator op) {
  if (op != kNotIn) return tokens_.accept(kOperatorSpellings[static_cast<size_t>(op)]);
  return tokens_.at("in", 1) && tokens_.accept("not") && tokens_.accept("in");
}

// `a < b < c` becomes `a < b and b < c`.
const Expression* ExpressionParser::comparison() {
  const Expression* left = arithmetic(0);
  const Expression* chain = nullptr;
  while (true) {
    Operator op = kEqual;
    while (op <= kNotIn && !accept_operator(op)) op = following(op);
    if (op > kNotIn) return chain ? chain : left;
    Expression* link = make(Form::kBinary, {left, arithmetic(0)});
    link->op = op;
    chain = chain ? make(Form::kAnd, {chain, link}) : link;
    left = link->operands[1];
  }
}

const Expression* ExpressionParser::arithmetic(size_t level) {
  if (level == std::size(kArithmeticLevels)) return unary(true);
  const auto [first, last] = kArithmeticLevels[level];
  const Expression* left = arithmetic(level + 1);
  while (true) {
    const int line = tokens_.peek().line;
    Operator op = first;
    while (op <= last && !accept_operator(op)) op = following(op);
    if (op > last) return left;
    Expression* node = make(Form::kBinary, {left, arithmetic(level + 1)});
    node->op = op;
    node->line = line;
    left = node;
  }
}

const Expression* ExpressionParser::unary(bool with_filters) {
  const Level level(*this);
  const Expression* node = nullptr;
  if (tokens_.accept("-")) {
    node = make(Form::kNegate, {unary(false)});
  } else if (tokens_.accept("+")) {
    node = make(Form::kNegate, {make(Form::kNegate, {unary(false)})});
  } else {
    node = primary();
  }
  node = postfix(node);
  while (with_filters) {
    if (tokens_.accept("|")) {
      node = filter(node);
    } else if (tokens_.accept("is")) {
      node = tokens_.accept("not") ? make(Form::kNot, {test(node)}) : test(node);
    } else if (tokens_.at("(")) {
      node = with_arguments(make(Form::kCall, {node}));
    } else {
      break;
    }
  }
  return node;
}

const Expression* ExpressionParser::primary() {
  if (tokens_.accept("true") || tokens_.accept("True")) return literal(Value::boolean(true));
  if (tokens_.accept("false") || tokens_.accept("False")) return literal(Value::boolean(false));
  if (tokens_.accept("none") || tokens_.accept("None")) return literal(Value::none());
  if (tokens_.at(TokenKind::kName)) {
    const Expression* node = name();
    const bool harmless =
        node->symbol == kLoopSymbol && tokens_.at(".") && only_looks_back(tokens_.peek(1).text);
    if (node->symbol <= kKwargsSymbol && !harmless) ++uses_[node->symbol];
    return node;
  }
  if (tokens_.at(TokenKind::kString)) {
    std::string joined;
    while (tokens_.at(TokenKind::kString)) joined += tokens_.next().text;
    return literal(Text(joined));
  }
  if (tokens_.at(TokenKind::kInteger) || tokens_.at(TokenKind::kFloat)) return number();
  if (tokens_.accept("[")) return collection(Form::kList, "]");
  if (tokens_.accept("{")) return collection(Form::kDict, "}");
  if (!tokens_.accept("(")) tokens_.fail_expecting("an expression");
  const Expression* inner = tokens_.at(")") ? make(Form::kTuple) : tuple();
  tokens_.expect(")");
  return inner;
}

const Expression* ExpressionParser::number() {
  const std::string& text = tokens_.peek().text;
  if (tokens_.at(TokenKind::kFloat))
    return literal(Value::real(std::strtod(tokens_.next().text.c_str(), nullptr)));
  const int prefix = text.size() > 1 ? text[1] | 0x20 : 0;  // In lower case.
  const int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
  const char* end = text.data() + text.size();
  int64_t value = 0;
  const auto result = std::from_chars(text.data() + (base == 10 ? 0 : 2), end, value, base);
  if (result.ec != std::errc() || result.ptr != end) tokens_.fail_expecting("a 64-bit integer");
  tokens_.next();
  return literal(Value::integer(value));
}

const Expression* ExpressionParser::collection(Form form, std::string_view closing) {
  Expression* node = make(form);
  while (!tokens_.accept(closing)) {
    node->operands.push_back(expression());
    if (form == Form::kDict) {
      tokens_.expect(":");
      node->operands.push_back(expression());
    }
    if (!tokens_.at(closing)) tokens_.expect(",");
  }
  return node;
}

const Expression* ExpressionParser::postfix(const Expression* node) {
  while (true) {
    if (tokens_.accept(".")) {
      node =
          tokens_.at(TokenKind::kInteger) ? make(Form::kItem, {node, number()}) : attribute(node);
    } else if (tokens_.accept("[")) {
      node = subscript(node);
    } else if (tokens_.at("(")) {
      node = with_arguments(make(Form::kCall, {node}));
    } else {
      return node;
    }
  }
}

const Expression* ExpressionParser::attribute(const Expression* object) {
  Expression* node = make(Form::kAttribute, {object});
  node->value = Text(tokens_.expect_name());
  return node;
}

const Expression* ExpressionParser::subscript(const Expression* object) {
  const auto bound = [&] {
    return tokens_.at(":") || tokens_.at("]") ? literal(Value::none()) : expression();
  };
  Expression* node = make(Form::kItem, {object, bound()});
  if (tokens_.accept(":")) {
    node->form = Form::kSlice;
    node->operands.push_back(bound());
    node->operands.push_back(tokens_.accept(":") ? bound() : literal(Value::none()));
  }
  tokens_.expect("]");
  return node;
}

const Expression* ExpressionParser::block_filters(bool inline_first) {
  const Expression* node = make(Form::kCaptured);
  if (inline_first) node = filter(node);
  while (tokens_.accept("|")) node = filter(node);
  return node;
}

const Expression* ExpressionParser::filter(const Expression* input) {
  Expression* node = make(Form::kFilter, {input});
  node->value = Text(tokens_.expect_name());
  node->builtin = find_filter(node->value.view());
  return tokens_.at("(") ? with_arguments(node) : node;
}

const Expression* ExpressionParser::test(const Expression* input) {
  Expression* node = make(Form::kTest, {input});
  node->value = Text(tokens_.expect_name());
  node->builtin = find_test(node->value.view());
  if (tokens_.at("(")) return with_arguments(node);
  // One argument may follow without parentheses, as in `x is divisibleby 3`.
  const TokenKind next = tokens_.peek().kind;
  const bool is_operand =
      (next >= TokenKind::kName && next <= TokenKind::kFloat) || tokens_.at("[") || tokens_.at("{");
  if (is_operand && !tokens_.at("else") && !tokens_.at("or") && !tokens_.at("and"))
    node->operands.push_back(postfix(primary()));
  return node;
}

const Expression* ExpressionParser::with_arguments(Expression* node) {
  tokens_.expect("(");
  while (!tokens_.accept(")")) {
    if (tokens_.accept("*")) {
      node->operands.push_back(make(Form::kSpread, {expression()}));
    } else if (tokens_.accept("**")) {
      node->operands.push_back(make(Form::kSpreadNamed, {expression()}));
    } else if (tokens_.at("=", 1)) {
      Expression* named = make(Form::kNamed);
      named->value = Text(tokens_.expect_name());
      tokens_.next();
      named->operands.push_back(expression());
      node->operands.push_back(named);
    } else {
      node->operands.push_back(expression());
    }
    if (!tokens_.at(")")) tokens_.expect(",");
  }
  return node;
}

}  // namespace weft::jinja
