#pragma once

#include "cuda/unit.h"

namespace weft::port {

// The variable that an lvalue is part of. `is_through_pointer` if it only points there.
struct Root {
  const clang::ValueDecl* variable = nullptr;  // Null for `this`.
  const clang::FieldDecl* field = nullptr;
  bool is_known = false;
  bool is_through_pointer = false;
};

Root root_of(const clang::Expr* lvalue);

// What a reference is bound to, or what a pointer starts as the address of. Otherwise null.
const clang::Expr* target_of(const clang::VarDecl* variable);

}  // namespace weft::port
