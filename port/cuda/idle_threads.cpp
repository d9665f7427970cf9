#include "cuda/idle_threads.h"

namespace weft::port {

using namespace clang;

namespace {

bool is_index_query(std::string_view name) {
  return name.starts_with("__fetch_builtin") || name.starts_with("make_") ||
         is_one_of(name, {"this_thread_block", "tiled_partition", "thread_rank", "min", "max"});
}

}  // namespace

bool IdleThreads::is_harmless(const Stmt* expression) const {
  return !any_inside(expression, [&](const Stmt* part) {
    if (const auto* binary = dyn_cast<BinaryOperator>(part)) {
      const bool divides = binary->getOpcode() == BO_Div || binary->getOpcode() == BO_Rem;
      return binary->isAssignmentOp() ||
             (divides && !binary->getType()->isFloatingType() && !is_common(binary->getRHS()));
    }
    if (const auto* unary = dyn_cast<UnaryOperator>(part)) {
      return unary->isIncrementDecrementOp() || unary->getOpcode() == UO_Deref;
    }
    if (const auto* member = dyn_cast<MemberExpr>(part)) return member->isArrow();
    if (const auto* member = dyn_cast<CXXDependentScopeMemberExpr>(part)) return member->isArrow();
    if (const auto* use = dyn_cast<DeclRefExpr>(part)) {
      return use->getDecl()->getType()->isReferenceType();
    }
    if (const auto* creation = dyn_cast<CXXConstructExpr>(part)) {
      return unit_.is_users(creation->getConstructor()->getLocation()) &&
             !creation->getConstructor()->isTrivial();
    }
    if (const auto* call = dyn_cast<CallExpr>(part)) {
      const FunctionDecl* callee = call->getDirectCallee();
      return !is_index_query(callee_name(call)) ||
             (callee && unit_.is_users(callee->getLocation()));
    }
    return isa<ArraySubscriptExpr, StmtExpr>(part);
  });
}

bool IdleThreads::is_common_variable(const VarDecl* variable) const {
  if (!variable->hasLocalStorage()) return variable->getType().isConstQualified();
  // Set first, for a variable whose initial value names itself.
  if (const auto [known, is_new] = is_common_.try_emplace(variable, false); !is_new)
    return known->second;
  const bool is_so = !is_modified(variable, body_) &&
                     (isa<ParmVarDecl>(variable) ? !arrive_idle_ : is_common(variable->getInit()));
  return is_common_[variable] = is_so;
}

bool IdleThreads::is_common(const Stmt* expression, const VarDecl* counter) const {
  return is_harmless(expression) && !any_inside(expression, [&](const Stmt* part) {
           const auto* use = dyn_cast<DeclRefExpr>(part);
           const auto* variable = use ? dyn_cast<VarDecl>(use->getDecl()) : nullptr;
           return variable && variable != counter && !is_common_variable(variable);
         });
}

bool IdleThreads::has_common_count(const ForStmt* loop) const {
  const auto* start = dyn_cast_or_null<DeclStmt>(loop->getInit());
  const auto* counter =
      start && start->isSingleDecl() ? dyn_cast<VarDecl>(start->getSingleDecl()) : nullptr;
  if (!counter || !loop->getCond() || !loop->getInc() || is_modified(counter, loop->getBody()))
    return false;
  return is_common(counter->getInit()) && is_common(loop->getCond(), counter) &&
         isa<BinaryOperator, UnaryOperator>(loop->getInc()) &&
         llvm::all_of(loop->getInc()->children(),
                      [&](const Stmt* part) { return is_common(part, counter); });
}

}  // namespace weft::port
