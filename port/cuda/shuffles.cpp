// On NVIDIA's GPUs, lanes in different arms of a branch meet at any shuffle or vote with the same
// mask. Elsewhere the arms run one after the other.

#include "cuda/rules.h"

namespace weft::port {

using namespace clang;

namespace {

constexpr int kDeepestHelper = 2;

class Shuffles {
 public:
  Shuffles(Unit& unit, const Divergence& divergence, const Stmt* body)
      : unit_(unit), divergence_(divergence), body_(body) {}

  void check() {
    for_each<IfStmt>(body_, [&](const IfStmt* branch) {
      if (!branch->getElse() || !parts_lanes(branch)) return;
      compare(branch->getCond(), collectives_in(branch->getThen()), branch->getElse());
    });
    for_each<ConditionalOperator>(body_, [&](const ConditionalOperator* choice) {
      if (!parts_lanes(choice)) return;
      compare(choice->getCond(), collectives_in(choice->getTrueExpr()), choice->getFalseExpr());
    });
    // After an arm that leaves, the rest of the block is the other arm.
    for_each<CompoundStmt>(body_, [&](const CompoundStmt* block) {
      for (const auto* at = block->body_begin(); at != block->body_end(); ++at) {
        const auto* branch = dyn_cast<IfStmt>(*at);
        if (!branch || llvm::none_of(jumps_from(branch->getThen()),
                                     [](const Jump& jump) { return jump.is_last; }))
          continue;
        const Collectives leaving = collectives_in(branch->getThen());
        if (leaving.empty() || !parts_lanes(branch)) continue;
        for (const Stmt* later : llvm::make_range(at + 1, block->body_end())) {
          compare(branch->getCond(), leaving, later);
        }
      }
    });
  }

 private:
  // By the lanes that take part.
  using Collectives = std::map<int64_t, const Stmt*>;

  std::optional<int64_t> mask_in(const Expr* argument) const {
    const auto* use = dyn_cast<DeclRefExpr>(argument->IgnoreParenImpCasts());
    const auto* variable = use ? dyn_cast<VarDecl>(use->getDecl()) : nullptr;
    const bool is_fixed = variable && variable->isLocalVarDecl() && !is_modified(variable, body_);
    const auto mask = constant_value(is_fixed ? variable->getInit() : argument, *unit_.ast);
    return mask ? std::optional<int64_t>(static_cast<uint32_t>(*mask)) : std::nullopt;
  }

  std::optional<int64_t> mask_of(const Stmt* part) const {
    constexpr int64_t kAllLanes = 0xffffffff;
    if (const auto* assembly = dyn_cast<GCCAsmStmt>(part)) {
      if (unit_.assembly_effects.lookup(assembly->getAsmLoc()).meets_whole_warp) return kAllLanes;
    }
    const std::string_view name = callee_name(part);
    if (const auto* member = dyn_cast<CXXMemberCallExpr>(part)) {
      const auto* tile =
          dyn_cast_or_null<ClassTemplateSpecializationDecl>(member->getImplicitObjectArgument()
                                                                ->IgnoreParenImpCasts()
                                                                ->getType()
                                                                ->getAsCXXRecordDecl());
      const bool is_warp = name_of(tile) == "thread_block_tile" &&
                           tile->getTemplateArgs()[0].getKind() == TemplateArgument::Integral &&
                           tile->getTemplateArgs()[0].getAsIntegral() == kCudaWarpSize;
      if (is_warp && (name.starts_with("shfl") || is_one_of(name, {"any", "all", "ballot"})))
        return kAllLanes;
    }
    if (!is_warp_collective(name) || cast<CallExpr>(part)->getNumArgs() == 0) return {};
    return mask_in(cast<CallExpr>(part)->getArg(0));
  }

  Collectives collectives_in(const Stmt* arm, int depth = 0) const {
    Collectives found;
    for_each<Stmt>(arm, [&](const Stmt* part) {
      const auto* call = dyn_cast<CallExpr>(part);
      const Stmt* body =
          call && call->getDirectCallee() ? call->getDirectCallee()->getBody() : nullptr;
      if (const auto mask = mask_of(part)) {
        found.emplace(*mask, part);
      } else if (body && depth < kDeepestHelper && unit_.is_users(body->getBeginLoc())) {
        const Shuffles callee(unit_, divergence_, body);
        for (const auto& entry : callee.collectives_in(body, depth + 1))
          found.emplace(entry.first, part);
      }
    });
    return found;
  }

  // A bound that is known only at run time, as in `i < n`, may well fall between warps.
  bool surely_splits_warps(const Expr* condition) const {
    return !any_inside(condition, [&](const Stmt* part) {
      const auto* test = dyn_cast<BinaryOperator>(part);
      return test && test->isRelationalOp() && !constant_value(test->getLHS(), *unit_.ast) &&
             !constant_value(test->getRHS(), *unit_.ast);
    });
  }

  bool parts_lanes(const Stmt* branch) const { return divergence_.at(branch) == Spread::PerLane; }

  void compare(const Expr* condition, const Collectives& first, const Stmt* second) {
    const Collectives others = collectives_in(second);
    for (const auto& [mask, call] : first) {
      if (!others.contains(mask)) continue;
      const bool is_sure = surely_splits_warps(condition);
      unit_.report(call->getBeginLoc(),
                   {is_sure ? Severity::Error : Severity::Warning, "divergent-shuffle",
                    fmt::format("this shuffle or vote {} the one in the other arm, on line {}, "
                                "which only NVIDIA's lanes can do",
                                is_sure ? "meets" : "may meet",
                                unit_.place(others.at(mask)->getBeginLoc()).line),
                    "choose its operand in the branch, and call it once, after the branch"});
    }
  }

  Unit& unit_;
  const Divergence& divergence_;
  const Stmt* body_;
};

}  // namespace

void check_shuffles(Unit& unit, const Divergence& divergence) {
  for (const FunctionDecl* function : unit.device_functions) {
    Shuffles(unit, divergence, function->getBody()).check();
  }
}

}  // namespace weft::port
