// In CUDA, a thread that has returned counts as having reached every barrier, and threads may meet
// at different barriers. In SYCL all must reach the same one. So threads that would have left stay,
// with a flag cleared, and skip everything but the barriers:
//
//     if (i >= n) return;              if (i >= n) live = false;
//     tile[t] = in[i];                 if (live) { tile[t] = in[i]; }
//     __syncthreads();                 __syncthreads();
//     out[i] = tile[0];                if (!live) return;
//                                      out[i] = tile[0];
//
// A branch or loop around a barrier is entered by the whole block if any thread wants to. A
// function that waits gets the flag as one more parameter.

#pragma once

#include "cuda/body_text.h"
#include "cuda/divergence.h"
#include "cuda/idle_threads.h"
#include "cuda/partings.h"

namespace weft::port {

using Statements = std::vector<const clang::Stmt*>;
// The flags that must all be set for a thread to run a statement.
using Guard = std::vector<std::string>;

inline std::string all_of(const Guard& guard) {
  return fmt::format("{}", fmt::join(guard, " && "));
}

inline Guard operator+(Guard guard, const std::string& flag) {
  if (!flag.empty() && !llvm::is_contained(guard, flag)) guard.push_back(flag);
  return guard;
}

using Functions = std::vector<const clang::FunctionDecl*>;

// The functions that idle threads must go into, for the barriers there.
class Callees {
 public:
  Callees(Unit& unit, const Divergence& divergence) : unit_(unit), divergence_(divergence) {}

  bool can_take_flag(const clang::FunctionDecl* function);
  // So do those that they call in turn.
  void give_flag(const Functions& functions);
  bool takes_flag(const clang::FunctionDecl* function) const { return flagged_.contains(function); }

 private:
  Unit& unit_;
  const Divergence& divergence_;
  std::map<const clang::FunctionDecl*, std::optional<Functions>> own_callees_;
  llvm::DenseSet<const clang::FunctionDecl*> flagged_;
};

// Making one rewrites the function, or throws an Obstacle. Only `commit` changes the file.
class BarrierRewriter : BodyText {
 public:
  BarrierRewriter(Unit& unit, const Divergence& divergence, Callees& callees,
                  const clang::FunctionDecl* function, bool takes_flag);
  const Functions& flagged_callees() const { return flagged_callees_; }

  void commit();

 private:
  // The flags that break and continue clear.
  struct Loop {
    std::string going;
    std::string in_turn;
  };

  bool waits(const clang::Stmt* statement) const {
    return divergence_.holds_barrier(statement, hoisted_);
  }
  bool differs(const clang::Stmt* statement) const {
    return divergence_.at(statement) != Spread::Uniform;
  }

  std::string new_flag(const std::string& wish);
  std::string guarded_condition(const Guard& guard, const clang::Expr* condition) const;
  Span inside() const { return {span_of(body_).begin + 1, span_of(body_).end - 1}; }

  // The flag that a jump clears, or nothing if it may stay a jump.
  std::string flag_for(const clang::Stmt* jump, const Guard& guard);
  // Ends idle threads once no barrier is left.
  std::string dismissal() const;
  // The statements that fill `span`. Their scope goes on to a barrier if `is_open`.
  std::string sequence(const Statements& statements, Span span, Guard& guard, bool is_function,
                       bool is_open = false);
  // The body of a branch or loop, in braces.
  std::string block(const clang::Stmt* body, Guard guard, const std::string& opening = "");
  std::string around_barrier(const clang::Stmt* attributed, Guard& guard);
  std::string branch(const clang::IfStmt* statement, const Guard& guard);
  // Both arms run up to their first barriers, which become one, and so on.
  std::string interleave(const clang::IfStmt* statement, const Guard (&guards)[2]);
  void check_arms_share_no_name(const clang::Stmt* statement, const clang::Stmt* other_arm) const;
  std::string loop(const clang::Stmt* statement, Guard guard);

  // In guarded_statements.cpp.
  // A statement without barriers, with its jumps made into flags, which join `after`.
  std::string plain(const clang::Stmt* statement, const Guard& guard, Guard& after,
                    std::string& label);
  // Idle threads get a zero. `is_number` if that may have any arithmetic type.
  std::string value_under(const Guard& guard, const clang::Expr* value, bool is_number) const;
  // It stays in scope for what follows the next barrier, so only its initial values are guarded.
  std::string declaration(const clang::DeclStmt* statement, const Guard& guard);
  // The first call that waits, if the statement is sure to make it before any other effect.
  const clang::CallExpr* leading_wait(const clang::Stmt* part) const;
  // Idle threads abstain.
  std::string vote_under(const Guard& guard, const clang::CallExpr* vote) const;
  // The call as idle threads can make it too.
  std::string call_under(const Guard& guard, const clang::CallExpr* call);
  // Declarations that make a statement's votes and calls for the whole block, each followed by a
  // new line. The statement then uses their names, and no longer waits.
  std::string hoist_waits(const clang::Stmt* statement, const Guard& guard);
  static const clang::CallExpr* bare_call(const clang::Stmt* statement);

  Unit& unit_;
  const Divergence& divergence_;
  Divergence::Ends hoisted_;
  Callees& callees_;
  const clang::FunctionDecl* function_;
  const clang::Stmt* body_;
  bool takes_flag_;
  Partings partings_;
  IdleThreads idle_;
  std::string result_;
  Functions flagged_callees_;
  std::vector<std::string> flags_;
  std::string live_;
  Loop loop_;
};

}  // namespace weft::port
