#pragma once

#include "cuda/unit.h"

namespace weft::port {

// What a thread may still compute after it has left, while it only goes from barrier to barrier.
class IdleThreads {
 public:
  // Those that were idle before the call bring arguments that mean nothing.
  IdleThreads(Unit& unit, const clang::Stmt* body, bool arrive_idle)
      : unit_(unit), body_(body), arrive_idle_(arrive_idle) {}

  // It reads no memory, calls nothing that could, and cannot trap.
  bool is_harmless(const clang::Stmt* expression) const;
  // They also get the same value as they would have had.
  bool is_common(const clang::Stmt* expression, const clang::VarDecl* counter = nullptr) const;
  // As `for (int s = blockDim.x / 2; s > 0; s >>= 1)`, which the whole block can run as it is.
  bool has_common_count(const clang::ForStmt* loop) const;

 private:
  bool is_common_variable(const clang::VarDecl* variable) const;

  Unit& unit_;
  const clang::Stmt* body_;
  bool arrive_idle_;
  mutable llvm::DenseMap<const clang::VarDecl*, bool> is_common_;
};

}  // namespace weft::port
