#pragma once

#include <memory>
#include <vector>

#include "text/jinja/syntax.h"

namespace weft::jinja {

// The variables of one loop iteration, macro call or block. Scopes live on the stack.
class Scope {
 public:
  explicit Scope(Scope* parent) : parent_(parent) {}
  Scope(const Scope&) = delete;
  ~Scope() {
    if (closure_) *closure_ = nullptr;
  }

  // Looks outwards from here. Null if no scope has the variable.
  const Value* find(Symbol symbol) {
    for (Scope* scope = this; scope; scope = scope->parent_) {
      if (const Value* value = scope->find_here(symbol)) return value;
    }
    return nullptr;
  }

  Value* find_here(Symbol symbol) {
    Budget::spend(bindings_.size() / 32);
    for (Binding& binding : bindings_) {
      if (binding.symbol == symbol) return &binding.value;
    }
    return nullptr;
  }

  void set(Symbol symbol, Value value) {
    if (Value* old = find_here(symbol)) {
      *old = std::move(value);
    } else {
      bindings_.push_back({symbol, std::move(value)});
    }
  }

  void clear() { bindings_.clear(); }

  // What a macro keeps of the scope that defines it. It turns null when the scope ends.
  std::shared_ptr<Scope*> closure() {
    if (!closure_) closure_ = std::make_shared<Scope*>(this);
    return closure_;
  }

 private:
  struct Binding {
    Symbol symbol;
    Value value;
  };

  Scope* parent_;
  std::vector<Binding> bindings_;
  std::shared_ptr<Scope*> closure_;
};

}  // namespace weft::jinja
