// Kernels, and variables in shared, constant, global and managed memory, for SYCL.

#include <llvm/Support/SaveAndRestore.h>

#include "cuda/rules.h"
#include "cuda/spelling.h"

namespace weft::port {

using namespace clang;

namespace {

bool is_managed(const VarDecl* variable) {
  return llvm::any_of(variable->specific_attrs<AnnotateAttr>(),
                      [](const AnnotateAttr* note) { return note->getAnnotation() == "managed"; });
}

bool is_shared(const VarDecl* variable) { return variable->hasAttr<CUDASharedAttr>(); }

bool is_in_device_memory(const VarDecl* variable) {
  return !is_shared(variable) &&
         (has_written<CUDADeviceAttr>(variable) || has_written<CUDAConstantAttr>(variable));
}

// Whether an initial value holds the address of a variable or of a string.
bool holds_address(const Stmt* value) {
  if (!value || isa<UnaryExprOrTypeTraitExpr>(value)) return false;
  const auto* unary = dyn_cast<UnaryOperator>(value);
  const auto* conversion = dyn_cast<CastExpr>(value);
  if (conversion && conversion->getCastKind() == CK_LValueToRValue) return false;
  return (unary && unary->getOpcode() == UO_AddrOf && !unary->getType()->isFunctionPointerType()) ||
         (conversion && conversion->getCastKind() == CK_ArrayToPointerDecay) ||
         llvm::any_of(value->children(), holds_address);
}

const Expr* without_address(const Expr* expression) {
  expression = expression->IgnoreParenCasts();
  const auto* unary = dyn_cast<UnaryOperator>(expression);
  return unary && unary->getOpcode() == UO_AddrOf ? unary->getSubExpr()->IgnoreParens()
                                                  : expression;
}

const ValueDecl* named_by(const Expr* expression) {
  const auto* use = dyn_cast<DeclRefExpr>(without_address(expression));
  return use ? use->getDecl() : nullptr;
}

class Declarations : public DynamicRecursiveASTVisitor {
 public:
  explicit Declarations(Unit& unit) : unit_(unit) {
    ShouldVisitTemplateInstantiations = true;
    on_device_.insert(unit.device_functions.begin(), unit.device_functions.end());
  }

  void run() {
    TraverseAST(*unit_.ast);
    for (const DeclRefExpr* use : uses_) rewrite_use(use);
    for (const VarDecl* variable : variables_) register_variable(variable);
    rewrite_skipped_uses();
  }

  bool TraverseDecl(Decl* declaration) override {
    if (!declaration) return true;
    if (!isa<TranslationUnitDecl>(declaration) && !unit_.is_users(declaration->getLocation())) {
      return true;
    }
    const llvm::SaveAndRestore scope(
        is_on_device_, is_on_device_ || on_device_.contains(dyn_cast<FunctionDecl>(declaration)));
    return DynamicRecursiveASTVisitor::TraverseDecl(declaration);
  }

  bool TraverseLambdaExpr(LambdaExpr* lambda) override {
    const llvm::SaveAndRestore scope(is_on_device_, on_device_.contains(lambda->getCallOperator()));
    if (is_on_device_) capture_shared_variables(lambda);
    return DynamicRecursiveASTVisitor::TraverseLambdaExpr(lambda);
  }

  bool VisitFunctionDecl(FunctionDecl* function) override {
    if (function->isTemplateInstantiation()) return true;
    if (function->hasAttr<CUDAGlobalAttr>()) {
      if (function->doesThisDeclarationHaveABody()) wrap_kernel(function);
    } else if (has_written<CUDADeviceAttr>(function) && function->isExternallyVisible() &&
               !function->isTemplated() && !function->isInlined()) {
      note_linkage(function);
    }
    return true;
  }

