// Statements that hold no barrier of their own, made safe for idle threads to pass.

#include "cuda/barrier_rewriter.h"

namespace weft::port {

using namespace clang;

std::string BarrierRewriter::plain(const Stmt* statement, const Guard& guard, Guard& after,
                                   std::string& label) {
  const Span span = extent_of(statement);
  std::string result;
  size_t done = span.begin;
  for (const auto [jump, is_last] : jumps_from(statement)) {
    const std::string flag = flag_for(jump, guard);
    if (flag.empty()) continue;
    if (!is_last && label.empty()) label = fresh_name("skip");
    const Span own = extent_of(jump);
    result += text({done, own.begin});
    const auto* exit = dyn_cast<ReturnStmt>(jump);
    const Expr* last_call = exit ? exit->getRetValue() : nullptr;
    std::string steps = flag + " = false;";
    if (last_call) steps = fmt::format("{}; {}", text(span_of(last_call)), steps);
    if (!is_last) steps += fmt::format(" goto {};", label);
    result += is_last && !last_call ? steps : "{ " + steps + " }";
    done = own.end;
    after = after + flag;
  }
  return result + text({done, span.end});
}

std::string BarrierRewriter::value_under(const Guard& guard, const Expr* value,
                                         bool is_number) const {
  const QualType type = value->IgnoreParenImpCasts()->getType();
  const bool is_simple = !isa<BinaryOperator, ConditionalOperator>(value->IgnoreImpCasts());
  const char* form = !is_number || type->isDependentType() || !type->isArithmeticType()
                         ? "weft_port::value_if({}, [&] {{ return {}; }})"
                     : is_simple ? "{} ? {} : 0"
                                 : "{} ? ({}) : 0";
  return fmt::format(fmt::runtime(form), all_of(guard), text(span_of(value)));
}

std::string BarrierRewriter::declaration(const DeclStmt* statement, const Guard& guard) {
  const Span span = extent_of(statement);
  std::string result;
  size_t done = span.begin;
  for (const Decl* one : statement->decls()) {
    const auto* variable = dyn_cast<VarDecl>(one);
    if (!variable || guard.empty() || !variable->hasLocalStorage()) continue;
    const QualType type = variable->getType();
    if (type.isDestructedType()) throw Obstacle{statement, "declares an object with a destructor"};
    const Expr* value = variable->getInit();
    if (idle_.is_harmless(value)) continue;
    const auto* list = dyn_cast<InitListExpr>(value->IgnoreImplicit());
    if (list && list->isSemanticForm() && list->getSyntacticForm()) list = list->getSyntacticForm();
    if (type->isReferenceType()) {
      const auto* element = dyn_cast<ArraySubscriptExpr>(value->IgnoreParenImpCasts());
      if (element && idle_.is_harmless(element->getBase()) && idle_.is_harmless(element->getIdx()))
        continue;
      throw Obstacle{statement, "binds a reference"};
    }
    if (!list && !type->isScalarType() && variable->getInitStyle() != VarDecl::CInit) {
      throw Obstacle{statement, "runs a constructor"};
    }
    for (const Expr* part : list ? list->inits() : ArrayRef(value)) {
      if (idle_.is_harmless(part)) continue;
      if (isa<InitListExpr, ParenListExpr>(part))
        throw Obstacle{statement, "has a nested initialiser"};
      const Span own = span_of(part);
      const bool is_number = !list && !type->getContainedAutoType() && type->isBuiltinType();
      result += text({done, own.begin}) + value_under(guard, part, is_number);
      done = own.end;
    }
  }
  return result + text({done, span.end});
}

const CallExpr* BarrierRewriter::leading_wait(const Stmt* part) const {
  if (!part || isa<LambdaExpr, StmtExpr>(part) || !waits(part)) return nullptr;
  if (const auto* choice = dyn_cast<IfStmt>(part)) {
    return choice->getInit() || choice->getConditionVariable() ? nullptr
                                                               : leading_wait(choice->getCond());
  }
  if (const auto* declared = dyn_cast<DeclStmt>(part)) {
    const auto* first = dyn_cast<VarDecl>(*declared->decl_begin());
    return first ? leading_wait(first->getInit()) : nullptr;
  }
  if (!isa<Expr, ReturnStmt>(part)) return nullptr;
  const auto* binary = dyn_cast<BinaryOperator>(part);
  const bool is_ordered = isa<AbstractConditionalOperator>(part) ||
                          (binary && (binary->isLogicalOp() || binary->isCommaOp()));
  for (const Stmt* child : part->children()) {
    if (is_ordered || waits(child)) return leading_wait(child);
  }
  return dyn_cast<CallExpr>(part);
}

std::string BarrierRewriter::vote_under(const Guard& guard, const CallExpr* vote) const {
  return fmt::format(fmt::runtime(callee_name(vote) == "__syncthreads_and" ? "{}(!({}) || ({}))"
                                                                           : "{}({} && ({}))"),
                     callee_name(vote), all_of(guard), text(span_of(vote->getArg(0))));
}

std::string BarrierRewriter::call_under(const Guard& guard, const CallExpr* call) {
  const FunctionDecl* callee = divergence_.callees.lookup(call->getEndLoc());
  const auto* member = dyn_cast<MemberExpr>(call->getCallee()->IgnoreParenImpCasts());
  if (!callee || call->getNumArgs() != callee->getNumParams() ||
      llvm::any_of(call->arguments(), llvm::IsaPred<CXXDefaultArgExpr>) ||
      !idle_.is_harmless(member ? member->getBase() : call->getCallee()) ||
      call->getEndLoc().isMacroID() || !callees_.can_take_flag(callee)) {
    throw Obstacle{call, "waits inside a call"};
  }
  flagged_callees_.push_back(callee);
  const Span whole = span_of(call);
  std::string result;
  size_t done = whole.begin;
  for (const auto [parameter, argument] : llvm::zip(callee->parameters(), call->arguments())) {
    const bool is_reference = parameter->getType()->isReferenceType();
    if (idle_.is_harmless(argument) ||
        (is_reference && isa<DeclRefExpr>(argument->IgnoreParenImpCasts())))
      continue;
    if (is_reference) throw Obstacle{call, "waits inside a call that binds a reference"};
    const Span own = span_of(argument);
    result += text({done, own.begin}) +
              value_under(guard, argument, !parameter->getType()->isDependentType());
    done = own.end;
  }
  return fmt::format("{}{}{}{})", result, text({done, whole.end - 1}),
                     callee->param_empty() ? "" : ", ", all_of(guard));
}

std::string BarrierRewriter::hoist_waits(const Stmt* statement, const Guard& guard) {
  std::string result;
  while (const CallExpr* call = guard.empty() ? nullptr : leading_wait(statement)) {
    const bool is_vote = callee_name(call).starts_with("__syncthreads_");
    const FunctionDecl* callee = divergence_.callees.lookup(call->getEndLoc());
    if (!is_vote &&
        (!callee || callee->getReturnType()->isVoidType() || call == bare_call(statement)))
      break;
    const std::string name = fresh_name(is_vote ? "votes" : "result");
    result += fmt::format("{} {} = {};\n{}", is_vote ? "const int" : "auto", name,
                          is_vote ? vote_under(guard, call) : call_under(guard, call),
                          margin_of(statement));
    substitute(call, name);
    hoisted_.insert(call->getEndLoc());
  }
  return result;
}

const CallExpr* BarrierRewriter::bare_call(const Stmt* statement) {
  const auto* expression = dyn_cast<Expr>(statement);
  return expression ? dyn_cast<CallExpr>(expression->IgnoreImplicit()) : nullptr;
}

}  // namespace weft::port
