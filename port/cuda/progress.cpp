// NVIDIA's lanes advance separately, and its warps all make progress. Elsewhere a warp moves as
// one, and on a CPU the warps of a block take turns.

#include "cuda/rules.h"

namespace weft::port {

using namespace clang;

namespace {

const Expr* condition_of(const Stmt* loop) {
  if (const auto* early = dyn_cast<WhileStmt>(loop)) return early->getCond();
  if (const auto* late = dyn_cast<DoStmt>(loop)) return late->getCond();
  const auto* counted = dyn_cast<ForStmt>(loop);
  return counted ? counted->getCond() : nullptr;
}

const Stmt* body_called_by(const Stmt* statement) {
  const auto* call = dyn_cast<CallExpr>(statement);
  return call && call->getDirectCallee() ? call->getDirectCallee()->getBody() : nullptr;
}

class Progress {
 public:
  Progress(Unit& unit, const Divergence& divergence) : unit_(unit), divergence_(divergence) {}

  void run() {
    const auto functions = unit_.written_functions();
    for (const FunctionDecl* function : functions) {
      std::vector<const CompoundStmt*> blocks;
      for_each<CompoundStmt>(function->getBody(), [&](auto* block) { blocks.push_back(block); });
      for (const CompoundStmt* block : llvm::reverse(blocks)) rewrite_locks(block);
    }
    for (const FunctionDecl* function : functions) {
      for_each<Stmt>(function->getBody(), [&](const Stmt* part) { check_spin(part); });
    }
  }

 private:
  // Sets a word from one constant to another, as a lock does and an update does not.
  bool swaps_constants(const Stmt* statement) const {
    const std::string_view name = callee_name(statement);
    if (!name.starts_with("atomicCAS") && !name.starts_with("atomicExch")) return false;
    const auto* call = cast<CallExpr>(statement);
    return call->getNumArgs() > 1 && constant_value(call->getArg(1), *unit_.ast);
  }

  // The loop that spins on a lock, if the statement is one or calls a function that begins so.
  const Stmt* acquisition(const Stmt* statement) const {
    if (const auto* body = dyn_cast_or_null<CompoundStmt>(body_called_by(statement))) {
      const auto* first = llvm::find_if_not(body->body(), llvm::IsaPred<DeclStmt>);
      if (first == body->body_end() || body_called_by(*first) || !acquisition(*first))
        return nullptr;
      const auto releases_it = [&](const Stmt* later) { return releases(later, *first); };
      return std::none_of(first + 1, body->body_end(), releases_it) ? *first : nullptr;
    }
    const CallExpr* attempt = attempt_in(statement);
    if (!attempt) return nullptr;
    // One that also frees the lock already lets lanes take turns.
    const auto frees = [&](const Stmt* part) {
      return part != attempt && releases(part, statement);
    };
    return any_inside(statement, frees) ? nullptr : statement;
  }

  // The swap that a loop repeats until it succeeds.
  const CallExpr* attempt_in(const Stmt* loop) const {
    if (!isa<WhileStmt, DoStmt, ForStmt>(loop) || !is_spin(loop)) return nullptr;
    const CallExpr* attempt = nullptr;
    for_each<CallExpr>(loop, [&](const CallExpr* call) {
      if (!attempt && swaps_constants(call)) attempt = call;
    });
    return attempt;
  }

  // The first variable or field that the lock's address names.
  static std::string_view first_name(const Stmt* expression) {
    std::string_view name;
    any_inside(expression, [&](const Stmt* part) {
      if (const auto* member = dyn_cast<MemberExpr>(part)) name = name_of(member->getMemberDecl());
      if (const auto* use = dyn_cast<DeclRefExpr>(part)) name = name_of(use->getDecl());
      return !name.empty();
    });
    return name;
  }

  bool releases(const Stmt* statement, const Stmt* loop) const {
    const std::string_view lock = first_name(attempt_in(loop)->getArg(0));
    const auto frees = [&](const Stmt* part) {
      const auto* store = dyn_cast<BinaryOperator>(part);
      if (store && store->getOpcode() == BO_Assign) return first_name(store->getLHS()) == lock;
      const auto* call = dyn_cast<CallExpr>(part);
      return callee_name(part).starts_with("atomic") && call->getNumArgs() > 0 &&
             first_name(call->getArg(0)) == lock;
    };
    if (frees(statement)) return true;
    const Stmt* body = body_called_by(statement);
    return body && unit_.is_users(body->getBeginLoc()) && any_inside(body, frees);
  }

  void rewrite_locks(const CompoundStmt* block) {
    const std::vector<const Stmt*> statements(block->body_begin(), block->body_end());
    for (size_t first = 0; first < statements.size(); ++first) {
      const Stmt* loop = acquisition(statements[first]);
      size_t last = first + 1;
      while (loop && last < statements.size() && !releases(statements[last], loop)) ++last;
      if (!loop || last == statements.size()) continue;
      served_.insert(loop);
      if (!can_enclose(statements, first, last) ||
          !take_turns(statements[first], statements[last])) {
        unit_.error(
            statements[first]->getBeginLoc(), "lock",
            "lanes of a warp that contend for this lock would hang, and cannot take turns",
            "keep jumps, barriers and declarations that are used later out of the locked part");
      }
      first = last;
    }
  }

  bool can_enclose(const std::vector<const Stmt*>& statements, size_t first, size_t last) const {
    llvm::DenseSet<const Decl*> declared;
    for (size_t i = first; i < statements.size(); ++i) {
      const auto* declaration = dyn_cast<DeclStmt>(statements[i]);
      if (i <= last && declaration)
        declared.insert(declaration->decl_begin(), declaration->decl_end());
      const bool is_in_the_way =
          i <= last ? divergence_.holds_barrier(statements[i]) || leaves(statements[i])
                    : any_inside(statements[i], [&](const Stmt* part) {
                        const auto* use = dyn_cast<DeclRefExpr>(part);
                        return use && declared.contains(use->getDecl());
                      });
      if (is_in_the_way) return false;
    }
    return true;
  }

