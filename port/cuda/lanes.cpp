// Points out where code assumes 32 lanes, when it is migrated for another width.

#include "cuda/rules.h"

namespace weft::port {

using namespace clang;

namespace {

constexpr int kDeepestDefinition = 6;

bool names_warp_size(StringRef name) {
  return (name.contains_insensitive("warp") && !name.contains_insensitive("warps")) ||
         name.contains_insensitive("warpsize") || name.contains_insensitive("lanes");
}

// The number that the source spells here, also by way of a constant, but not of a template.
std::optional<uint64_t> literal_in(const Expr* expression, int depth = 0) {
  if (!expression || depth > kDeepestDefinition) return {};
  expression = expression->IgnoreParenCasts();
  if (const auto* literal = dyn_cast<IntegerLiteral>(expression)) {
    return literal->getValue().getLimitedValue();
  }
  if (const auto* binary = dyn_cast<BinaryOperator>(expression)) {
    const auto left = literal_in(binary->getLHS(), depth + 1);
    const auto right = literal_in(binary->getRHS(), depth + 1);
    if (left && right == 1 && binary->getOpcode() == BO_Sub) return *left - 1;
    if (left && right == 2 && binary->getOpcode() == BO_Div) return *left / 2;
    return {};
  }
  if (const auto* unary = dyn_cast<UnaryOperator>(expression)) {
    const bool is_all = unary->getOpcode() == UO_Not &&
                        literal_in(unary->getSubExpr(), depth + 1) == 0 &&
                        unary->getType()->isSpecificBuiltinType(BuiltinType::UInt);
    return is_all ? std::optional<uint64_t>(0xffffffff) : std::nullopt;
  }
  const auto* use = dyn_cast<DeclRefExpr>(expression);
  const auto* variable = use ? dyn_cast<VarDecl>(use->getDecl()) : nullptr;
  if (!variable || name_of(variable) == "warpSize" || isa<ParmVarDecl>(variable)) return {};
  const Decl* function = dyn_cast_or_null<Decl>(variable->getParentFunctionOrMethod());
  const bool is_fixed = function ? !is_modified(variable, function->getBody())
                                 : variable->getType().isConstQualified();
  return is_fixed ? literal_in(variable->getInit(), depth + 1) : std::nullopt;
}

bool counts_threads(const Stmt* expression, int depth = 0) {
  return depth <= kDeepestDefinition && any_inside(expression, [&](const Stmt* part) {
           if (const auto* opaque = dyn_cast<OpaqueValueExpr>(part)) {
             return counts_threads(opaque->getSourceExpr(), depth + 1);
           }
           const auto* use = dyn_cast<DeclRefExpr>(part);
           const auto* variable = use ? dyn_cast<VarDecl>(use->getDecl()) : nullptr;
           return callee_name(part) == "thread_rank" ||
                  (variable && (is_one_of(name_of(variable), {"threadIdx", "blockDim", "tid"}) ||
                                (!isa<ParmVarDecl>(variable) &&
                                 counts_threads(variable->getInit(), depth + 1))));
         });
}

// As in `threadIdx.x % kTileColumns`. A name like `W` does not tell.
bool is_named_otherwise(const Expr* number) {
  const auto* use = dyn_cast<DeclRefExpr>(number->IgnoreParenCasts());
  const StringRef name = use ? name_of(use->getDecl()) : "";
  return name.size() > 2 && !name.contains_insensitive("warp") &&
         !name.contains_insensitive("lane") && !name.contains_insensitive("width");
}

bool works_across_lanes(const Stmt* code) {
  return any_inside(code, [](const Stmt* part) {
    return is_warp_collective(callee_name(part)) || callee_name(part) == "__syncwarp";
  });
}

class LaneCounts : public DynamicRecursiveASTVisitor {
 public:
  explicit LaneCounts(Unit& unit) : unit_(unit) {}

  bool TraverseDecl(Decl* declaration) override {
    const bool is_users = declaration && (isa<TranslationUnitDecl>(declaration) ||
                                          unit_.is_users(declaration->getLocation()));
    return !is_users || DynamicRecursiveASTVisitor::TraverseDecl(declaration);
  }

  bool VisitBinaryOperator(BinaryOperator* binary) override {
    const BinaryOperatorKind kind = binary->getOpcode();
    const uint64_t number = literal_in(binary->getRHS()).value_or(0);
    const bool assumes = (kind == BO_And && number == 31) || (kind == BO_Shr && number == 5) ||
                         ((kind == BO_Rem || kind == BO_Div) && number == 32) ||
                         (kind == BO_EQ && number == 31);
    if (assumes && !is_named_otherwise(binary->getRHS()) && counts_threads(binary->getLHS())) {
      warn(binary->getOperatorLoc(), fmt::format("'{} {}'", binary->getOpcodeStr().str(), number),
           "derive it from warpSize");
    }
    return true;
  }

