// Diagnoses, by name, whatever the runtime or the target does not have.

#include <llvm/Support/SaveAndRestore.h>

#include "cuda/rules.h"
#include "cuda/runtime.h"

namespace weft::port {

using namespace clang;

namespace {

struct Family {
  const char* name;
  const char* remedy;
  std::vector<std::string_view> prefixes;  // Of its names and headers, in any case.
};

const Family* family_of(std::string_view name) {
  static const std::vector<Family> families{
      {"textures and surfaces",
       "read and write plain device memory instead",
       {"tex1D",
        "tex2D",
        "tex3D",
        "texCubemap",
        "surf",
        "texture",
        "cudaTexture",
        "cudaSurface",
        "cudaCreateTexture",
        "cudaDestroyTexture",
        "cudaCreateSurface",
        "cudaDestroySurface",
        "cudaBindTexture",
        "cudaResource",
        "cudaChannel",
        "cudaCreateChannel",
        "cudaArray",
        "cudaMallocArray",
        "cudaMalloc3DArray",
        "cudaFreeArray",
        "cudaAddressMode",
        "cudaFilterMode",
        "cudaReadMode"}},
      {"Thrust", "use oneDPL or rocThrust, or write the kernel", {"thrust"}},
      {"CUB", "use SYCL's group algorithms or hipCUB, or write the loop", {"cub/", "cub::"}},
      {"libcu++",
       "use CUDA's intrinsics, such as atomicAdd and __syncthreads",
       {"cuda/", "cuda::"}},
      {"cuBLAS", "call oneMath or hipBLAS from a file that is not migrated", {"cublas"}},
      {"cuFFT", "call oneMath or hipFFT from a file that is not migrated", {"cufft"}},
      {"cuRAND", "call oneMath or hipRAND from a file that is not migrated", {"curand"}},
      {"cuSPARSE", "call oneMath or hipSPARSE from a file that is not migrated", {"cusparse"}},
      {"cuSOLVER", "call oneMath or hipSOLVER from a file that is not migrated", {"cusolver"}},
      {"cuDNN", "call oneDNN or MIOpen from a file that is not migrated", {"cudnn"}},
      {"NCCL", "call oneCCL or RCCL from a file that is not migrated", {"nccl"}},
      {"NVRTC", "compile the kernels with the program", {"nvrtc"}},
      {"graphics interoperation", "copy the data through the host", {"cudaGraphics", "cuda_gl"}},
  };
  for (const Family& family : families) {
    for (const std::string_view prefix : family.prefixes) {
      if (StringRef(name).starts_with_insensitive(prefix)) return &family;
    }
  }
  return nullptr;
}

void report_missing(Unit& unit, SourceLocation at, std::string_view name) {
  const Family* family = family_of(name);
  unit.error(at, "unsupported",
             fmt::format("'{}' {}is not supported", name,
                         family ? fmt::format("({}) ", family->name) : ""),
             family ? family->remedy : "do without it, or put it under #ifndef WEFT_PORT");
}

// "thrust" for anything in that namespace, however deep.
std::string_view library_of(const Decl* declaration) {
  std::string_view outermost;
  for (const DeclContext* in = declaration->getDeclContext(); in; in = in->getParent()) {
    if (const auto* space = dyn_cast<NamespaceDecl>(in)) outermost = name_of(space);
  }
  return is_one_of(outermost, {"thrust", "cub", "cuda"}) ? outermost : "";
}

class Names : public DynamicRecursiveASTVisitor {
 public:
  explicit Names(Unit& unit) : unit_(unit) {
    ShouldVisitTemplateInstantiations = true;
    ShouldWalkTypesOfTypeLocs = false;
  }

  bool TraverseDecl(Decl* declaration) override {
    if (!declaration) return true;
    if (!isa<TranslationUnitDecl>(declaration) && !unit_.is_users(declaration->getLocation())) {
      return true;
    }
    const auto* function = dyn_cast<FunctionDecl>(declaration);
    if (!function) return DynamicRecursiveASTVisitor::TraverseDecl(declaration);
    const llvm::SaveAndRestore scope(is_on_device_, is_for_device(function));
    enter(function);
    return DynamicRecursiveASTVisitor::TraverseDecl(declaration);
  }

  bool TraverseLambdaExpr(LambdaExpr* lambda) override {
    const CXXMethodDecl* call = lambda->getCallOperator();
    const llvm::SaveAndRestore scope(is_on_device_, is_for_device(call));
    enter(call);
    return DynamicRecursiveASTVisitor::TraverseLambdaExpr(lambda);
  }

