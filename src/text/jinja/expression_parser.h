#pragma once

#include <array>
#include <initializer_list>

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

namespace weft::jinja {

// Recursive descent with Jinja2's precedence. Nodes are added to the program.
class ExpressionParser {
 public:
  ExpressionParser(TokenStream& tokens, Program& program) : tokens_(tokens), program_(program) {}

  const Expression* expression();
  // One expression, or several with commas between. Without `conditional`, an `if` ends it.
  const Expression* tuple(bool conditional = true);
  // What can be assigned to: a name, a tuple of names, or a namespace's attribute.
  const Expression* target();
  const Expression* name();
  // Filters that apply to a block. With `inline_first`, no bar stands before the first.
  const Expression* block_filters(bool inline_first);
  const Expression* literal(const Value& value);

  // How often one of the interpreter's own variables has been read so far. Uses of `loop` that
  // only look back, such as loop.index, do not count.
  int uses(Symbol symbol) const { return uses_[symbol]; }

  // One level of the parser's recursion.
  class Level {
   public:
    explicit Level(ExpressionParser& parser);
    Level(const Level&) = delete;
    ~Level() { --depth_; }

   private:
    int& depth_;
  };

 private:
  Expression* make(Form form, std::initializer_list<const Expression*> operands = {});
  const Expression* disjunction();
  const Expression* conjunction();
  const Expression* negation();
  const Expression* comparison();
  const Expression* arithmetic(size_t level);
  const Expression* unary(bool with_filters);
  const Expression* primary();
  const Expression* number();
  const Expression* collection(Form form, std::string_view closing);
  const Expression* postfix(const Expression* node);
  const Expression* attribute(const Expression* object);
  const Expression* subscript(const Expression* object);
  const Expression* filter(const Expression* input);
  const Expression* test(const Expression* input);
  const Expression* with_arguments(Expression* node);
  bool accept_operator(Operator op);

  TokenStream& tokens_;
  Program& program_;
  std::array<int, kKwargsSymbol + 1> uses_{};
  int depth_ = 0;
};

}  // namespace weft::jinja