  bool VisitVarDecl(VarDecl* variable) override {
    if (is_shared(variable)) check_shared(variable);
    if (!is_in_device_memory(variable)) return true;
    variables_.push_back(variable);
    if (!variable->isConstexpr() && needs_copy(variable) && holds_address(variable->getInit())) {
      unit_.error(
          variable->getLocation(), "unsupported",
          fmt::format("the initial value of '{}' holds an address, which would be the host's",
                      name_of(variable)),
          "set it with cudaGetSymbolAddress and cudaMemcpyToSymbol, or hold an array instead");
    }
    return true;
  }

  bool VisitDeclRefExpr(DeclRefExpr* use) override {
    const auto* variable = dyn_cast<VarDecl>(use->getDecl());
    if (!variable || !unit_.is_users(variable->getLocation())) return true;
    if ((is_shared(variable) && !variable->isLocalVarDecl()) || is_managed(variable) ||
        (is_on_device_ && is_in_device_memory(variable))) {
      uses_.push_back(use);
    }
    return true;
  }

  bool VisitCallExpr(CallExpr* call) override {
    if (is_on_device_ && !isa<CXXOperatorCallExpr>(call)) wrap_function_arguments(call);
    if (!callee_name(call).starts_with("cuda")) return true;
    for (const Expr* argument : call->arguments()) {
      runtime_arguments_.insert(argument);
      if (const ValueDecl* symbol = named_by(argument)) symbols_.insert(symbol->getCanonicalDecl());
    }
    return true;
  }

  // The runtime must learn a kernel's parameters before its type is lost.
  bool VisitCastExpr(CastExpr* cast) override {
    if (!cast->getType()->isVoidPointerType()) return true;
    const Expr* operand = cast->getSubExpr()->IgnoreParenImpCasts();
    if (!operand->getType()->isFunctionType() && !operand->getType()->isFunctionPointerType()) {
      return true;
    }
    const bool is_argument = runtime_arguments_.contains(cast);
    const ValueDecl* named = named_by(operand);
    const bool is_kernel = named && named->hasAttr<CUDAGlobalAttr>();
    if (isa<ImplicitCastExpr>(cast) ? is_kernel && !is_argument : is_kernel || is_argument) {
      surround(operand->getSourceRange(), "weft_port::kernel_address(", ")", "kernel address");
    }
    return true;
  }

 private:
  void surround(SourceRange range, std::string_view before, std::string_view after,
                const std::string& kind) {
    const FileSpan where = unit_.spelled(range);
    const std::string text =
        where ? where.file->text.substr(where.span.begin, where.span.end - where.span.begin) : "";
    unit_.replace(where, fmt::format("{}{}{}", before, text, after), range.getBegin(), kind);
  }

  void wrap_kernel(const FunctionDecl* kernel) {
    const auto* body = dyn_cast_or_null<CompoundStmt>(kernel->getBody());
    if (!body) return;
    std::string names;
    for (const ParmVarDecl* parameter : kernel->parameters()) {
      if (name_of(parameter).empty()) continue;
      names += fmt::format("{}{}{}", names.empty() ? "" : ", ", name_of(parameter),
                           parameter->isParameterPack() ? "..." : "");
    }
    const auto brace = [&](SourceLocation at) {
      return unit_.written(unit_.sources.getSpellingLoc(at));
    };
    const std::string width = only_warp_size(unit_, kernel);
    const std::string opening = width.empty()
                                    ? fmt::format("WEFT_KERNEL({})", names)
                                    : fmt::format("WEFT_KERNEL_FOR_WARP({}, {})", width, names);
    unit_.replace(brace(body->getLBracLoc()), fmt::format("{{ {} {{", opening),
                  kernel->getLocation(), "kernel");
    if (const FileSpan end = brace(body->getRBracLoc())) end.file->edits.replace(end.span, "}; }");
  }

