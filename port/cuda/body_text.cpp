#include "cuda/body_text.h"

namespace weft::port {

using namespace clang;

const Stmt* without_attributes(const Stmt* statement) {
  const auto* attributed = dyn_cast<AttributedStmt>(statement);
  return attributed ? attributed->getSubStmt() : statement;
}

BodyText::BodyText(Unit& unit, const Stmt* body)
    : unit_(unit), file_(unit.written(body->getSourceRange()).file) {
  if (!file_ || file_->text[span_of(body).begin] != '{' ||
      file_->text[span_of(body).end - 1] != '}') {
    throw Obstacle{body, "comes from inside a macro"};
  }
  edits_ = file_->edits.within(span_of(body));
  for_each<DeclRefExpr>(body,
                        [&](const DeclRefExpr* use) { names_.emplace(name_of(use->getDecl())); });
}

Span BodyText::span_of(const Stmt* statement) const {
  const FileSpan where = unit_.written(statement->getSourceRange());
  if (where.file != file_) throw Obstacle{statement, "comes from inside a macro"};
  return where.span;
}

Span BodyText::extent_of(const Stmt* statement) const {
  const Tokens& tokens = file_->tokens;
  Span span = span_of(without_attributes(statement));
  size_t first = tokens.index_at(span.begin);
  while (isa<AttributedStmt>(statement) && tokens[first - 1].directive != 0) {
    size_t hash = first - 1;
    while (!tokens.starts_directive(hash)) --hash;
    if (tokens[hash + 1] != "pragma") break;
    first = hash;
  }
  span.begin = tokens[first].offset;
  const size_t next = tokens.index_at(span.end);
  if (tokens[next] == ";" && tokens[next - 1] != ";") span.end = tokens[next].end();
  return span;
}

std::string BodyText::margin_of(const Stmt* statement) const {
  return indentation_at(file_->text, span_of(without_attributes(statement)).begin);
}

std::string BodyText::gap(Span span, const Stmt* near) const {
  if (span.begin > span.end) throw Obstacle{near, "shares a macro with its neighbour"};
  const Tokens& tokens = file_->tokens;
  for (size_t at = tokens.index_at(span.begin); tokens[at].offset < span.end; ++at) {
    if (tokens.starts_directive(at) &&
        (tokens[at + 1].text.starts_with("if") || tokens[at + 1] == "endif")) {
      throw Obstacle{near, "is under an #if"};
    }
  }
  return text(span);
}

size_t BodyText::end_of_comment(size_t offset) const {
  const std::string& all = file_->text;
  const size_t next = std::min(all.find_first_not_of(" \t", offset), all.size());
  return all.compare(next, 2, "//") == 0 ? all.find_first_of("\r\n", next) : offset;
}

void BodyText::substitute(const Stmt* part, std::string text) {
  if (!edits_.replace(span_of(part), std::move(text)))
    throw Obstacle{part, "comes from inside a macro"};
}

std::string BodyText::fresh_name(const std::string& wish) {
  for (int& count = tries_[wish];;) {
    const std::string name = ++count == 1 ? wish : wish + std::to_string(count);
    const bool is_taken = file_->has_word(name) || unit_.preprocessor.isMacroDefined(name);
    if (!is_taken && names_.insert(name).second) return name;
  }
}

}  // namespace weft::port
