// The registers and labels that a function's PTX has declared. A scope that one asm statement opens
// may be closed by a later one.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ptx/syntax.h"

namespace weft::port::ptx {

// A C++ variable for a register, or for one element of a vector register.
struct Variable {
  std::string name;
  int bits;
  bool outlives_statement;
};

class Scopes {
 public:
  // Declares the labels of a statement, and returns the scope of each of its parts.
  std::vector<int> enter(const std::vector<Statement>& statements);

  void declare(int scope, const Declaration& declaration, size_t offset);

  // A variable for each element, or none if no register has this name.
  std::vector<Variable> find_register(int scope, const std::string& name);

  struct Target {
    std::string name;  // In C++.
    const Label* label;
    int scope;
  };
  const Target& find_label(int scope, const Expression& name) const;

  // Those that were first used in this statement.
  const std::vector<Variable>& new_variables() const { return new_variables_; }

 private:
  struct Register {
    Declaration declaration;
    int statement;
    std::map<std::string, std::vector<Variable>> used;
  };
  struct Scope {
    int parent = -1;
    std::map<std::string, Register> registers{};
    std::map<std::string, Target> labels{};
  };

  bool is_open(int scope) const;
  std::string unique_name(const std::string& name, bool outlives_statement);
  Register* find_in(int scope, const std::string& name);

  std::vector<Scope> scopes_ = {Scope{}};
  int current_ = 0;
  int statement_ = 0;
  std::set<std::string> lasting_names_;
  std::set<std::string> local_names_;
  std::vector<Variable> new_variables_;
};

}  // namespace weft::port::ptx