  // SYCL has no pointers to functions.
  void wrap_function_arguments(const CallExpr* call) {
    const FunctionDecl* callee = call->getDirectCallee();
    if (!callee) return;
    for (const auto [parameter, argument] : llvm::zip(callee->parameters(), call->arguments())) {
      const auto* use = dyn_cast<DeclRefExpr>(argument->IgnoreParenImpCasts());
      if (!use || !isa<FunctionDecl>(use->getDecl()) || !is_deduced(parameter)) continue;
      surround(use->getSourceRange(), "WEFT_FUNCTION(", ")", "function argument");
    }
  }

  void note_linkage(const FunctionDecl* function) {
    const std::string name = function->getQualifiedNameAsString();
    if (!function->isDefined() && function->isReferenced()) {
      unit_.project.external_functions.insert(name);
    }
    const auto [id, offset] = unit_.sources.getDecomposedExpansionLoc(function->getBeginLoc());
    if (SourceFile* file = unit_.file(id)) {
      unit_.project.device_declarations.emplace(name, std::pair(file, offset));
    }
  }

  // Those in functions are left to the rules on spelling, once it is clear that they can read them.
  void check_shared(const VarDecl* variable) {
    SourceLocation keyword = variable->getAttr<CUDASharedAttr>()->getLocation();
    const auto spelled_keyword = [&] {
      return unit_.written(unit_.sources.getSpellingLoc(keyword));
    };
    while (keyword.isMacroID() && !spelled_keyword()) {
      keyword = unit_.sources.getImmediateMacroCallerLoc(keyword);
    }
    FileSpan where = spelled_keyword();
    if (!where) return;
    const auto read = [&] {
      const Tokens& tokens = where.file->tokens;
      return read_shared_declaration(tokens, tokens.index_at(where.span.begin));
    };
    if (keyword.isMacroID() && variable->isLocalVarDecl() && is_whole_macro(where)) {
      keyword = unit_.sources.getImmediateMacroCallerLoc(keyword);
      where = spelled_keyword();
      unit_.replace(where, "__shared__", keyword, "shared memory");
      if (!where) return;
    }
    const SharedDeclaration declaration = read();
    if (declaration.variables.empty()) {
      unit_.error(variable->getLocation(), "shared-memory",
                  fmt::format("the declaration of '{}' cannot be rewritten", name_of(variable)),
                  "give its type a name first, and write it as `__shared__ Type name[size];`");
    } else if (!variable->isLocalVarDecl()) {
      std::string text;
      for (const auto& [name, value, is_pointer] : declaration.variables) {
        text += fmt::format("{}static inline auto{} {}() {{ return {}; }}", text.empty() ? "" : " ",
                            is_pointer ? '*' : '&', name, value);
      }
      text = lost_comments(where.file->tokens, declaration.span, text, "\n") + text;
      unit_.replace({where.file, declaration.span}, text, keyword, "shared memory");
    }
  }

  // As in `#define SHARED __shared__`.
  static bool is_whole_macro(const FileSpan& keyword) {
    const Tokens& tokens = keyword.file->tokens;
    const size_t at = tokens.index_at(keyword.span.begin);
    return macro_body_start(tokens, at) == at && tokens[at + 1].directive != tokens[at].directive;
  }

  // A lambda needs no capture for a static variable, but these become references.
  void capture_shared_variables(const LambdaExpr* lambda) {
    if (lambda->getCaptureDefault() == LCD_ByRef) return;
    std::set<std::string_view> names;
    const std::function<void(const Stmt*)> gather = [&](const Stmt* body) {
      for_each<LambdaExpr>(body, [&](const LambdaExpr* inner) { gather(inner->getBody()); });
      for_each<DeclRefExpr>(body, [&](const DeclRefExpr* use) {
        const auto* variable = dyn_cast<VarDecl>(use->getDecl());
        if (variable && is_shared(variable) && variable->isLocalVarDecl() &&
            unit_.sources.isBeforeInTranslationUnit(variable->getLocation(),
                                                    lambda->getBeginLoc())) {
          names.insert(name_of(variable));
        }
      });
    };
    gather(lambda->getBody());
    if (names.empty() || !captured_.insert(lambda->getBeginLoc()).second) return;
    const bool has_others =
        lambda->getCaptureDefault() != LCD_None || !lambda->explicit_captures().empty();
    surround(lambda->getIntroducerRange().getEnd(),
             fmt::format("{}&{}", has_others ? ", " : "", fmt::join(names, ", &")), "", "capture");
  }

