#include "cuda/divergence.h"

#include "cuda/spread_tracer.h"

namespace weft::port {

using namespace clang;

bool Divergence::is_barrier(const Stmt* statement) const {
  if (const auto* expression = dyn_cast<Expr>(statement)) statement = expression->IgnoreImplicit();
  return isa<CallExpr, AsmStmt>(statement) && barriers.lookup(statement->getEndLoc());
}

bool Divergence::holds_barrier(const Stmt* statement, const Ends& ignored) const {
  return any_inside(statement, [&](const Stmt* inner) {
    return isa<Expr, AsmStmt, DeclStmt>(inner) && barriers.contains(inner->getEndLoc()) &&
           !ignored.contains(inner->getEndLoc());
  });
}

Divergence find_divergence(Unit& unit) {
  Divergence result;
  SpreadTracer(unit, result).run();
  return result;
}

bool is_warp_collective(std::string_view name) {
  return name.starts_with("__") && name.ends_with("_sync") && name != "__barrier_sync";
}

}  // namespace weft::port
