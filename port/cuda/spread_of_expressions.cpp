#include "cuda/lvalues.h"
#include "cuda/spread_tracer.h"

namespace weft::port {

using namespace clang;

namespace {

constexpr unsigned kSmallBlock = 128;

}  // namespace

Spread SpreadTracer::evaluate(const Expr* expression) {
  if (const auto* use = dyn_cast<DeclRefExpr>(expression)) {
    if (const auto* part = dyn_cast<BindingDecl>(use->getDecl())) return visit(part->getBinding());
    if (name_of(use->getDecl()) == "threadIdx") return Spread::PerLane;
    const Variable variable = variables_.lookup(use->getDecl());
    return variable.target
               ? variable.value | variables_.lookup(root_of(variable.target).variable).value
               : variable.value;
  }
  if (isa<CXXThisExpr>(expression)) return frame_.self.value;
  if (isa<LambdaExpr, UnaryExprOrTypeTraitExpr>(expression)) return Spread::Uniform;
  if (const auto* property = dyn_cast<PseudoObjectExpr>(expression)) {
    return visit(property->getSyntacticForm());
  }
  if (const auto* opaque = dyn_cast<OpaqueValueExpr>(expression)) {
    return visit(opaque->getSourceExpr());
  }
  if (const auto* coordinate = dyn_cast<MSPropertyRefExpr>(expression)) {
    const bool is_x = name_of(coordinate->getPropertyDecl()) == "x";
    return std::min(visit(coordinate->getBaseExpr()), is_x ? Spread::PerLane : Spread::PerWarp);
  }
  if (const auto* given = dyn_cast<CXXDefaultArgExpr>(expression)) return visit(given->getExpr());
  if (const auto* given = dyn_cast<CXXDefaultInitExpr>(expression)) return visit(given->getExpr());
  if (const auto* member = dyn_cast<MemberExpr>(expression)) return evaluate_member(member);
  if (const auto* binary = dyn_cast<BinaryOperator>(expression)) return evaluate_binary(binary);
  if (const auto* call = dyn_cast<CallExpr>(expression)) return evaluate_call(call);
  if (const auto* creation = dyn_cast<CXXConstructExpr>(expression)) return construct(creation);
  if (const auto* list = dyn_cast<InitListExpr>(expression)) return evaluate_list(list);
  if (const auto* choice = dyn_cast<ConditionalOperator>(expression)) {
    const Spread condition = visit(choice->getCond());
    note(choice, condition);
    return condition | visit_if(condition, choice->getTrueExpr()) |
           visit_if(condition, choice->getFalseExpr());
  }
  const Spread value = visit_children(expression);
  const auto* unary = dyn_cast<UnaryOperator>(expression);
  if (unary && unary->isIncrementDecrementOp()) store(unary->getSubExpr(), value);
  const bool is_load = isa<ArraySubscriptExpr, CXXParenListInitExpr>(expression) ||
                       (unary && unary->getOpcode() == UO_Deref &&
                        !isa<CXXThisExpr>(unary->getSubExpr()->IgnoreParenCasts()));
  return is_load ? raise_fields(expression->getType(), value) : value;
}

Spread SpreadTracer::evaluate_member(const MemberExpr* member) {
  const Spread object = visit(member->getBase());
  const auto* field = dyn_cast<FieldDecl>(member->getMemberDecl());
  if (!field || !unit_.is_users(field->getLocation()) || field->getParent()->isUnion())
    return object;
  const Expr* base = member->getBase()->IgnoreParenCasts();
  if (member->isArrow() ? !isa<CXXThisExpr>(base) : isa<ArraySubscriptExpr>(base)) {
    return raise_fields(field->getType(), object);
  }
  if (field->getType()->getBaseElementTypeUnsafe()->isRecordType()) return object;
  return varying_fields_.contains(field) ? std::min(object, Spread::Unknown) : Spread::Uniform;
}

Spread SpreadTracer::evaluate_list(const InitListExpr* list) {
  const auto* record = list->getType().isNull() ? nullptr : list->getType()->getAsCXXRecordDecl();
  if (!record || !record->hasDefinition() || record->getNumBases() > 0) {
    return raise_fields(list->getType(), visit_children(list));
  }
  Spread all = Spread::Uniform;
  for (const auto [field, value] : llvm::zip(record->fields(), list->inits())) {
    const Spread spread = visit(value);
    raise(field, spread);
    all |= spread;
  }
  return all;
}

Spread SpreadTracer::evaluate_binary(const BinaryOperator* binary) {
  if (binary->isLogicalOp()) {
    const Spread condition = visit(binary->getLHS());
    return condition | visit_if(condition, binary->getRHS());
  }
  const bool has_mixed = std::exchange(frame_.outcome.mixes, false);
  const Spread right = visit(binary->getRHS());
  const bool mixes = frame_.outcome.mixes;
  frame_.outcome.mixes |= has_mixed;
  const Spread left = visit(binary->getLHS());
  const auto* whole = dyn_cast<DeclRefExpr>(binary->getLHS());
  if (mixes && whole && binary->isAssignmentOp()) {
    // After all the steps of a butterfly the lanes agree, and perhaps so do the warps.
    return variables_[whole->getDecl()].value = std::min(left | right, Spread::Unknown);
  }
  if (binary->getOpcode() == BO_Assign) {
    const bool is_element = isa<ArraySubscriptExpr>(binary->getLHS()->IgnoreParens());
    store(binary->getLHS(), is_element ? left | right : right, true);
    return right;
  }
  if (binary->isAssignmentOp()) store(binary->getLHS(), left | right);
  if (left > Spread::Unknown && right <= Spread::Unknown && may_separate_blocks(binary))
    return Spread::Unknown;
  if (left != Spread::PerLane || right == Spread::PerLane) return left | right;
  return separates_warps(binary) ? Spread::PerWarp : left;
}

bool SpreadTracer::may_separate_blocks(const BinaryOperator* binary) const {
  const BinaryOperatorKind kind = binary->getOpcode();
  if (kind != BO_Div && kind != BO_Shr) return false;
  const std::optional<int64_t> number = constant_value(binary->getRHS(), *unit_.ast);
  return !number || *number >= (kind == BO_Div ? kSmallBlock : llvm::Log2_32(kSmallBlock));
}

bool SpreadTracer::separates_warps(const BinaryOperator* binary) const {
  const BinaryOperatorKind kind = binary->getOpcode();
  if (kind != BO_Div && kind != BO_Shr && !binary->isRelationalOp()) return false;
  const int width = unit_.project.options.warp_size == kCudaWarpSize ? kCudaWarpSize : 16;
  const int64_t number =
      constant_value(binary->getRHS(), *unit_.ast).value_or(1) + (kind == BO_LE || kind == BO_GT);
  return kind == BO_Shr ? number >= llvm::Log2_32(width) : number > 0 && number % width == 0;
}

}  // namespace weft::port
