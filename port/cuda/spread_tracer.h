#pragma once

#include "cuda/divergence.h"

namespace weft::port {

inline Spread operator|(Spread a, Spread b) { return std::max(a, b); }
inline Spread& operator|=(Spread& a, Spread b) { return a = a | b; }

// Runs each function on spreads in place of values, once for each combination of its arguments'.
// What is loaded from the same address is taken to be the same for all threads.
class SpreadTracer {
 public:
  SpreadTracer(Unit& unit, Divergence& result) : unit_(unit), result_(result) {}

  void run();

 private:
  using Spreads = std::vector<Spread>;  // Of `this`, and then of each parameter.

  struct Outcome {
    Spread value = Spread::Uniform;
    Spreads stored;  // Through `this`, references and pointers.
    bool waits = false;
    bool mixes = false;  // It has a butterfly shuffle.
  };

  struct Variable {
    Spread value = Spread::Uniform;
    Spread pointee = Spread::Uniform;     // What has been stored through it.
    int depth = 0;                        // Of branches around its declaration.
    const clang::Expr* target = nullptr;  // The local variable that it points or refers to.
  };

  struct Frame {
    Outcome outcome;
    Variable self;
    Spread control = Spread::Uniform;
    Spread leaving = Spread::Uniform;   // The innermost loop.
    Spread skipping = Spread::Uniform;  // The rest of its body.
  };

  bool is_instantiated(const clang::FunctionDecl* pattern) const;
  Outcome invoke(const clang::FunctionDecl* function, const Spreads& arguments);
  void raise(const clang::FieldDecl* field, Spread value);
  // For an object that comes from memory, or from a function without a body.
  Spread raise_fields(clang::QualType type, Spread value);
  void store(const clang::Expr* lvalue, Spread value, bool may_lower = false);

  // The user may know better, and say so in a comment on the statement's first line.
  Spread as_promised(const clang::Stmt* statement, Spread found);
  void note(const clang::Stmt* statement, Spread spread);
  void note_barrier(const clang::Stmt* statement, bool is_plain);
  Spread visit_children(const clang::Stmt* statement);
  Spread visit_under(Spread condition, const clang::Stmt* statement);
  // An operand of `?:`, `&&` or `||`.
  Spread visit_if(Spread condition, const clang::Expr* operand);
  Spread visit(const clang::Stmt* statement);
  void visit_loop(const clang::Stmt* loop, const clang::Expr* condition,
                  std::initializer_list<const clang::Stmt*> parts);
  void visit_assembly(const clang::GCCAsmStmt* assembly);

  // In spread_of_expressions.cpp.
  Spread evaluate(const clang::Expr* expression);
  // A field may differ only if its object does, and that field does in some object of the type.
  Spread evaluate_member(const clang::MemberExpr* member);
  Spread evaluate_list(const clang::InitListExpr* list);
  Spread evaluate_binary(const clang::BinaryOperator* binary);
  // As `index / blockDim.x` and `index >> 8`, which are the block's number if it is that large.
  bool may_separate_blocks(const clang::BinaryOperator* binary) const;
  // As `thread / 32`, `thread >> 5` and `thread < 64`.
  bool separates_warps(const clang::BinaryOperator* binary) const;

  // In spread_of_calls.cpp.
  Spread construct(const clang::CXXConstructExpr* creation);
  // Moves `function` to its definition.
  bool is_followed(const clang::FunctionDecl*& function);
  Spread evaluate_call(const clang::CallExpr* call);
  void note_callee(const clang::CallExpr* call, const clang::FunctionDecl* callee);
  // An argument that is a pointer itself does not change with what it points to.
  void store_through(const clang::Expr* argument, Spread value);
  // As sincosf and memcpy do.
  void store_results(const clang::CallExpr* call, Spread value);
  Spread evaluate_library_call(const clang::CallExpr* call);

  Unit& unit_;
  Divergence& result_;
  Frame frame_;
  int depth_ = 0;
  int changes_ = 0;  // To variables from outside the branch that changes them.
  bool fields_changed_ = true;
  bool groups_are_blocks_ = false;
  llvm::DenseMap<const clang::ValueDecl*, Variable> variables_;
  llvm::DenseSet<const clang::FieldDecl*> varying_fields_;
  std::map<std::pair<const clang::FunctionDecl*, Spreads>, Outcome> outcomes_;
  llvm::DenseSet<const clang::FunctionDecl*> reached_;
  std::vector<const clang::FunctionDecl*> calls_;
};

}  // namespace weft::port
