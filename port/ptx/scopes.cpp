#include "ptx/scopes.h"

#include <fmt/core.h>

#include "ptx/error.h"
#include "ptx/match.h"

namespace weft::port::ptx {

std::vector<int> Scopes::enter(const std::vector<Statement>& statements) {
  ++statement_;
  local_names_.clear();
  new_variables_.clear();
  for (int scope = current_; scope >= 0; scope = scopes_[scope].parent) {
    scopes_[scope].labels.clear();
  }
  std::vector<int> places;
  for (const Statement& statement : statements) {
    if (std::holds_alternative<OpenScope>(statement.what)) {
      scopes_.push_back({.parent = current_});
      current_ = static_cast<int>(scopes_.size()) - 1;
    } else if (std::holds_alternative<CloseScope>(statement.what)) {
      if (current_ == 0) throw Error(statement.offset, "this '}' closes no PTX scope", "remove it");
      current_ = scopes_[current_].parent;
    } else if (const auto* label = std::get_if<Label>(&statement.what)) {
      const Target target{unique_name(label->name, false), label, current_};
      if (!scopes_[current_].labels.emplace(label->name, target).second) {
        throw Error(statement.offset, fmt::format("the PTX label '{}' is repeated", label->name),
                    "rename it");
      }
    }
    places.push_back(current_);
  }
  return places;
}

void Scopes::declare(int scope, const Declaration& declaration, size_t offset) {
  if (register_bits(declaration.type) == 0) {
    throw Error(offset, fmt::format("'.{}' is not a type of PTX register", declaration.type),
                "use one such as .b32 or .pred");
  }
  // Two statements may declare the same name, since only one of them may be compiled.
  const std::string key = declaration.name + (declaration.count ? "<>" : "");
  Register& slot = scopes_[scope].registers[key];
  if (slot.statement == statement_) {
    throw Error(offset, fmt::format("the PTX register '{}' is declared twice", declaration.name),
                "rename it");
  }
  slot = {declaration, statement_, {}};
}

Scopes::Register* Scopes::find_in(int scope, const std::string& name) {
  auto& registers = scopes_[scope].registers;
  if (const auto found = registers.find(name); found != registers.end()) return &found->second;
  constexpr size_t kMostDigits = 9;
  for (size_t digits = 1; digits < name.size() && digits <= kMostDigits; ++digits) {
    const size_t stem = name.size() - digits;
    if (!is_digit(name[stem])) break;
    const auto found = registers.find(name.substr(0, stem) + "<>");
    if (found != registers.end() &&
        std::stoul(name.substr(stem)) < found->second.declaration.count) {
      return &found->second;
    }
  }
  return nullptr;
}

std::vector<Variable> Scopes::find_register(int scope, const std::string& name) {
  for (; scope >= 0; scope = scopes_[scope].parent) {
    Register* found = find_in(scope, name);
    if (found == nullptr) continue;
    std::vector<Variable>& variables = found->used[name];
    const int length = found->declaration.vector_length;
    const bool lasts = found->statement != statement_ || is_open(scope);
    for (auto i = static_cast<int>(variables.size()); i < length; ++i) {
      variables.push_back({unique_name(length == 1 ? name : name + '_' + "xyzw"[i], lasts),
                           register_bits(found->declaration.type), lasts});
      new_variables_.push_back(variables.back());
    }
    return variables;
  }
  return {};
}

const Scopes::Target& Scopes::find_label(int scope, const Expression& name) const {
  for (; scope >= 0 && name.kind == Expression::Kind::Name; scope = scopes_[scope].parent) {
    const auto found = scopes_[scope].labels.find(name.text);
    if (found != scopes_[scope].labels.end() && name.suffix.empty()) return found->second;
  }
  throw Error(name.offset, fmt::format("this asm statement has no label '{}'", name.text),
              "keep a branch and its label in one statement, or write the loop in C++");
}

bool Scopes::is_open(int scope) const {
  int open = current_;
  while (open > scope) open = scopes_[open].parent;
  return open == scope;
}

std::string Scopes::unique_name(const std::string& name, bool outlives_statement) {
  std::string stem = "ptx_";
  for (const char c : name) {
    if (is_letter(c) || is_digit(c) || (c == '_' && stem.back() != '_')) stem += c;
  }
  std::string unique = stem;
  for (int n = 2; lasting_names_.contains(unique) || local_names_.contains(unique); ++n) {
    unique = fmt::format("{}_{}", stem, n);
  }
  (outlives_statement ? lasting_names_ : local_names_).insert(unique);
  return unique;
}

}  // namespace weft::port::ptx
