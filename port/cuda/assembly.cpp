// Finds the asm statements of device code, and puts their lowering where it disturbs least: in the
// file, or else in the macro that holds the statement, or else in that use of the macro, written
// out.

#include "cuda/rules.h"
#include "cuda/spelling.h"
#include "ptx/lower.h"

namespace weft::port {

using namespace clang;

namespace {

// An asm statement among the parser's tokens.
struct Syntax {
  struct Operand {
    size_t constraint;
    size_t first;
    size_t last;
  };

  size_t keyword = 0;
  size_t text = 0;
  size_t close = 0;
  std::vector<Operand> operands;
};

Syntax read_syntax(const std::vector<clang::Token>& tokens, size_t keyword) {
  Syntax syntax{.keyword = keyword, .text = keyword};
  while (tokens[syntax.text++].isNot(tok::l_paren)) {
  }
  int depth = 1;
  size_t at = syntax.text;
  for (; depth > 0; ++at) {
    if (tokens[at].is(tok::l_paren) && ++depth == 2) syntax.operands.push_back({at - 1, at + 1, 0});
    if (tokens[at].is(tok::r_paren) && --depth == 1) syntax.operands.back().last = at - 1;
  }
  syntax.close = at - 1;
  return syntax;
}

ptx::AsmStatement describe(const GCCAsmStmt* statement) {
  ptx::AsmStatement source{.text = statement->getAsmString(),
                           .is_volatile = statement->isVolatile()};
  for (unsigned i = 0; i < statement->getNumOutputs(); ++i) {
    source.operands.push_back({statement->getOutputConstraint(i), ""});
  }
  for (unsigned i = 0; i < statement->getNumInputs(); ++i) {
    source.operands.push_back({statement->getInputConstraint(i), ""});
  }
  for (unsigned i = 0; i < statement->getNumClobbers(); ++i) {
    source.clobbers_memory |= statement->getClobber(i) == "memory";
  }
  return source;
}

using Locations = llvm::DenseSet<SourceLocation>;

// The statements that nvcc would assemble. Headers hold many wrappers that a program never calls.
Locations needed_statements(const Unit& unit) {
  Locations needed;
  for (const FunctionDecl* function : unit.device_functions) {
    const bool is_exported = function->isExternallyVisible() && !function->isInlined();
    const bool is_compiled = !function->isTemplated() && (function->isUsed() || is_exported);
    if (!is_compiled && !unit.input.is_header) continue;
    for_each<GCCAsmStmt>(function->getBody(), [&](auto* one) { needed.insert(one->getAsmLoc()); });
  }
  return needed;
}

class Assembly {
 public:
  Assembly(Unit& unit, Expansions& expansions, const FunctionDecl* function,
           const Locations& needed)
      : unit_(unit),
        expansions_(expansions),
        tokens_(expansions.tokens()),
        function_(function),
        needed_(needed) {}

  void run() {
    for_each<GCCAsmStmt>(function_->getBody(), [&](const GCCAsmStmt* one) { rewrite(one); });
    if (prologue_.empty()) return;
    const SourceLocation open = function_->getBody()->getBeginLoc();
    const FileSpan brace = unit_.written(open);
    if (!brace) return unit_.replace({}, "", open, "function with PTX registers");
    const std::string margin = indentation_at(brace.file->text, brace.span.begin) + "  ";
    brace.file->edits.append(brace.span, brace.text(), indent(prologue_, margin));
  }

