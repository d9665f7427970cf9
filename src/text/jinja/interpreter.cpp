#include "text/jinja/interpreter.h"

#include <utility>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtin.h"
#include "text/jinja/lexer.h"
#include "text/jinja/printing.h"
#include "text/jinja/scope.h"

namespace weft::jinja {
namespace {

enum class Flow { kNext, kBreak, kContinue };

class Interpreter {
 public:
  explicit Interpreter(std::time_t now) : now_(Value::integer(now)) {}
  Interpreter(const Interpreter&) = delete;
  // Namespaces can form cycles and chains of any length, which counting references cannot free.
  ~Interpreter() {
    for (const Value& value : namespaces_) value.entries().clear();
  }

  int line() const { return line_; }

  Flow run(const Block& block, Scope& scope, Text& out) {
    const Budget::Level level;
    for (const Statement* statement : block) {
      if (const Flow flow = run(*statement, scope, out); flow != Flow::kNext) return flow;
    }
    return Flow::kNext;
  }

 private:
  Flow run(const Statement& node, Scope& scope, Text& out) {
    line_ = node.line;
    Budget::spend(1);
    switch (node.action) {
      case Action::kOutput: out.append(to_text(evaluate(node.value, scope)), message_); break;
      case Action::kIf:
        for (const Statement* branch : node.branches) {
          if (evaluate(branch->value, scope)) return run(branch->body, scope, out);
        }
        return run(node.otherwise, scope, out);
      case Action::kFor: return run_loop(node, scope, out);
      case Action::kSet: assign(*node.target, evaluate(node.value, scope), scope); break;
      case Action::kSetBlock:
      case Action::kFilter: return run_captured(node, scope, out);
      case Action::kWith: return run_with(node, scope, out);
      case Action::kMacro:
        scope.set(node.target->symbol, Value::macro(node, scope.closure()));
        break;
      case Action::kCall: {
        const Value caller = Value::macro(node, scope.closure());
        out.append(to_text(call(*node.value, scope, &caller)), message_);
        break;
      }
      case Action::kBreak: return Flow::kBreak;
      case Action::kContinue: return Flow::kContinue;
    }
    return Flow::kNext;
  }

  Flow run_loop(const Statement& node, Scope& scope, Text& out) {
    const auto source = iterate(evaluate(node.value, scope));
    Scope inner(&scope);
    const auto enter = [&](const Value& item) {
      Budget::spend(1);
      inner.clear();
      assign(*node.target, item, inner);
    };
    // The condition sees what earlier iterations did, so items are chosen no sooner than needed.
    const auto chosen = node.condition ? List::make() : source;
    const Value* candidate = node.condition ? source->begin() : source->end();
    const int outer_message = message_;
    for (size_t index = 0;; ++index) {
      for (; candidate != source->end() && (node.looks_ahead || index == chosen->size());
           ++candidate) {
        enter(*candidate);
        if (evaluate(node.condition, inner)) chosen->push(*candidate);
      }
      if (index == chosen->size()) break;
      const Value& item = (*chosen)[index];
      enter(item);
      inner.set(kLoopSymbol, Value::loop(chosen, index));
      if (item.is(Kind::kDict)) message_ = std::max(message_, item.entries().message);
      const Flow flow = run(node.body, inner, out);
      message_ = outer_message;
      if (flow == Flow::kBreak) break;
    }
    inner.clear();
    return chosen->empty() ? run(node.otherwise, inner, out) : Flow::kNext;
  }

  Flow run_captured(const Statement& node, Scope& scope, Text& out) {
    Scope inner(&scope);
    Text text;
    if (const Flow flow = run(node.body, inner, text); flow != Flow::kNext) return flow;
    captured_ = std::move(text);
    const Value result = evaluate(node.value, inner);
    if (node.target) {
      assign(*node.target, result, scope);
    } else {
      out.append(to_text(result), message_);
    }
    return Flow::kNext;
  }

  Flow run_with(const Statement& node, Scope& scope, Text& out) {
    Scope inner(&scope);
    for (const auto& [target, value] : node.parameters)
      assign(*target, evaluate(value, scope), inner);
    return run(node.body, inner, out);
  }

