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
    for (const FunctionDecl* function : unit_.device_functions) {
      for_each<IfStmt>(function->getBody(), [&](const IfStmt* branch) { check_arms(branch); });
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
      if (body->body_empty() || body_called_by(body->body_front())) return nullptr;
      const auto releases_it = [&](const Stmt* later) {
        return releases(later, body->body_front());
      };
      return acquisition(body->body_front()) &&
                     llvm::none_of(llvm::drop_begin(body->body()), releases_it)
                 ? body->body_front()
                 : nullptr;
    }
    const bool spins =
        any_inside(condition_of(statement), [&](auto* part) { return swaps_constants(part); });
    return spins ? statement : nullptr;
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
    std::string_view lock;
    for_each<CallExpr>(condition_of(loop), [&](const CallExpr* call) {
      if (swaps_constants(call)) lock = first_name(call->getArg(0));
    });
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
      if (can_enclose(statements, first, last) && take_turns(statements[first], statements[last])) {
        served_.insert(loop);
      } else {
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
      const std::string text = assembly->getAsmString();
      return llvm::any_of(std::array{"ld.acquire", "ld.relaxed", "ld.volatile", "ld.global.acquire",
                                     "ld.global.cv", "ld.cv"},
                          [&](const char* load) { return text.find(load) != text.npos; });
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

  // Whether what another thread stores decides when the loop ends.
  bool is_spin(const Stmt* loop) const {
    const auto holds_poll = [&](const Stmt* code) {
      return any_inside(code, [&](const Stmt* part) { return polls(part); });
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

  // The shuffles and votes in an arm that name their lanes by a constant, by that constant.
  std::map<int64_t, const CallExpr*> collectives_in(const Stmt* arm, int depth = 0) const {
    std::map<int64_t, const CallExpr*> found;
    for_each<CallExpr>(arm, [&](const CallExpr* call) {
      if (is_warp_collective(callee_name(call)) && call->getNumArgs() > 0) {
        if (const auto mask = constant_value(call->getArg(0), *unit_.ast))
          found.emplace(*mask, call);
      } else if (const Stmt* body = body_called_by(call);
                 body && depth < 2 && unit_.is_users(body->getBeginLoc())) {
        for (const auto& entry : collectives_in(body, depth + 1)) found.emplace(entry.first, call);
      }
    });
    return found;
  }

  void check_arms(const IfStmt* branch) {
    if (!branch->getElse() || divergence_.at(branch) != Spread::PerLane) return;
    const auto others = collectives_in(branch->getElse());
    for (const auto& [mask, call] : collectives_in(branch->getThen())) {
      if (!others.contains(mask)) continue;
      unit_.error(call->getBeginLoc(), "divergent-shuffle",
                  fmt::format("this shuffle or vote meets the one in the other arm, on line {}, "
                              "which only NVIDIA's lanes can do",
                              unit_.place(others.at(mask)->getBeginLoc()).line),
                  "choose its operand in the branch, and call it once, after the branch");
    }
  }

  Unit& unit_;
  const Divergence& divergence_;
  llvm::DenseSet<const Stmt*> served_;
};

}  // namespace

void check_progress(Unit& unit, const Divergence& divergence) { Progress(unit, divergence).run(); }

}  // namespace weft::port