  static bool leaves(const Stmt* statement) { return !jumps_from(statement).empty(); }

  bool take_turns(const Stmt* first, const Stmt* last) {
    FileSpan part = unit_.spelled({first->getBeginLoc(), last->getEndLoc()});
    if (!part) return false;
    const Token& next = part.file->tokens[part.file->tokens.index_at(part.span.end)];
    if (next == ";") part.span.end = next.end();
    const std::string margin = indentation_at(part.file->text, part.span.begin);
    const std::string line_end = next.directive != 0 ? " \\\n" : "\n";
    unit_.replace(part,
                  fmt::format("weft_port::one_lane_at_a_time([&] {{{0}{1}  {2}{0}{1}}});", line_end,
                              margin, indent(part.text(), "  ")),
                  first->getBeginLoc(), "lock");
    return true;
  }

  bool polls(const Stmt* part, int depth = 0) const {
    if (const auto* read = dyn_cast<ImplicitCastExpr>(part)) {
      return read->getCastKind() == CK_LValueToRValue &&
             read->getSubExpr()->getType().isVolatileQualified();
    }
    if (const auto* assembly = dyn_cast<GCCAsmStmt>(part)) {
      return unit_.assembly_effects.lookup(assembly->getAsmLoc()).polls;
    }
    const std::string_view name = callee_name(part);
    if (swaps_constants(part) || is_one_of(name, {"__ldcv", "__ldcg", "__nanosleep"})) return true;
    if (name.starts_with("atomicAdd") || name.starts_with("atomicOr")) {
      const auto* call = cast<CallExpr>(part);
      return call->getNumArgs() == 2 && constant_value(call->getArg(1), *unit_.ast) == 0;
    }
    const Stmt* body = depth < 2 ? body_called_by(part) : nullptr;
    return body && unit_.is_users(body->getBeginLoc()) &&
           any_inside(body, [&](const Stmt* inner) { return polls(inner, depth + 1); });
  }

  // Whether the loop changes the address that it reads, as it does when it probes a hash table.
  static bool moves_on(const Stmt* poll, const Stmt* loop) {
    const auto* call = dyn_cast<CallExpr>(poll);
    const Stmt* address = call && call->getNumArgs() > 0 ? call->getArg(0) : poll;
    if (isa<AsmStmt>(poll)) return false;
    return any_inside(address, [&](const Stmt* part) {
      const auto* use = dyn_cast<DeclRefExpr>(part);
      const auto* variable = use ? dyn_cast<VarDecl>(use->getDecl()) : nullptr;
      return variable && is_assigned(variable, loop);
    });
  }

  static bool is_assigned(const VarDecl* variable, const Stmt* within) {
    return any_inside(within, [&](const Stmt* part) {
      const auto* binary = dyn_cast<BinaryOperator>(part);
      const auto* unary = dyn_cast<UnaryOperator>(part);
      const Expr* target = binary && binary->isAssignmentOp()         ? binary->getLHS()
                           : unary && unary->isIncrementDecrementOp() ? unary->getSubExpr()
                                                                      : nullptr;
      return target && isa<DeclRefExpr>(target) && cast<DeclRefExpr>(target)->getDecl() == variable;
    });
  }

  // Whether what another thread stores decides when the loop ends.
  bool is_spin(const Stmt* loop) const {
    const auto holds_poll = [&](const Stmt* code) {
      return any_inside(code,
                        [&](const Stmt* part) { return polls(part) && !moves_on(part, loop); });
    };
    const auto* counted = dyn_cast<ForStmt>(loop);
    if (counted && counted->getInc()) return false;
    std::vector<const Expr*> exits{condition_of(loop)};
    for_each<IfStmt>(loop, [&](const IfStmt* branch) {
      if (leaves(branch)) exits.push_back(branch->getCond());
    });
    if (llvm::any_of(exits, holds_poll)) return true;
    std::set<std::string_view> polled;
    for_each<Stmt>(loop, [&](const Stmt* part) {
      const auto* store = dyn_cast<BinaryOperator>(part);
      const auto* declaration = dyn_cast<DeclStmt>(part);
      if (store && store->getOpcode() == BO_Assign && holds_poll(store->getRHS())) {
        polled.insert(first_name(store->getLHS()));
      } else if (declaration && declaration->isSingleDecl() && holds_poll(part)) {
        polled.insert(name_of(dyn_cast<NamedDecl>(declaration->getSingleDecl())));
      } else if (isa<AsmStmt>(part) && polls(part)) {
        polled.insert(first_name(part));
      }
    });
    return llvm::any_of(exits, [&](const Expr* exit) {
      return any_inside(exit, [&](const Stmt* part) {
        return isa<DeclRefExpr>(part) && polled.contains(first_name(part));
      });
    });
  }

  void check_spin(const Stmt* loop) {
    if (!isa<WhileStmt, DoStmt, ForStmt>(loop) || served_.contains(loop) || !is_spin(loop)) return;
    unit_.report(
        loop->getBeginLoc(),
        {Severity::Warning, "spin-wait",
         "this spin-wait hangs if it waits for its own warp, a later warp or another block",
         "wait with __syncthreads(), or split the kernel in two"});
  }

  Unit& unit_;
  const Divergence& divergence_;
  llvm::DenseSet<const Stmt*> served_;
};

}  // namespace

void check_progress(Unit& unit, const Divergence& divergence) { Progress(unit, divergence).run(); }

}  // namespace weft::port
