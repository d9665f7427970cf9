#pragma once

#include "cuda/project.h"

// Rules that need only the tokens as written. They therefore also reach macros' definitions,
// templates that nobody instantiates, and both sides of every #if.
namespace weft::port {

// Sets `file.migrated`.
void respell(Project& project, SourceFile& file);

// `__shared__ T a[N], b;` around the keyword at `index`, in the runtime's words.
struct SharedDeclaration {
  struct Variable {
    std::string name;
    std::string value;
    bool is_pointer = false;
  };

  Span span;  // Without the semicolon.
  std::vector<Variable> variables;
};
SharedDeclaration read_shared_declaration(const Tokens& tokens, size_t index);

// The index of the first token of the macro's body, if `index` is in a #define, or else 0.
size_t macro_body_start(const Tokens& tokens, size_t index);

// nvcc also takes `<< <` and `>> >`, which some editors make of a launch. Offsets stay the same.
std::string with_whole_chevrons(std::string text);

}  // namespace weft::port
