#include "cuda/expansions.h"

#include <clang/Lex/MacroArgs.h>

#include "cuda/spelling.h"

namespace weft::port {

using namespace clang;

namespace {

clang::Token punctuation(tok::TokenKind kind) {
  clang::Token token{};
  token.startToken();
  token.setKind(kind);
  return token;
}

// Leaves out the blank only where that cannot join two tokens.
void append(std::string& text, std::string_view piece, bool had_blank) {
  if (piece.empty()) return;
  if (!text.empty() && text.back() != ' ') {
    const auto is_word = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '"'; };
    const auto is_bracket = [](char c) { return std::strchr("()[]{},;", c) != nullptr; };
    const char before = text.back();
    const bool joins =
        is_word(before) == is_word(piece[0]) && !is_bracket(before) && !is_bracket(piece[0]);
    if (joins || (had_blank && before != '(' && piece != "," && piece != ";")) text += ' ';
  }
  text += piece;
}

}  // namespace

void Expansions::keep_macro(const clang::Token& name, const MacroInfo& macro,
                            const MacroArgs* arguments) {
  if (macro.isBuiltinMacro()) return;
  std::vector<clang::Token> use{name};
  if (macro.isFunctionLike() && arguments) {
    use.push_back(punctuation(tok::l_paren));
    for (unsigned i = 0; i < arguments->getNumMacroArguments(); ++i) {
      const clang::Token* token = arguments->getUnexpArgument(i);
      if (i > 0 && token->isNot(tok::eof)) use.push_back(punctuation(tok::comma));
      for (; token->isNot(tok::eof); ++token) use.push_back(*token);
    }
    use.push_back(punctuation(tok::r_paren));
  }
  kept_[name.getLocation()] = std::move(use);
}

std::optional<size_t> Expansions::index_of(SourceLocation at) {
  if (indices_.empty()) {
    for (size_t i = 0; i < tokens_.size(); ++i) indices_.try_emplace(tokens_[i].getLocation(), i);
  }
  const auto found = indices_.find(at);
  return found == indices_.end() ? std::nullopt : std::optional(found->second);
}

// The name of the outermost kept macro that a token came through.
SourceLocation Expansions::kept_macro_of(SourceLocation at) const {
  if (at.isFileID()) return {};
  const SourceManager& sources = unit_.sources;
  const SourceLocation use = sources.getImmediateExpansionRange(at).getBegin();
  if (const SourceLocation outer = kept_macro_of(use); outer.isValid()) return outer;
  if (sources.isMacroArgExpansion(at)) return kept_macro_of(sources.getImmediateSpellingLoc(at));
  return kept_.contains(use) ? use : SourceLocation();
}

std::string Expansions::spelling(const clang::Token& token) {
  if (const char* sign = tok::getPunctuatorSpelling(token.getKind());
      sign && token.getLocation().isInvalid()) {
    return sign;
  }
  const auto [id, offset] = unit_.sources.getDecomposedSpellingLoc(token.getLocation());
  if (SourceFile* file = unit_.file(id)) {
    const FileSpan where{file, {offset, offset + token.getLength()}};
    std::string edited = where.text();
    if (edited != file->text.substr(offset, token.getLength())) return edited;
  }
  return unit_.preprocessor.getSpelling(token);
}

std::string Expansions::text(size_t first, size_t last) {
  std::string result;
  SourceLocation previous;
  for (size_t i = first; i <= last; ++i) {
    const SourceLocation macro = kept_macro_of(tokens_[i].getLocation());
    if (macro.isInvalid()) {
      append(result, spelling(tokens_[i]), tokens_[i].hasLeadingSpace());
    } else if (macro != previous) {
      for (const clang::Token& token : kept_[macro]) {
        append(result, spelling(token), token.hasLeadingSpace());
      }
    }
    previous = macro;
  }
  return result;
}

void Expansions::replace(size_t first, size_t last, std::string text, bool is_needed) {
  replacements_.emplace(first, Replacement{last, std::move(text), is_needed});
}

void Expansions::join_launches() {
  for (size_t i = 0; i < tokens_.size(); ++i) {
    if (tokens_[i].isNot(tok::lesslessless)) continue;
    const FileSpan where = unit_.written(unit_.sources.getSpellingLoc(tokens_[i].getLocation()));
    if (!where) continue;
    const size_t at = where.file->tokens.index_at(where.span.begin);
    if (macro_body_start(where.file->tokens, at) == at) replace(i, i, "<<<", true);
  }
}

// One statement a line.
std::string Expansions::lay_out(size_t first, size_t last, const std::string& margin) {
  std::string result;
  size_t braces = 0;
  int parentheses = 0;
  const auto margin_now = [&] { return margin + std::string(2 * braces, ' '); };
  size_t pending = first;
  const auto flush = [&](size_t end) {
    if (pending < end) append(result, text(pending, end - 1), true);
    pending = end;
  };
  for (size_t i = first; i <= last; ++i) {
    if (const auto found = replacements_.find(i); found != replacements_.end()) {
      flush(i);
      append(result, indent(found->second.text, margin_now()), true);
      i = found->second.last;
      pending = i + 1;
      continue;
    }
    if (kept_macro_of(tokens_[i].getLocation()).isValid()) continue;
    parentheses += tokens_[i].is(tok::l_paren) - tokens_[i].is(tok::r_paren);
    if (parentheses > 0 || i == last) continue;
    if (!tokens_[i].isOneOf(tok::semi, tok::l_brace, tok::r_brace)) continue;
    braces += tokens_[i].is(tok::l_brace);
    if (tokens_[i + 1].is(tok::r_brace) && braces > 0) --braces;
    if (tokens_[i + 1].isOneOf(tok::semi, tok::comma, tok::kw_else)) continue;
    flush(i + 1);
    result += "\n" + margin_now();
  }
  flush(last + 1);
  return result;
}

void Expansions::write_out() {
  const auto use_of = [&](size_t index) {
    return unit_.sources.getExpansionRange(tokens_[index].getLocation());
  };
  size_t done = 0;
  for (const auto& [index, replacement] : replacements_) {
    if (index < done || !replacement.is_needed) continue;
    size_t first = index;
    size_t last = replacement.last;
    while (first > 0 && use_of(first - 1).getBegin() == use_of(first).getBegin()) --first;
    while (last + 1 < tokens_.size() && use_of(last + 1).getBegin() == use_of(last).getBegin()) {
      ++last;
    }
    done = last + 1;
    const SourceLocation begin = use_of(first).getBegin();
    const FileSpan use = unit_.written({begin, use_of(last).getEnd()});
    const std::string margin = use ? indentation_at(use.file->text, use.span.begin) : "";
    unit_.replace(use, lay_out(first, last, margin), begin, "macro use, written out");
  }
}

}  // namespace weft::port