  void assign(const Expression& target, const Value& value, Scope& scope) {
    if (target.form == Form::kName) return scope.set(target.symbol, value);
    if (target.form == Form::kAttribute) {
      const Value object = evaluate(target.operands[0], scope);
      if (!object.is(Kind::kNamespace))
        fail("cannot set an attribute of {}; use a namespace", object.type_name());
      return object.entries().set(target.value, value);
    }
    const auto items = iterate(value);
    if (items->size() != target.operands.size())
      fail("cannot unpack {} values into {} names", items->size(), target.operands.size());
    for (size_t i = 0; i < items->size(); ++i) assign(*target.operands[i], (*items)[i], scope);
  }

  Value evaluate(const Expression* expression, Scope& scope) {
    const Expression& node = *expression;
    const Budget::Level level;
    Budget::spend(1);
    const auto operand = [&](size_t index) { return evaluate(node.operands[index], scope); };
    switch (node.form) {
      case Form::kLiteral: return node.value;
      case Form::kName:
        if (const Value* value = scope.find(node.symbol)) return *value;
        return node.builtin ? Value::function(*node.builtin, now_) : Value::undefined(node.value);
      case Form::kList:
      case Form::kTuple:
      case Form::kDict: return build_collection(node, scope);
      case Form::kAttribute:
      case Form::kItem:
      case Form::kBinary: return combine_operands(node, scope);
      case Form::kSlice: return slice(node, scope);
      case Form::kCall: return call(node, scope, nullptr);
      case Form::kFilter:
      case Form::kTest: return apply_builtin(node, scope);
      case Form::kNot: return Value::boolean(!operand(0));
      case Form::kNegate: return negate(operand(0));
      case Form::kAnd:
      case Form::kOr: {
        Value left = operand(0);
        if (static_cast<bool>(left) == (node.form == Form::kOr)) return left;
        return operand(1);
      }
      case Form::kConditional: return operand(operand(0) ? 1 : 2);
      case Form::kCaptured: return std::exchange(captured_, {});
      case Form::kNamed:
      case Form::kSpread:
      case Form::kSpreadNamed: break;
    }
    return operand(0);
  }

  Value build_collection(const Expression& node, Scope& scope) {
    auto items = List::make();
    for (const Expression* operand : node.operands) items->push(evaluate(operand, scope));
    if (node.form != Form::kDict)
      return Value::sequence(node.form == Form::kList ? Kind::kList : Kind::kTuple, items);
    auto entries = Dict::make();
    for (size_t i = 0; i < items->size(); i += 2) entries->set((*items)[i], (*items)[i + 1]);
    return Value::mapping(Kind::kDict, std::move(entries));
  }

  Value combine_operands(const Expression& node, Scope& scope) {
    const Value left = evaluate(node.operands[0], scope);
    if (node.form == Form::kAttribute) {
      line_ = node.line;
      return get_attribute(left, node.value);
    }
    const Value right = evaluate(node.operands[1], scope);
    line_ = node.line;
    return node.form == Form::kItem ? get_item(left, right) : apply(node.op, left, right, message_);
  }

  Value slice(const Expression& node, Scope& scope) {
    const Value object = evaluate(node.operands[0], scope);
    const std::vector<Value> bounds = evaluate_arguments(node, scope).positional;
    return get_slice(object, bounds[0], bounds[1], bounds[2]);
  }

  // All operands but the first.
  Arguments evaluate_arguments(const Expression& node, Scope& scope) {
    Arguments arguments;
    for (size_t i = 1; i < node.operands.size(); ++i) {
      const Expression& operand = *node.operands[i];
      Value value = evaluate(&operand, scope);
      if (operand.form == Form::kNamed) {
        arguments.named.push_back({operand.value, value});
      } else if (operand.form == Form::kSpread) {
        const auto items = iterate(value);
        for (const Value& item : *items) arguments.positional.push_back(item);
      } else if (operand.form == Form::kSpreadNamed) {
        if (!value.is(Kind::kDict)) fail("** needs a dict, not {}", value.type_name());
        for (const Dict::Entry& entry : value.entries()) {
          if (!entry.key.is(Kind::kString)) fail("** needs keys that are strings");
          arguments.named.push_back(entry);
        }
      } else {
        arguments.positional.push_back(std::move(value));
      }
      if (arguments.positional.size() + arguments.named.size() > kMaxArguments)
        fail("a call has more than the limit of {} arguments", kMaxArguments);
    }
    line_ = node.line;
    return arguments;
  }