  bool VisitDeclRefExpr(DeclRefExpr* use) override {
    note_if_elsewhere(use->getDecl());
    check_kernel(use);
    return check(use->getDecl(), use->getLocation());
  }
  bool VisitMemberExpr(MemberExpr* use) override {
    note_if_elsewhere(use->getMemberDecl());
    return check(use->getMemberDecl(), use->getMemberLoc());
  }
  bool VisitUnresolvedLookupExpr(UnresolvedLookupExpr* use) override {
    const auto is_cudas = [&](const NamedDecl* one) { return unit_.is_cudas(one->getLocation()); };
    if (use->decls().empty() || !llvm::all_of(use->decls(), is_cudas)) return true;
    return check(*use->decls_begin(), use->getNameLoc());
  }
  bool VisitTagTypeLoc(TagTypeLoc use) override { return check(use.getDecl(), use.getNameLoc()); }
  bool VisitTypedefTypeLoc(TypedefTypeLoc use) override {
    return check(use.getDecl(), use.getNameLoc());
  }
  bool VisitTemplateSpecializationTypeLoc(TemplateSpecializationTypeLoc use) override {
    return check(use.getTypePtr()->getTemplateName().getAsTemplateDecl(), use.getTemplateNameLoc());
  }

 private:
  bool is_for_device(const FunctionDecl* function) const {
    return is_on_device_ || function->hasAttr<CUDAGlobalAttr>() ||
           has_written<CUDADeviceAttr>(function);
  }

  void enter(const FunctionDecl* function) {
    if (!function->doesThisDeclarationHaveABody()) return;
    unit_.input.has_main |= function->isMain();
    if (is_on_device_ && function->getBody()) unit_.device_functions.push_back(function);
  }

  // Left as it is, its body would run on the host.
  void check_kernel(const DeclRefExpr* use) {
    const auto* kernel = dyn_cast<FunctionDecl>(use->getDecl());
    if (!unit_.is_sycl() || !kernel || !kernel->hasAttr<CUDAGlobalAttr>() ||
        !kernel->hasBody(kernel))
      return;
    const SourceLocation body = kernel->getBody()->getBeginLoc();
    if (unit_.is_users(body) || unit_.is_cudas(body)) return;
    unit_.error(use->getLocation(), "unsupported",
                fmt::format("the kernel '{}' is in the system header {}, which is not migrated",
                            name_of(kernel), unit_.place(body).file),
                "name its folder with -I");
  }

  void note_if_elsewhere(const ValueDecl* used) {
    if (!has_written<CUDADeviceAttr>(used) && !has_written<CUDAConstantAttr>(used)) return;
    if (!is_on_device_ || used->isTemplated() || !unit_.is_users(used->getLocation())) return;
    const auto* function = dyn_cast<FunctionDecl>(used);
    const auto* variable = dyn_cast<VarDecl>(used);
    if (function ? function->isDefined() || function->isTemplateInstantiation()
                 : !variable || variable->getDefinition() || variable->hasAttr<CUDASharedAttr>()) {
      return;
    }
    unit_.project.links_device_code = true;
  }

  // The C library has most of the math functions that CUDA declares again.
  bool is_also_standard(const NamedDecl* declaration) const {
    if (!isa<FunctionDecl>(declaration) || declaration->isCXXClassMember()) return false;
    const DeclContext* scope = declaration->getDeclContext()->getRedeclContext();
    if (scope->isStdNamespace() ||
        is_one_of(name_of(declaration), {"isfinite", "isnormal", "signbit", "fpclassify"}))
      return true;
    for (const NamedDecl* twin : scope->lookup(declaration->getDeclName())) {
      for (const Decl* one : twin->getUnderlyingDecl()->redecls()) {
        if (!one->isImplicit() && !unit_.is_cudas(one->getLocation())) return true;
      }
    }
    return false;
  }

  bool check(const NamedDecl* declaration, SourceLocation at) {
    const std::string_view name = name_of(declaration);
    if (name.empty() || !unit_.is_cudas(declaration->getLocation())) return true;
    if (!unit_.spelled(at) || !checked_.insert(declaration->getCanonicalDecl()).second) return true;
    // HIP's structs have CUDA's members, which only the SYCL runtime spells out.
    if (isa<FieldDecl>(declaration) && runtime_defines(Target::Sycl, name)) return true;
    if (const std::string_view library = library_of(declaration); !library.empty()) {
      report_missing(unit_, at, fmt::format("{}::{}", library, name));
    } else if (!name.starts_with("__fetch_builtin") && !is_also_standard(declaration)) {
      check_name(unit_, at, name);
    }
    return true;
  }

  Unit& unit_;
  bool is_on_device_ = false;
  llvm::DenseSet<const Decl*> checked_;
};

// What device code may do in CUDA and not on the target.
class DeviceCode {
 public:
  explicit DeviceCode(Unit& unit) : unit_(unit) {}

  void check(const FunctionDecl* function) {
    if (!finished_.try_emplace(function, false).second) return;
    any_inside(function->getBody(), [&](const Stmt* statement) {
      if (const auto* call = dyn_cast<CallExpr>(statement)) check_call(call);
      if (const auto* declaration = dyn_cast<DeclStmt>(statement)) check_statics(declaration);
      const auto* creation = dyn_cast<CXXNewExpr>(statement);
      if ((creation && creation->getNumPlacementArgs() == 0) || isa<CXXDeleteExpr>(statement)) {
        reject_allocation(statement);
      }
      if (const auto* lambda = dyn_cast<LambdaExpr>(statement)) check(lambda->getCallOperator());
      return false;
    });
    finished_[function] = true;
  }