  bool VisitIfStmt(IfStmt* branch) override {
    const auto* test = dyn_cast_or_null<BinaryOperator>(branch->getCond());
    if (test && test->getOpcode() == BO_LT && literal_in(test->getRHS()) == 32 &&
        counts_threads(test->getLHS())) {
      warn(test->getOperatorLoc(), "'< 32'", "compare with warpSize");
    }
    return true;
  }

  bool VisitCallExpr(CallExpr* call) override {
    const std::string_view name = callee_name(call);
    if ((!is_warp_collective(name) && name != "__syncwarp") || call->getNumArgs() == 0) return true;
    if (!isa<CXXDefaultArgExpr>(call->getArg(0)) && literal_in(call->getArg(0)) == 0xffffffff) {
      warn(call->getBeginLoc(), "the mask 0xffffffff",
           "use a 64-bit mask with a bit for each lane");
    }
    if (!name.starts_with("__shfl") || call->getNumArgs() < 3) return true;
    if (call->getNumArgs() == 4 && literal_in(call->getArg(3)) == 32) {
      warn(call->getArg(3)->getBeginLoc(), "a shuffle's width of 32", "use warpSize");
    }
    const uint64_t lane = literal_in(call->getArg(2)).value_or(0);
    if (lane == (name == "__shfl_sync" ? 31 : 16)) {
      warn(call->getArg(2)->getBeginLoc(), fmt::format("a shuffle by {}", lane),
           "derive it from warpSize");
    }
    return true;
  }

  bool VisitForStmt(ForStmt* loop) override {
    const auto* start = dyn_cast_or_null<DeclStmt>(loop->getInit());
    const auto* counter = start ? dyn_cast<VarDecl>(*start->decl_begin()) : nullptr;
    if (!counter || !works_across_lanes(loop->getBody())) return true;
    const auto* test = dyn_cast_or_null<BinaryOperator>(loop->getCond());
    if (literal_in(counter->getInit()) == 16) {
      warn(loop->getBeginLoc(), "a loop from 16", "start at warpSize / 2");
    } else if (test && literal_in(test->getRHS()) == (test->getOpcode() == BO_LE ? 16 : 32)) {
      warn(loop->getBeginLoc(), "a loop up to 32", "end at warpSize");
    }
    return true;
  }

  bool VisitVarDecl(VarDecl* variable) override {
    const Expr* value = variable->getInit();
    const std::string_view name = name_of(variable);
    if (names_warp_size(name) && literal_in(value) == 32)
      warn_of_constant(variable->getLocation(), name);
    const std::string_view source = value ? callee_name(value->IgnoreParenCasts()) : "";
    const QualType type = variable->getType();
    if (is_one_of(source, {"__ballot_sync", "__activemask", "__match_any_sync"}) &&
        !type->getContainedAutoType() && type->isIntegerType() && !type->isDependentType() &&
        unit_.ast->getIntWidth(type) == 32 && unit_.project.options.warp_size != 16) {
      warn(variable->getLocation(), fmt::format("the 32-bit mask '{}'", name), "give it 64 bits");
    }
    return true;
  }

  void check_macros() {
    for (const auto& entry : unit_.preprocessor.macros(false)) {
      const MacroInfo* macro = unit_.preprocessor.getMacroInfo(entry.first);
      if (!macro || !unit_.is_users(macro->getDefinitionLoc()) ||
          !names_warp_size(entry.first->getName()))
        continue;
      std::string body;
      for (const clang::Token& token : macro->tokens())
        body += unit_.preprocessor.getSpelling(token);
      if (StringRef(body).trim("()uU") == "32")
        warn_of_constant(macro->getDefinitionLoc(), entry.first->getName());
    }
  }

 private:
  void warn_of_constant(SourceLocation at, std::string_view name) {
    warn(at, fmt::format("the constant '{}'", name),
         "use warpSize on the device, and cudaDeviceProp::warpSize on the host");
  }

  void warn(SourceLocation at, const std::string& what, const char* remedy) {
    unit_.report(at, {Severity::Warning, "warp-size", what + " assumes 32 lanes", remedy});
  }

  Unit& unit_;
};

}  // namespace

void check_lane_counts(Unit& unit) {
  LaneCounts check(unit);
  check.TraverseAST(*unit.ast);
  check.check_macros();
}

}  // namespace weft::port
