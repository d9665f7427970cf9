#include "cuda/lvalues.h"

namespace weft::port {

using namespace clang;

Root root_of(const Expr* lvalue) {
  Root root;
  for (const Expr* at = lvalue;;) {
    at = at->IgnoreParenCasts();
    if (const auto* member = dyn_cast<MemberExpr>(at)) {
      const auto* field = dyn_cast<FieldDecl>(member->getMemberDecl());
      if (root.is_through_pointer) return {};
      if (!root.field) root.field = field;
      at = member->getBase();
      root.is_through_pointer = member->isArrow() && !isa<CXXThisExpr>(at->IgnoreParenCasts());
    } else if (const auto* element = dyn_cast<ArraySubscriptExpr>(at)) {
      at = element->getBase();
      root.is_through_pointer |= !at->IgnoreParenImpCasts()->getType()->isArrayType();
    } else if (const auto* unary = dyn_cast<UnaryOperator>(at)) {
      at = unary->getSubExpr();
      root.is_through_pointer = unary->getOpcode() == UO_Deref;
    } else {
      const auto* use = dyn_cast<DeclRefExpr>(at);
      const auto* variable = use ? dyn_cast<VarDecl>(use->getDecl()) : nullptr;
      root.variable = variable;
      // As in `*(float4*)registers`.
      if (variable && variable->getType()->isArrayType() &&
          !variable->getType()->getBaseElementTypeUnsafe()->isPointerType()) {
        root.is_through_pointer = false;
      }
      root.is_known = isa<CXXThisExpr>(at) || (variable && variable->hasLocalStorage());
      return root;
    }
  }
}

const Expr* target_of(const VarDecl* variable) {
  const Expr* value = variable->getInit() ? variable->getInit()->IgnoreParenCasts() : nullptr;
  if (!value || value->getType().isNull()) return nullptr;
  const auto* address = dyn_cast<UnaryOperator>(value);
  const bool is_address =
      (address && address->getOpcode() == UO_AddrOf) || value->getType()->isArrayType();
  const bool is_alias = variable->getType()->isReferenceType() ||
                        (variable->getType()->isPointerType() && is_address);
  return is_alias && root_of(value).variable != variable ? value : nullptr;
}

}  // namespace weft::port
