// Chooses the functions whose barriers must be rewritten, and reports those that cannot be.

#include "cuda/barrier_rewriter.h"
#include "cuda/rules.h"

namespace weft::port {

using namespace clang;

namespace {

// Whether one more parameter, with a default, leaves all other uses of the function as they are.
bool can_gain_parameter(const FunctionDecl* function) {
  const FunctionTemplateDecl* pattern = function->getDescribedFunctionTemplate();
  const auto is_written = [](const FunctionDecl* instance) {
    return instance->getTemplateSpecializationKind() > TSK_ImplicitInstantiation;
  };
  const QualType result = function->getDeclaredReturnType();
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const FunctionTypeLoc type = function->getFunctionTypeLoc();
  return function->getIdentifier() && type && type.getRParenLoc().isFileID() &&
         function->isFirstDecl() && function->getMostRecentDecl() == function &&
         function->getDeclContext()
             ->getRedeclContext()
             ->lookup(function->getDeclName())
             .isSingleResult() &&
         !function->isFunctionTemplateSpecialization() && !function->isVariadic() &&
         std::ranges::none_of(function->parameters(), &ParmVarDecl::isParameterPack) &&
         (!pattern || llvm::none_of(pattern->specializations(), is_written)) &&
         (!method || !method->isVirtual()) && !result->isReferenceType() &&
         !result->getContainedAutoType();
}

void report(Unit& unit, const Partings& partings, const Obstacle& obstacle) {
  const Stmt* at = partings.surest() ? partings.surest() : obstacle.statement;
  const bool is_sure = partings.is_sure() || !partings.surest();
  unit.report(
      at->getBeginLoc(),
      {is_sure ? Severity::Error : Severity::Warning, "divergent-barrier",
       fmt::format("{} before a barrier, which the target does not allow, and line {} {}",
                   is_sure ? "threads of a block part here" : "threads may part here",
                   unit.place(obstacle.statement->getBeginLoc()).line, obstacle.reason),
       fmt::format("guard the work with a flag, or if all agree, say '// {}'", kUniformMark)});
}

}  // namespace

bool Callees::can_take_flag(const FunctionDecl* function) {
  const auto [entry, is_new] = own_callees_.try_emplace(function);
  if (!is_new || !can_gain_parameter(function)) return entry->second.has_value();
  try {
    entry->second = BarrierRewriter(unit_, divergence_, *this, function, true).flagged_callees();
    return true;
  } catch (const Obstacle&) {
    return false;
  }
}

void Callees::give_flag(const Functions& functions) {
  for (const FunctionDecl* function : functions) {
    if (flagged_.insert(function).second) give_flag(*own_callees_[function]);
  }
}

void rewrite_barriers(Unit& unit, const Divergence& divergence) {
  if (divergence.barriers.empty()) return;
  for (const auto& [at, spread] : divergence.optional_waits) {
    unit.report(
        at, {spread > Spread::Unknown ? Severity::Error : Severity::Warning, "divergent-barrier",
             "this operand waits at a barrier, but not all threads of a block may evaluate it",
             "write it as an if statement"});
  }
  Functions functions = unit.written_functions();
  std::erase_if(functions, [&](const FunctionDecl* function) {
    return !divergence.holds_barrier(function->getBody());
  });
  // Lambdas before the functions around them.
  std::ranges::reverse(functions);
  Callees callees(unit, divergence);
  // The first pass learns which functions take a flag.
  for (const bool commits : {false, true}) {
    for (const FunctionDecl* function : functions) {
      const Partings partings(unit, divergence, function->getBody());
      const bool takes_flag = callees.takes_flag(function);
      if (commits) partings.check_bypasses();
      if (!partings.surest() && !takes_flag) continue;
      try {
        BarrierRewriter rewriter(unit, divergence, callees, function, takes_flag);
        callees.give_flag(rewriter.flagged_callees());
        if (commits) rewriter.commit();
      } catch (const Obstacle& obstacle) {
        if (commits) report(unit, partings, obstacle);
      }
    }
  }
}

}  // namespace weft::port