  Value apply_builtin(const Expression& node, Scope& scope) {
    const Value input = evaluate(node.operands[0], scope);
    const Arguments arguments = evaluate_arguments(node, scope);
    if (!node.builtin) {
      fail("there is no {} named '{:.100}'", node.form == Form::kFilter ? "filter" : "test",
           node.value.view());
    }
    return (*node.builtin)(input, arguments);
  }

  Value call(const Expression& node, Scope& scope, const Value* caller) {
    const Value callee = evaluate(node.operands[0], scope);
    const Arguments arguments = evaluate_arguments(node, scope);
    if (callee.is(Kind::kMacro)) return call_macro(callee, arguments, caller);
    require_defined(callee);
    if (!callee.is(Kind::kFunction)) fail("cannot call {}", callee.type_name());
    Value result = callee.builtin()(callee.self(), arguments);
    if (callee.builtin().name == "namespace") namespaces_.push_back(result);
    return result;
  }

  Value call_macro(const Value& macro, const Arguments& arguments, const Value* caller) {
    Scope* definer = *static_cast<Scope**>(macro.object());
    if (!definer) fail("a macro is called after the block that defines it has ended");
    Scope scope(definer);
    if (caller) scope.set(kCallerSymbol, *caller);
    bind_parameters(macro.definition(), arguments, scope);
    Text out;
    run(macro.definition().body, scope, out);
    return out;
  }

  void bind_parameters(const Statement& macro, const Arguments& arguments, Scope& scope) {
    const std::vector<Parameter>& parameters = macro.parameters;
    const std::vector<Value>& positional = arguments.positional;
    Budget::spend((1 + parameters.size()) * (1 + arguments.named.size()));
    if (positional.size() > parameters.size() && !macro.takes_varargs)
      fail("a macro takes {} arguments, not {}", parameters.size(), positional.size());
    auto varargs = List::make();
    for (size_t i = 0; i < positional.size(); ++i) {
      if (i < parameters.size()) {
        scope.set(parameters[i].target->symbol, positional[i]);
      } else {
        varargs->push(positional[i]);
      }
    }
    auto kwargs = Dict::make();
    for (const auto& [key, value] : arguments.named) {
      size_t i = positional.size();
      while (i < parameters.size() && !equal(parameters[i].target->value, key)) ++i;
      if (i < parameters.size()) {
        scope.set(parameters[i].target->symbol, value);
      } else if (macro.takes_kwargs) {
        kwargs->set(key, value);
      } else {
        fail("a macro has no free parameter named '{:.100}'", key.view());
      }
    }
    if (macro.takes_varargs) scope.set(kVarargsSymbol, Value::sequence(Kind::kTuple, varargs));
    if (macro.takes_kwargs) scope.set(kKwargsSymbol, Value::mapping(Kind::kDict, kwargs));
    for (const auto& [name, otherwise] : parameters) {
      if (scope.find_here(name->symbol)) continue;
      scope.set(name->symbol,
                otherwise ? evaluate(otherwise, scope) : Value::undefined(name->value));
    }
  }

  static constexpr size_t kMaxArguments = 1000;

  const Value now_;
  std::vector<Value> namespaces_;
  Text captured_;
  int message_ = kNoMessage;
  int line_ = 1;
};

}  // namespace

Text interpret(const Program& program, const Dict& variables, std::time_t now) {
  Interpreter interpreter(now);
  Scope scope(nullptr);
  for (const auto& [name, value] : variables) {
    const auto symbol = program.symbols.find(name.view());
    if (symbol != program.symbols.end()) scope.set(symbol->second, value);
  }
  Text out;
  try {
    interpreter.run(program.body, scope, out);
  } catch (const Error& error) {
    fail_at(interpreter.line(), error.what());
  }
  return out;
}

}  // namespace weft::jinja
