#include "cuda/partings.h"

namespace weft::port {

using namespace clang;

Partings::Partings(Unit& unit, const Divergence& divergence, const Stmt* body)
    : unit_(unit), divergence_(divergence) {
  find(body, false, false);
}

int Partings::arms_that_wait(const Stmt* statement) const {
  const auto* branch = dyn_cast<IfStmt>(statement);
  if (!branch) return 0;
  return divergence_.holds_barrier(branch->getThen()) +
         divergence_.holds_barrier(branch->getElse());
}

bool Partings::chooses_barrier(const Stmt* statement) const {
  return arms_that_wait(statement) > 0 || ((is_loop(statement) || isa<SwitchStmt>(statement)) &&
                                           divergence_.holds_barrier(statement));
}

// The flags say whether a barrier follows, in the function and in this turn of the loop.
void Partings::find(const Stmt* statement, bool waits_later, bool waits_in_turn) {
  if (!statement || isa<Expr>(statement)) return;
  if (const Spread spread = divergence_.at(statement); spread != Spread::Uniform) {
    const bool matters = isa<ReturnStmt>(statement)     ? waits_later
                         : isa<ContinueStmt>(statement) ? waits_in_turn
                         : isa<GotoStmt>(statement)     ? crosses_barrier(cast<GotoStmt>(statement))
                                                        : chooses_barrier(statement);
    // AMD's barriers count only the waves that are left, but a wave would wait in both arms.
    if (matters &&
        (unit_.is_sycl() || arms_that_wait(statement) == 2 || isa<SwitchStmt>(statement))) {
      all_.insert(statement);
      if (spread >= spread_) surest_ = statement;
      spread_ = divergence_.at(surest_);
    }
    if (waits_in_turn && spread > Spread::Unknown && arms_that_wait(statement) == 1) {
      bypasses_.push_back(cast<IfStmt>(statement));
    }
  }
  waits_later |= is_loop(statement) && divergence_.holds_barrier(statement);
  waits_in_turn &= !is_loop(statement);
  const std::vector<const Stmt*> children(statement->child_begin(), statement->child_end());
  for (const Stmt* child : llvm::reverse(children)) {
    find(child, waits_later, waits_in_turn);
    if (isa<CompoundStmt>(statement) && divergence_.holds_barrier(child))
      waits_later = waits_in_turn = true;
  }
}

// Whether there is one between the jump and its label, in either direction.
bool Partings::crosses_barrier(const GotoStmt* jump) const {
  const auto is_before = [&](SourceLocation a, SourceLocation b) {
    return unit_.sources.isBeforeInTranslationUnit(a, b);
  };
  return llvm::any_of(divergence_.barriers, [&](const auto& barrier) {
    return is_before(barrier.first, jump->getBeginLoc()) !=
           is_before(barrier.first, jump->getLabel()->getLocation());
  });
}

void Partings::check_bypasses() const {
  for (const IfStmt* branch : bypasses_) {
    const Stmt* arm =
        divergence_.holds_barrier(branch->getThen()) ? branch->getThen() : branch->getElse();
    // If those that wait here skip the later barrier, the two were meant to meet.
    const bool is_meant =
        llvm::any_of(jumps_from(arm), [](const Jump& jump) { return jump.is_last; });
    unit_.report(branch->getBeginLoc(),
                 {is_meant ? Severity::Error : Severity::Warning, "divergent-barrier",
                  "threads that skip the barrier in this branch would meet it at a later one, "
                  "which the target cannot do",
                  fmt::format("use one barrier outside the branch, or if all agree, say '// {}'",
                              kUniformMark)});
  }
}

}  // namespace weft::port