 private:
  void rewrite(const GCCAsmStmt* statement) {
    const SourceLocation at = statement->getAsmLoc();
    const std::optional<size_t> keyword = expansions_.index_of(at);
    if (!keyword) return;
    const Syntax syntax = read_syntax(tokens_, *keyword);
    if (statement->isAsmGoto() || !tok::isStringLiteral(tokens_[syntax.text].getKind()) ||
        syntax.operands.size() != statement->getNumOutputs() + statement->getNumInputs()) {
      return unit_.error(at, "ptx", "this form of asm is not supported",
                         "give the text as string literals, and keep jumps inside it");
    }
    const bool is_in_file = at.isFileID() && tokens_[syntax.close].getLocation().isFileID();
    ptx::AsmStatement source = describe(statement);
    for (size_t i = 0; i < syntax.operands.size(); ++i) {
      const auto [constraint, first, last] = syntax.operands[i];
      const FileSpan own =
          unit_.written({tokens_[first].getLocation(), tokens_[last].getLocation()});
      const bool is_as_written = is_in_file && own && tokens_[last + 1].getLocation().isFileID();
      source.operands[i].expression = is_as_written ? own.text() : expansions_.text(first, last);
      const unsigned outputs = statement->getNumOutputs();
      const Expr* value =
          i < outputs ? statement->getOutputExpr(i) : statement->getInputExpr(i - outputs);
      source.operands[i].is_pure = !value->HasSideEffects(*unit_.ast);
    }
    ptx::Lowered lowered = lowering_.lower(source);
    const bool is_needed = needed_.contains(at);
    if (lowered.code.empty() && !is_needed) lowered.code = "weft_ptx::not_migrated()";
    report(statement, lowered, is_needed);
    if (lowered.code.empty() || !check_types(statement) || !check_conditionals(syntax)) return;
    for (const std::string& declaration : lowered.prologue) prologue_ += "\n" + declaration;
    unit_.assembly_effects[at] = lowered.effects;
    unit_.input.has_ptx = true;

    if (is_in_file) {
      const FileSpan where = unit_.written({at, tokens_[syntax.close].getLocation()});
      return unit_.replace(where, with_comments(where, lowered.code), at, "asm");
    }
    FileSpan in_macro = find_in_macro(syntax, source);
    if (in_macro && !fits_macro(source, in_macro)) in_macro = {};
    expansions_.replace(syntax.keyword, syntax.close, lowered.code, !in_macro);
    if (!in_macro) return unit_.project.note_change(unit_.place(at), "asm");
    const ptx::Lowered for_macro = ptx::FunctionLowering().lower(source);
    std::string code;
    for (const char c :
         indent(for_macro.code, indentation_at(in_macro.file->text, in_macro.span.begin))) {
      code += c == '\n' ? " \\\n" : std::string(1, c);
    }
    unit_.replace(in_macro, code, at, "asm");
  }

  // The lowering passes an operand's bits. nvcc checks that they are a float's, and Clang does not.
  bool check_types(const GCCAsmStmt* statement) {
    for (unsigned i = 0; i < statement->getNumInputs(); ++i) {
      const std::string constraint = statement->getInputConstraint(i);
      const QualType type = statement->getInputExpr(i)->getType();
      if (type->isDependentType() || (constraint != "f" && constraint != "d")) continue;
      const bool is_single = constraint == "f";
      if (type->isSpecificBuiltinType(is_single ? BuiltinType::Float : BuiltinType::Double))
        continue;
      unit_.error(statement->getInputExpr(i)->getBeginLoc(), "ptx",
                  fmt::format("the constraint \"{}\" does not fit an operand of type '{}'",
                              constraint, type.getAsString()),
                  is_single ? "cast it to float" : "cast it to double");
      return false;
    }
    return true;
  }

  // The lowering replaces all the arms of an #if inside the statement.
  bool check_conditionals(const Syntax& syntax) {
    const SourceManager& sources = unit_.sources;
    const SourceLocation first = sources.getFileLoc(tokens_[syntax.keyword].getLocation());
    const FileSpan where =
        unit_.written({first, sources.getFileLoc(tokens_[syntax.close].getLocation())});
    if (!where) return true;
    const Tokens& tokens = where.file->tokens;
    int depth = 0;
    bool has_conditional = false;
    bool is_whole = true;
    for (size_t at = tokens.index_at(where.span.begin); at < tokens.index_at(where.span.end);
         ++at) {
      if (!tokens.starts_directive(at)) continue;
      const std::string_view name = tokens[at + 1].text;
      has_conditional = true;
      depth += name.starts_with("if");
      is_whole &= depth > 0;
      depth -= name == "endif";
    }
    const char* remedy = "put a whole statement in each arm of the #if";
    if (!is_whole || depth != 0) {
      unit_.error(first, "ptx", "a preprocessor directive cuts this asm statement", remedy);
      return false;
    }
    if (has_conditional) {
      unit_.report(first, {Severity::Warning, "ptx",
                           "only the active arm of the #if in this asm statement is kept", remedy});
    }
    return true;
  }

