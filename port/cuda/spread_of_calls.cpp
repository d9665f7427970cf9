// What a call does to spreads. The user's functions are followed, and CUDA's are known by name.

#include <llvm/Support/SaveAndRestore.h>

#include "cuda/spread_tracer.h"

namespace weft::port {

using namespace clang;

namespace {

// The class of the cooperative group that a call waits for, or nothing.
std::string_view group_awaited_by(const CallExpr* call) {
  const auto* member = dyn_cast<CXXMemberCallExpr>(call);
  if (callee_name(call) != "sync" || (!member && call->getNumArgs() != 1)) return {};
  const Expr* group = member ? member->getImplicitObjectArgument() : call->getArg(0);
  return class_name(group->IgnoreParenImpCasts()->getType());
}

bool is_block_barrier(const CallExpr* call) {
  return is_one_of(callee_name(call), {"__syncthreads", "__barrier_sync"}) ||
         group_awaited_by(call) == "thread_block";
}

bool passes_block_as_group(const CallExpr* call) {
  return llvm::any_of(call->arguments(), [](const Expr* argument) {
    return class_name(argument->getType()) == "thread_group" &&
           class_name(argument->IgnoreUnlessSpelledInSource()->getType()) == "thread_block";
  });
}

// The runtime builds a tile of several warps on the block's barrier.
bool is_on_wide_tile(const CallExpr* call) {
  const auto* member = dyn_cast<CXXMemberCallExpr>(call);
  if (!member && call->getNumArgs() == 0) return false;
  const Expr* group = member ? member->getImplicitObjectArgument() : call->getArg(0);
  const auto* tile = dyn_cast_or_null<ClassTemplateSpecializationDecl>(
      group->IgnoreParenImpCasts()->getType()->getAsCXXRecordDecl());
  if (name_of(tile) != "thread_block_tile") return false;
  const TemplateArgument& size = tile->getTemplateArgs()[0];
  return size.getKind() == TemplateArgument::Integral && size.getAsIntegral() > kCudaWarpSize;
}

}  // namespace

Spread SpreadTracer::construct(const CXXConstructExpr* creation) {
  const FunctionDecl* constructor = creation->getConstructor();
  if (!is_followed(constructor) || constructor->isDefaulted() ||
      creation->getNumArgs() != constructor->getNumParams()) {
    return visit_children(creation);
  }
  Spreads arguments{Spread::Uniform};
  for (const Expr* argument : creation->arguments()) arguments.push_back(visit(argument));
  const Outcome outcome = invoke(constructor, arguments);
  if (outcome.waits) note_barrier(creation, false);
  return outcome.stored[0];
}

bool SpreadTracer::is_followed(const FunctionDecl*& function) {
  return function && function->hasBody(function) && unit_.is_users(function->getLocation());
}

Spread SpreadTracer::evaluate_call(const CallExpr* call) {
  std::vector<const Expr*> operands(call->arg_begin(), call->arg_end());
  const FunctionDecl* callee = call->getDirectCallee();
  if (!isa<CXXOperatorCallExpr>(call) || !isa_and_nonnull<CXXMethodDecl>(callee)) {
    const auto* member = dyn_cast<CXXMemberCallExpr>(call);
    operands.insert(operands.begin(), member ? member->getImplicitObjectArgument() : nullptr);
  }
  if (!is_followed(callee) || callee->isDefaulted() ||
      operands.size() != callee->getNumParams() + 1) {
    return evaluate_library_call(call);
  }
  Spreads arguments;
  for (const Expr* operand : operands) arguments.push_back(visit(operand));
  const llvm::SaveAndRestore groups(groups_are_blocks_,
                                    groups_are_blocks_ || passes_block_as_group(call));
  const Outcome outcome = invoke(callee, arguments);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] && outcome.stored[i] > arguments[i])
      store_through(operands[i], outcome.stored[i]);
  }
  const auto* body = dyn_cast<CompoundStmt>(callee->getBody());
  const bool only_waits = body && body->size() == 1 && result_.is_barrier(body->body_front());
  frame_.outcome.mixes |= outcome.mixes;
  if (outcome.waits) {
    note_barrier(call, only_waits && !call->getCallee()->HasSideEffects(*unit_.ast));
    note_callee(call, callee);
  }
  return outcome.value;
}

void SpreadTracer::note_callee(const CallExpr* call, const FunctionDecl* callee) {
  if (const FunctionDecl* pattern = callee->getTemplateInstantiationPattern()) callee = pattern;
  const FunctionDecl*& known = result_.callees.try_emplace(call->getEndLoc(), callee).first->second;
  if (known != callee) known = nullptr;
}

void SpreadTracer::store_through(const Expr* argument, Spread value) {
  const Expr* bare = argument->IgnoreParenCasts();
  if (!bare->getType()->isPointerType() || isa<UnaryOperator, CXXThisExpr>(bare) ||
      argument->isGLValue()) {
    store(bare, value);
  } else if (const auto* use = dyn_cast<DeclRefExpr>(bare)) {
    variables_[use->getDecl()].pointee |= value;
    if (const Expr* aliased = variables_[use->getDecl()].target) store(aliased, value);
  }
}

void SpreadTracer::store_results(const CallExpr* call, Spread value) {
  const FunctionDecl* callee = call->getDirectCallee();
  if (!callee || isa<CXXOperatorCallExpr>(call)) return;
  for (const auto [parameter, argument] : llvm::zip(callee->parameters(), call->arguments())) {
    const QualType target = parameter->getType()->getPointeeType();
    if (!target.isNull() && !target.isConstQualified()) store_through(argument, value);
  }
}

Spread SpreadTracer::evaluate_library_call(const CallExpr* call) {
  const std::string_view name = callee_name(call);
  const Spread arguments = visit_children(call);
  if (is_block_barrier(call) || name.starts_with("__syncthreads")) {
    note_barrier(call, is_block_barrier(call));
    return Spread::Uniform;
  }
  if ((is_one_of(name, {"sync", "reduce", "shfl", "any", "all"}) && is_on_wide_tile(call)) ||
      (groups_are_blocks_ && group_awaited_by(call) == "thread_group")) {
    note_barrier(call, false);
  }
  store_results(call, arguments);
  if (name.starts_with("atomic") || is_one_of(name, {"thread_rank", "thread_index"})) {
    return Spread::PerLane;
  }
  if (is_one_of(name, {"meta_group_rank", "clock", "clock64", "__activemask"})) {
    return Spread::PerWarp;
  }
  if (is_one_of(name,
                {"__ballot_sync", "__any_sync", "__all_sync", "any", "all", "ballot", "reduce"}) ||
      name.starts_with("__reduce_") ||
      (name == "__shfl_sync" && call->getNumArgs() > 2 &&
       visit(call->getArg(2)) < Spread::PerLane)) {
    return std::min(arguments, Spread::Unknown);
  }
  frame_.outcome.mixes |= is_one_of(name, {"__shfl_xor_sync", "shfl_xor"});
  const auto* assignment = dyn_cast<CXXOperatorCallExpr>(call);
  if (assignment && assignment->isAssignmentOp()) {
    store(call->getArg(0), visit(call->getArg(1)));
    return arguments;
  }
  const FunctionDecl* callee = call->getDirectCallee();
  // It is defined in another file.
  if (callee && !callee->hasBody() && unit_.is_users(callee->getLocation()) &&
      !callee->isImplicit()) {
    return raise_fields(call->getType(), arguments | Spread::Unknown);
  }
  return raise_fields(call->getType(), arguments);
}

}  // namespace weft::port
