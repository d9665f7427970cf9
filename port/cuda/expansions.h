#pragma once

#include <span>

#include "cuda/unit.h"

namespace weft::port {

// The user's code as the parser saw it. Where a macro builds something from its arguments that must
// be rewritten, such as the text of an asm statement, that use of the macro is written out from
// here.
class Expansions {
 public:
  explicit Expansions(Unit& unit) : unit_(unit) {}

  void add_token(const clang::Token& token) { tokens_.push_back(token); }
  // Uses of the system's macros stay as they are, since they mean something else on the target.
  void keep_macro(const clang::Token& name, const clang::MacroInfo& macro,
                  const clang::MacroArgs* arguments);

  const std::vector<clang::Token>& tokens() const { return tokens_; }
  std::optional<size_t> index_of(clang::SourceLocation at);

  // Tokens `first` to `last` on one line, with the edits that single tokens have had.
  std::string text(size_t first, size_t last);

  // `text` stands for these tokens if their macro is written out, which `is_needed` brings about.
  void replace(size_t first, size_t last, std::string text, bool is_needed);
  // For `kernel SHAPE(1, 32)(...)`, where the macro holds only the chevrons.
  void join_launches();
  void write_out();

 private:
  struct Replacement {
    size_t last;
    std::string text;
    bool is_needed;
  };

  clang::SourceLocation kept_macro_of(clang::SourceLocation at) const;
  std::string spelling(const clang::Token& token);
  std::string lay_out(size_t first, size_t last, const std::string& margin);

  Unit& unit_;
  std::vector<clang::Token> tokens_;
  llvm::DenseMap<clang::SourceLocation, size_t> indices_;
  llvm::DenseMap<clang::SourceLocation, std::vector<clang::Token>> kept_;
  std::map<size_t, Replacement> replacements_;
};

}  // namespace weft::port