  // If a macro's definition spells all of the statement but for the operands' expressions, the
  // place there. `source` then gets those expressions as the definition has them.
  FileSpan find_in_macro(const Syntax& syntax, ptx::AsmStatement& source) {
    const FileSpan start =
        unit_.written(unit_.sources.getSpellingLoc(tokens_[syntax.keyword].getLocation()));
    // In another macro's argument, the commas of the lowering would split it.
    if (!start || unit_.sources.isMacroArgExpansion(tokens_[syntax.keyword].getLocation()))
      return {};
    const Tokens& written = start.file->tokens;
    const size_t first = written.index_at(start.span.begin);
    if (macro_body_start(written, first) == 0) return {};
    std::vector<std::string> expressions;
    size_t at = first;
    for (size_t i = syntax.keyword; i <= syntax.close; ++i, ++at) {
      const auto [id, offset] = unit_.sources.getDecomposedSpellingLoc(tokens_[i].getLocation());
      if (unit_.file(id) != start.file || offset != written[at].offset) return {};
      if (expressions.size() == syntax.operands.size()) continue;
      const Syntax::Operand& operand = syntax.operands[expressions.size()];
      if (i + 1 != operand.first) continue;
      const size_t close = written.partner(at);
      if (close == Tokens::kNone) return {};
      expressions.push_back(FileSpan{start.file, written.span(at + 1, close - 1)}.text());
      i = operand.last;
      at = close - 1;
    }
    for (size_t i = 0; i < expressions.size(); ++i) {
      // Another use of the macro may pass an expression that is not pure.
      source.operands[i] = {source.operands[i].constraint, expressions[i]};
    }
    return {start.file, written.span(first, at - 1)};
  }

  // A definition serves all its uses, so it cannot name the registers of one function. Nor may a
  // parameter have the name of anything that the lowering adds, such as `out`.
  static bool fits_macro(ptx::AsmStatement source, const FileSpan& place) {
    for (ptx::AsmOperand& operand : source.operands) operand.expression = "0";
    const ptx::Lowered alone = ptx::FunctionLowering().lower(source);
    if (alone.code.empty() || !alone.prologue.empty()) return false;
    const Tokens added(alone.code);
    const Tokens& written = place.file->tokens;
    const size_t end = macro_body_start(written, written.index_at(place.span.begin));
    for (size_t at = end - 1; !written.starts_directive(at - 2); --at) {
      for (size_t i = 0; written[at].is_word() && i < added.size(); ++i) {
        if (added[i].text == written[at].text) return false;
      }
    }
    return true;
  }

  // The comments between a statement's tokens go before its lowering.
  static std::string with_comments(const FileSpan& where, const std::string& code) {
    if (!where) return code;
    const Tokens& tokens = where.file->tokens;
    std::string comments;
    for (size_t at = tokens.index_at(where.span.begin); tokens[at].end() < where.span.end; ++at) {
      const StringRef between =
          StringRef(where.file->text).slice(tokens[at].end(), tokens[at + 1].offset).trim();
      if (between.starts_with("/")) comments += between.str() + "\n";
    }
    return indent(comments + code, indentation_at(where.file->text, where.span.begin));
  }

  void report(const GCCAsmStmt* statement, const ptx::Lowered& lowered, bool is_needed) {
    const SourceLocation start = statement->getAsmLoc();
    const auto* text = dyn_cast<StringLiteral>(statement->getAsmStringExpr());
    for (const ptx::Problem& problem : lowered.problems) {
      const bool has_place = start.isFileID() && text && problem.offset < text->getByteLength();
      const SourceLocation at =
          has_place ? text->getLocationOfByte(problem.offset, unit_.sources,
                                              unit_.ast->getLangOpts(), unit_.ast->getTargetInfo())
                    : start;
      const bool is_spared = problem.is_error && !is_needed;
      unit_.report(
          at, {problem.is_error && is_needed ? Severity::Error : Severity::Warning, "ptx",
               problem.message + (is_spared ? ", but nothing here calls it" : ""), problem.remedy});
    }
    if (lowered.assumes_32_lanes && unit_.project.options.warp_size != kCudaWarpSize) {
      unit_.report(start, {Severity::Warning, "warp-size", "this PTX assumes 32 lanes",
                           "run it only where warpSize is 32"});
    }
  }

  Unit& unit_;
  Expansions& expansions_;
  const std::vector<clang::Token>& tokens_;
  const FunctionDecl* function_;
  const Locations& needed_;
  ptx::FunctionLowering lowering_;
  std::string prologue_;
};

}  // namespace

bool assumes_32_lanes(const GCCAsmStmt* statement) {
  return ptx::FunctionLowering().lower(describe(statement)).assumes_32_lanes;
}

void rewrite_assembly(Unit& unit, Expansions& expansions) {
  const Locations needed = needed_statements(unit);
  for (const FunctionDecl* function : unit.written_functions()) {
    Assembly(unit, expansions, function, needed).run();
  }
}

}  // namespace weft::port
