#pragma once

#include "cuda/divergence.h"

namespace weft::port {

// The jumps, branches and loops in a function at which the threads of a block may part before a
// barrier, where the target does not allow that.
class Partings {
 public:
  Partings(Unit& unit, const Divergence& divergence, const clang::Stmt* body);

  bool contains(const clang::Stmt* statement) const { return all_.contains(statement); }
  // The first of the surest, or null if there is none.
  const clang::Stmt* surest() const { return surest_; }
  bool is_sure() const { return spread_ > Spread::Unknown; }

  // Diagnoses barriers that some threads pass by on their way to another. In CUDA those two meet.
  void check_bypasses() const;

 private:
  void find(const clang::Stmt* statement, bool waits_later, bool waits_in_turn);
  bool chooses_barrier(const clang::Stmt* statement) const;
  bool crosses_barrier(const clang::GotoStmt* jump) const;
  int arms_that_wait(const clang::Stmt* statement) const;

  Unit& unit_;
  const Divergence& divergence_;
  llvm::DenseSet<const clang::Stmt*> all_;
  std::vector<const clang::IfStmt*> bypasses_;
  const clang::Stmt* surest_ = nullptr;
  Spread spread_ = Spread::Uniform;
};

}  // namespace weft::port