  // Device code may read a constant as it is, unless the host has a way to change it.
  bool needs_copy(const VarDecl* variable) const {
    return !variable->getType().isConstant(*unit_.ast) || !variable->getAnyInitializer() ||
           symbols_.contains(variable->getCanonicalDecl()) || variable->hasExternalFormalLinkage();
  }

  void rewrite_use(const DeclRefExpr* use) {
    const auto* variable = cast<VarDecl>(use->getDecl());
    if (is_shared(variable)) {
      surround(use->getSourceRange(), "", "()", "variable use");
    } else if (is_managed(variable)) {
      surround(use->getSourceRange(), "WEFT_MANAGED(", ")", "variable use");
    } else if (!variable->isConstexpr() && needs_copy(variable)) {
      surround(use->getSourceRange(), "WEFT_DEVICE(", ")", "variable use");
    }
  }

  void register_variable(const VarDecl* variable) {
    if (!variable->isFileVarDecl() || variable->isTemplated() || variable->isConstexpr() ||
        isa<VarTemplateSpecializationDecl>(variable) || !needs_copy(variable) ||
        variable->isThisDeclarationADefinition() == VarDecl::DeclarationOnly) {
      return;
    }
    // After the declaration, or after the use of the macro that holds it.
    const SourceLocation end = unit_.sources.getExpansionRange(variable->getEndLoc()).getEnd();
    const FileSpan last = unit_.written(end);
    if (!last) return;
    const Tokens& tokens = last.file->tokens;
    size_t at = tokens.index_at(last.span.begin);
    if (variable->getLocation().isFileID() || tokens[at + 1] == ";")
      at = tokens.find(at + 1, {";"});
    registrations_[{last.file, at}] += fmt::format(
        " WEFT_{}_VARIABLE({});", is_managed(variable) ? "MANAGED" : "DEVICE", name_of(variable));
    if (is_managed(variable)) managed_names_.insert(name_of(variable));
    unit_.project.note_change(unit_.place(variable->getLocation()), "device variable");
  }

  void rewrite_skipped_uses() {
    for (const auto& [after, text] : registrations_) {
      const auto& [file, at] = after;
      file->edits.replace(file->tokens.span(at, at), std::string(file->tokens[at].text) + text);
    }
    // The parse has not seen what only the host compiles.
    for (const auto& [file, span] : unit_.skipped) {
      const Tokens& tokens = file->tokens;
      for (size_t at = tokens.index_at(span.begin); tokens[at].offset < span.end; ++at) {
        if (managed_names_.contains(tokens[at].text) && !tokens[at].directive &&
            !is_one_of(tokens[at - 1].text, {".", "->", "::"})) {
          file->edits.replace(tokens.span(at, at),
                              fmt::format("WEFT_MANAGED({})", tokens[at].text));
        }
      }
    }
  }

  Unit& unit_;
  bool is_on_device_ = false;
  llvm::DenseSet<const FunctionDecl*> on_device_;
  llvm::DenseSet<const Expr*> runtime_arguments_;
  llvm::DenseSet<const Decl*> symbols_;
  llvm::DenseSet<SourceLocation> captured_;
  std::vector<const DeclRefExpr*> uses_;
  std::vector<const VarDecl*> variables_;
  std::map<std::pair<SourceFile*, size_t>, std::string> registrations_;
  std::set<std::string_view> managed_names_;
};

}  // namespace

void rewrite_declarations(Unit& unit) { Declarations(unit).run(); }

}  // namespace weft::port