 private:
  void reject_on_sycl(const Stmt* at, const char* what, const char* remedy) {
    if (!unit_.is_sycl()) return;
    unit_.error(at->getBeginLoc(), "unsupported",
                fmt::format("{} in device code is not supported by SYCL", what), remedy);
  }

  void reject_allocation(const Stmt* at) {
    reject_on_sycl(at, "allocating memory", "allocate it on the host, with cudaMalloc");
  }

  void check_statics(const DeclStmt* declaration) {
    for (const Decl* one : declaration->decls()) {
      const auto* variable = dyn_cast<VarDecl>(one);
      if (variable && variable->isStaticLocal() && !variable->hasAttr<CUDASharedAttr>() &&
          !variable->getType().isConstant(*unit_.ast)) {
        reject_on_sycl(declaration, "a static variable",
                       "move it out of the function, as __device__");
      }
    }
  }

  static bool is_deduced_parameter(const Decl* callee) {
    const auto* parameter = dyn_cast_or_null<ParmVarDecl>(callee);
    return parameter && is_deduced(parameter) &&
           !cast<Decl>(parameter->getDeclContext())->hasAttr<CUDAGlobalAttr>();
  }

  void check_call(const CallExpr* call) {
    const FunctionDecl* callee = call->getDirectCallee();
    if (!callee) {
      // A function that is passed to a template becomes a lambda.
      if (!call->isInstantiationDependent() && call->getCallee()->getType()->isPointerType() &&
          !is_deduced_parameter(call->getCalleeDecl())) {
        reject_on_sycl(call, "a call through a pointer", "use a template parameter or a switch");
      }
      return;
    }
    if (callee->hasAttr<CUDAGlobalAttr>()) {
      unit_.error(call->getBeginLoc(), "unsupported",
                  "a launch from device code (dynamic parallelism) is not supported",
                  "launch the kernel from the host");
      return;
    }
    const auto* member = dyn_cast<CXXMemberCallExpr>(call);
    if (member && member->getMethodDecl()->isVirtual() &&
        !member->getMethodDecl()->getDevirtualizedMethod(member->getImplicitObjectArgument(),
                                                         false)) {
      reject_on_sycl(call, "a virtual call", "use a template parameter or a switch");
    }
    if (!unit_.is_users(callee->getLocation())) return check_library_call(call, member);
    if (!callee->hasBody(callee)) return;
    const auto known = finished_.find(callee);
    if (known != finished_.end() && !known->second && !callee->isConstexpr()) {
      reject_on_sycl(call, "recursion", "write it as a loop");
    }
    check(callee);
  }

  void check_library_call(const CallExpr* call, const CXXMemberCallExpr* member) {
    const std::string_view name = callee_name(call);
    if (name == "malloc" || name == "free") reject_allocation(call);
    const Expr* group = member ? member->getImplicitObjectArgument()
                               : (call->getNumArgs() > 0 ? call->getArg(0) : nullptr);
    if (!group || !is_one_of(name, {"sync", "barrier_wait"})) return;
    if (is_one_of(class_name(group->IgnoreParenImpCasts()->getType()),
                  {"grid_group", "multi_grid_group", "cluster_group"})) {
      unit_.error(call->getBeginLoc(), "grid-barrier",
                  "a barrier across blocks would hang where the blocks do not all run at once",
                  "end the kernel here, and launch the rest as a second one");
    }
  }

  Unit& unit_;
  llvm::DenseMap<const FunctionDecl*, bool> finished_;
};

}  // namespace

void check_names(Unit& unit) {
  Names(unit).TraverseAST(*unit.ast);
  DeviceCode device_code(unit);
  for (const FunctionDecl* function : unit.device_functions) {
    if (function->hasAttr<CUDAGlobalAttr>()) device_code.check(function);
  }
}

bool is_of_known_library(std::string_view name) {
  const Family* family = family_of(name);
  return family && !name.starts_with("surf") && !name.starts_with("tex");
}

void check_header(Unit& unit, SourceLocation at, std::string_view name) {
  if (runtime_header_for(name).empty()) {
    report_missing(unit, at, name);
  } else if (unit.input.language == Language::C) {
    unit.error(at, "unsupported", fmt::format("'{}' in a C file is not supported", name),
               "name the file .cpp, since the runtime is C++");
  }
}

void check_name(Unit& unit, SourceLocation at, std::string_view name) {
  // Neither what CUDA's own macros use, nor what the rules rewrite.
  if (!unit.file(unit.sources.getFileID(unit.sources.getSpellingLoc(at))) ||
      is_one_of(name, {"__shared__", "__noinline__", "__managed__", "NULL",
                       "__cudaPushCallConfiguration"})) {
    return;
  }
  if (!runtime_defines(unit.project.options.target, name)) report_missing(unit, at, name);
}

}  // namespace weft::port
