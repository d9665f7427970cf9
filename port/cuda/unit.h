#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/AST/ExprCXX.h>
#include <clang/AST/StmtCXX.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Lex/Preprocessor.h>
#include <fmt/format.h>

#include <optional>

#include "cuda/project.h"
#include "ptx/lower.h"

namespace weft::port {

// What __CUDA_ARCH__ says in migrated code, and so in the parse.
inline constexpr int kCudaArch = 800;

struct FileSpan {
  SourceFile* file = nullptr;
  Span span;

  explicit operator bool() const { return file != nullptr; }
  // With the edits so far.
  std::string text() const { return file->edits.apply(file->text, span); }
};

// One input, parsed for the device.
class Unit {
 public:
  Unit(Project& owner, Input& parsed, clang::Preprocessor& its_preprocessor)
      : project(owner),
        input(parsed),
        preprocessor(its_preprocessor),
        sources(its_preprocessor.getSourceManager()) {}

  bool is_sycl() const { return project.options.target == Target::Sycl; }

  // Null for system headers, and for what Clang makes up.
  SourceFile* file(clang::FileID id);
  // Whether the user wrote it, or used a macro that holds it.
  bool is_users(clang::SourceLocation at) {
    return file(sources.getFileID(sources.getExpansionLoc(at)));
  }
  bool is_cudas(clang::SourceLocation at) const;

  // Where the tokens are written, be that in a macro's definition or argument.
  FileSpan spelled(clang::SourceRange range);
  // The text that expands to exactly these tokens, outside any macro's definition.
  FileSpan written(clang::SourceRange range);

  Place place(clang::SourceLocation at);
  void report(clang::SourceLocation at, Problem problem);
  void error(clang::SourceLocation at, std::string kind, std::string message, std::string remedy) {
    report(at, {Severity::Error, std::move(kind), std::move(message), std::move(remedy)});
  }

  // Diagnoses a missing span, and a clash with another use of the same text.
  void replace(FileSpan where, std::string text, clang::SourceLocation at, const std::string& kind);

  // Those of `device_functions` that are not instantiations.
  std::vector<const clang::FunctionDecl*> written_functions() const;

  Project& project;
  Input& input;
  clang::Preprocessor& preprocessor;
  clang::SourceManager& sources;
  clang::ASTContext* ast = nullptr;

  // The user's, with bodies: templates, their instantiations and lambdas, outer ones first.
  std::vector<const clang::FunctionDecl*> device_functions;
  std::vector<FileSpan> skipped;  // By #if.
  // By the place of the keyword, once `rewrite_assembly` has run.
  llvm::DenseMap<clang::SourceLocation, ptx::Effects> assembly_effects;

 private:
  llvm::DenseMap<clang::FileID, SourceFile*> files_;
};

// Calls `visit` on a statement and all inside it, but for lambdas' bodies, until it says true.
bool any_inside(const clang::Stmt* statement, llvm::function_ref<bool(const clang::Stmt*)> visit);

template <class Node, class Visit>
void for_each(const clang::Stmt* statement, const Visit& visit) {
  any_inside(statement, [&](const clang::Stmt* inner) {
    if (const auto* node = llvm::dyn_cast<Node>(inner)) visit(node);
    return false;
  });
}

bool is_loop(const clang::Stmt* statement);

// Whether the code does anything with the variable but read it.
bool is_modified(const clang::VarDecl* variable, const clang::Stmt* within);

struct Jump {
  const clang::Stmt* statement;
  bool is_last;  // Nothing would run after it, were it not to jump.
};

// The jumps that leave a statement.
std::vector<Jump> jumps_from(const clang::Stmt* statement);

// Also in templates, where a call may not be resolved yet. Empty if there is none.
std::string_view callee_name(const clang::Stmt* call);
std::string_view name_of(const clang::NamedDecl* declaration);
// "thread_block" for that class, and for a reference to it.
std::string_view class_name(clang::QualType type);
std::optional<int64_t> constant_value(const clang::Expr* expression, const clang::ASTContext& ast);

// Whether its whole type comes from a template parameter, as in `const F& f`.
bool is_deduced(const clang::ParmVarDecl* parameter);

template <class Attribute>
bool has_written(const clang::Decl* declaration) {
  const auto* attribute = declaration->getAttr<Attribute>();
  return attribute && !attribute->isImplicit();
}

}  // namespace weft::port
