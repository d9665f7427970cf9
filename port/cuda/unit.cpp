#include "cuda/unit.h"

#include <clang/Lex/Lexer.h>

namespace weft::port {

using namespace clang;

SourceFile* Unit::file(FileID id) {
  if (id.isInvalid()) return nullptr;
  const auto [entry, is_new] = files_.try_emplace(id, nullptr);
  if (!is_new) return entry->second;
  const OptionalFileEntryRef on_disk = sources.getFileEntryRefForID(id);
  const SourceLocation start = sources.getLocForStartOfFile(id);
  if (on_disk && !sources.isInSystemHeader(start) && !is_cudas(start)) {
    std::error_code error;
    const auto path = std::filesystem::canonical(on_disk->getName().str(), error);
    if (!error) entry->second = &project.file(path);
  }
  return entry->second;
}

bool Unit::is_cudas(SourceLocation at) const {
  const std::string_view path = sources.getFilename(sources.getExpansionLoc(at));
  const std::string& folder = project.options.cuda_include.native();
  if (path.find("/__clang_cuda_") != path.npos) return true;
  if (!path.starts_with(folder) || !path.substr(folder.size()).starts_with('/')) return false;
  // Debian keeps CUDA's headers among all the others.
  if (folder != "/usr/include") return true;
  const std::string_view name = path.substr(folder.size() + 1);
  return llvm::any_of(std::array{"cuda", "cooperative_", "crt/", "cub/", "cublas", "cufft",
                                 "curand", "cuso", "cusparse", "device_", "driver_", "mma", "sm_",
                                 "surface_", "texture_", "thrust/", "vector_"},
                      [&](const char* start) { return name.starts_with(start); });
}

FileSpan Unit::spelled(SourceRange range) {
  if (const FileSpan whole = written(range)) return whole;
  const SourceLocation last = sources.getSpellingLoc(range.getEnd());
  const auto [id, begin] = sources.getDecomposedSpellingLoc(range.getBegin());
  const auto [last_id, last_begin] = sources.getDecomposedLoc(last);
  SourceFile* source = file(id);
  if (!source || id != last_id || last_begin < begin) return {};
  const Tokens& tokens = source->tokens;
  const Token& last_token = tokens[tokens.index_at(last_begin)];
  if (tokens[tokens.index_at(begin)].directive != last_token.directive) return {};
  return {source, {begin, last_token.end()}};
}

FileSpan Unit::written(SourceRange range) {
  const CharSourceRange characters = Lexer::makeFileCharRange(CharSourceRange::getTokenRange(range),
                                                              sources, preprocessor.getLangOpts());
  if (characters.isInvalid()) return {};
  const auto [id, begin] = sources.getDecomposedLoc(characters.getBegin());
  return {file(id), {begin, sources.getFileOffset(characters.getEnd())}};
}

Place Unit::place(SourceLocation at) {
  if (at.isInvalid()) return {input.path};
  const bool is_spelled_by_user = file(sources.getFileID(sources.getSpellingLoc(at))) != nullptr;
  at = is_spelled_by_user ? sources.getSpellingLoc(at) : sources.getExpansionLoc(at);
  const auto [id, offset] = sources.getDecomposedLoc(at);
  const SourceFile* source = file(id);
  return {source ? source->path.string() : sources.getBufferName(at).str(),
          static_cast<int>(sources.getLineNumber(id, offset)),
          static_cast<int>(sources.getColumnNumber(id, offset))};
}

void Unit::report(SourceLocation at, Problem problem) {
  Diagnostic diagnostic{std::move(problem), place(at), {}};
  if (at.isMacroID()) {
    const Place use = place(sources.getFileLoc(at));
    if (use != diagnostic.place) diagnostic.macro_use = use;
  }
  project.report(std::move(diagnostic));
}

void Unit::replace(FileSpan where, std::string text, SourceLocation at, const std::string& kind) {
  if (where && where.file->edits.replace(where.span, std::move(text))) {
    project.note_change(where.file->place(where.span.begin), kind);
  } else if (where) {
    error(at, "macro", fmt::format("this {} must be migrated in two different ways", kind),
          "give each use of the macro or header its own copy, or migrate the files separately");
  } else {
    error(at, "macro", fmt::format("this {} is put together by macros", kind),
          "write it out, or in a single macro");
  }
}

std::vector<const FunctionDecl*> Unit::written_functions() const {
  std::vector<const FunctionDecl*> functions;
  llvm::DenseSet<SourceLocation> seen;
  for (const bool templates : {true, false}) {
    for (const FunctionDecl* function : device_functions) {
      if (function->isTemplated() == templates &&
          seen.insert(function->getBody()->getBeginLoc()).second) {
        functions.push_back(function);
      }
    }
  }
  return functions;
}

bool any_inside(const Stmt* statement, llvm::function_ref<bool(const Stmt*)> visit) {
  if (!statement) return false;
  if (visit(statement)) return true;
  if (isa<LambdaExpr>(statement)) return false;
  return llvm::any_of(statement->children(),
                      [&](const Stmt* child) { return any_inside(child, visit); });
}

bool is_loop(const Stmt* statement) {
  return isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(statement);
}

bool is_modified(const VarDecl* variable, const Stmt* within) {
  if (variable->getType().isConstQualified()) return false;
  int uses = 0;
  const auto names_it = [&](const Stmt* part) {
    const auto* use = dyn_cast<DeclRefExpr>(part);
    return use && use->getDecl() == variable;
  };
  bool is_in_lambda = false;
  any_inside(within, [&](const Stmt* part) {
    const auto* read = dyn_cast<ImplicitCastExpr>(part);
    if (read && read->getCastKind() == CK_LValueToRValue) {
      uses -= names_it(read->getSubExpr()->IgnoreParens());
    }
    if (const auto* lambda = dyn_cast<LambdaExpr>(part)) {
      is_in_lambda |= is_modified(variable, lambda->getBody());
    }
    uses += names_it(part);
    return false;
  });
  return uses > 0 || is_in_lambda;
}

static void find_jumps(const Stmt* at, bool is_last, bool in_loop, bool in_switch,
                       std::vector<Jump>& jumps) {
  if (!at || isa<Expr>(at)) return;
  if (isa<ReturnStmt, GotoStmt>(at) || (isa<ContinueStmt>(at) && !in_loop) ||
      (isa<BreakStmt>(at) && !in_loop && !in_switch)) {
    jumps.push_back({at, is_last});
  }
  const auto* block = dyn_cast<CompoundStmt>(at);
  for (const Stmt* child : at->children()) {
    const bool ends_it = block ? child == block->body_back() : isa<IfStmt, AttributedStmt>(at);
    find_jumps(child, is_last && ends_it, in_loop || is_loop(at), in_switch || isa<SwitchStmt>(at),
               jumps);
  }
}

std::vector<Jump> jumps_from(const Stmt* statement) {
  std::vector<Jump> jumps;
  find_jumps(statement, true, false, false, jumps);
  return jumps;
}

std::string_view name_of(const NamedDecl* declaration) {
  return declaration && declaration->getIdentifier() ? declaration->getName() : "";
}

std::string_view callee_name(const Stmt* call) {
  const auto* expression = dyn_cast_or_null<CallExpr>(call);
  if (!expression) return {};
  if (const FunctionDecl* callee = expression->getDirectCallee()) return name_of(callee);
  const Expr* callee = expression->getCallee()->IgnoreParenImpCasts();
  DeclarationName name;
  if (const auto* overloads = dyn_cast<OverloadExpr>(callee)) name = overloads->getName();
  if (const auto* member = dyn_cast<CXXDependentScopeMemberExpr>(callee))
    name = member->getMember();
  return name.getAsIdentifierInfo() ? name.getAsIdentifierInfo()->getName() : "";
}

std::string_view class_name(QualType type) {
  return type.isNull() ? "" : name_of(type.getNonReferenceType()->getAsCXXRecordDecl());
}

bool is_deduced(const ParmVarDecl* parameter) {
  return parameter->getType().getNonReferenceType()->getAs<SubstTemplateTypeParmType>() != nullptr;
}

std::optional<int64_t> constant_value(const Expr* expression, const ASTContext& ast) {
  Expr::EvalResult result;
  if (!expression || expression->isInstantiationDependent() || expression->getType().isNull() ||
      !expression->EvaluateAsInt(result, ast)) {
    return {};
  }
  return static_cast<int64_t>(result.Val.getInt().extOrTrunc(64).getZExtValue());
}

}  // namespace weft::port
