#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "text/jinja/operators.h"
#include "text/jinja/value.h"

namespace weft::jinja {

// A variable's name as a number. The interpreter binds the first few itself.
using Symbol = int;
constexpr Symbol kLoopSymbol = 0;
constexpr Symbol kCallerSymbol = 1;
constexpr Symbol kVarargsSymbol = 2;
constexpr Symbol kKwargsSymbol = 3;

// Each comment lists the operands.
enum class Form : uint8_t {
  kLiteral,
  kName,
  kList,         // items...
  kTuple,        // items...
  kDict,         // key, value...
  kAttribute,    // object
  kItem,         // object, key
  kSlice,        // object, start, stop, step
  kCall,         // callee, arguments...
  kFilter,       // input, arguments...
  kTest,         // input, arguments...
  kNamed,        // value of a keyword argument
  kSpread,       // value after *
  kSpreadNamed,  // value after **
  kNot,          // operand
  kNegate,       // operand
  kAnd,          // left, right
  kOr,           // left, right
  kBinary,       // left, right
  kConditional,  // condition, value if true, value if false
  kCaptured,     // The text of the block that a chain of filters applies to.
};

struct Expression {
  Form form;
  int line;
  std::vector<const Expression*> operands;
  Value value;  // A literal, or the name of a variable, attribute, filter, test or keyword.
  Symbol symbol = 0;
  Operator op = Operator::kAdd;
  const Builtin* builtin = nullptr;  // The filter, test or global function of that name, if any.
};

enum class Action : uint8_t {
  kOutput,    // value
  kIf,        // branches, each with a value and a body; otherwise
  kFor,       // target, value, condition, body, otherwise
  kSet,       // target, value
  kSetBlock,  // target, body, value (its filters)
  kFilter,    // body, value (its filters)
  kWith,      // parameters, body
  kMacro,     // target, parameters, body
  kCall,      // parameters and body (of the caller), value
  kBreak,
  kContinue,
};

struct Statement;
using Block = std::vector<const Statement*>;

struct Parameter {
  const Expression* target;
  const Expression* value;  // Null if there is no default.
};

struct Statement {
  Action action;
  int line;
  const Expression* target = nullptr;
  const Expression* value = nullptr;
  const Expression* condition = nullptr;
  std::vector<Parameter> parameters;
  Block body;
  Block branches;
  Block otherwise;
  bool looks_ahead = false;  // The loop's body may need to know the items to come.
  bool takes_varargs = false;
  bool takes_kwargs = false;
};

// A parsed template. Nodes are owned flat, so destroying a deep tree does not recurse.
struct Program {
  Program();
  ~Program();

  Block body;
  std::map<std::string, Symbol, std::less<>> symbols;
  std::vector<std::unique_ptr<Expression>> expressions;
  std::vector<std::unique_ptr<Statement>> statements;
};

}  // namespace weft::jinja
