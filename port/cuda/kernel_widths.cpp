// SYCL fixes a kernel's width when it is compiled, so a native build makes each kernel three times.
// This finds those that can run at only one.

#include "cuda/rules.h"

namespace weft::port {

using namespace clang;

namespace {

using SeenFunctions = llvm::DenseSet<const FunctionDecl*>;

bool reaches_ptx_for_32_lanes(Unit& unit, const FunctionDecl* function, SeenFunctions& seen) {
  if (!function || !unit.is_users(function->getLocation()) || !seen.insert(function).second) {
    return false;
  }
  return any_inside(function->getBody(), [&](const Stmt* part) {
    if (const auto* assembly = dyn_cast<GCCAsmStmt>(part)) return assumes_32_lanes(assembly);
    const FunctionDecl* callee = nullptr;
    if (const auto* call = dyn_cast<CallExpr>(part)) callee = call->getDirectCallee();
    if (const auto* made = dyn_cast<CXXConstructExpr>(part)) callee = made->getConstructor();
    return reaches_ptx_for_32_lanes(unit, callee, seen);
  });
}

}  // namespace

std::string only_warp_size(Unit& unit, const FunctionDecl* kernel) {
  const Options& options = unit.project.options;
  if (options.warp_size != kNativeWarpSize) return "";
  const auto needs_32 = [&](const FunctionDecl* instance) {
    SeenFunctions seen;
    return reaches_ptx_for_32_lanes(unit, instance, seen);
  };
  const FunctionTemplateDecl* pattern = kernel->getDescribedFunctionTemplate();
  if (!pattern) return needs_32(kernel) ? "32" : "";
  for (const NamedDecl* parameter : *pattern->getTemplateParameters()) {
    if (isa<NonTypeTemplateParmDecl>(parameter) && !name_of(parameter).empty() &&
        name_of(parameter) == options.warp_parameter) {
      return options.warp_parameter;
    }
  }
  // Other files may make other instances of a template in a header, yet all share its text.
  const auto instances = pattern->specializations();
  return !instances.empty() && llvm::all_of(instances, needs_32) ? "32" : "";
}

}  // namespace weft::port
