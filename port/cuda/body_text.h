#pragma once

#include "cuda/unit.h"

namespace weft::port {

// Why a function cannot be rewritten.
struct Obstacle {
  const clang::Stmt* statement;
  const char* reason;  // Follows "line 7".
};

const clang::Stmt* without_attributes(const clang::Stmt* statement);

// The text of a function's statements, with the edits so far. All of these throw an Obstacle where
// macros or an #if hide it.
class BodyText {
 public:
  BodyText(Unit& unit, const clang::Stmt* body);

  SourceFile& file() const { return *file_; }
  Span span_of(const clang::Stmt* statement) const;
  // With its semicolon, and with a #pragma before it.
  Span extent_of(const clang::Stmt* statement) const;
  std::string margin_of(const clang::Stmt* statement) const;

  std::string text(Span span) const { return edits_.apply(file_->text, span); }
  // Comments and blanks. Braces that a rule adds must not straddle an #if.
  std::string gap(Span span, const clang::Stmt* near) const;
  // Past a // comment that follows on the same line, if there is one.
  size_t end_of_comment(size_t offset) const;

  // It shows only in this object's `text`.
  void substitute(const clang::Stmt* part, std::string text);
  // One that hides nothing, and is the same whichever source includes this file.
  std::string fresh_name(const std::string& wish);

 private:
  Unit& unit_;
  SourceFile* file_;
  Edits edits_;
  std::set<std::string> names_;  // Those given out, and any that the body uses through a macro.
  std::map<std::string, int> tries_;
};

}  // namespace weft::port
