#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "text/jinja/value.h"

namespace weft::jinja {

struct Arguments {
  std::vector<Value> positional;
  std::vector<Dict::Entry> named;
};

// One use of a builtin, with its arguments matched to its parameters and found by position.
class Call {
 public:
  Call(const Builtin& builtin, const Value& receiver, const Arguments& given);

  // Null if the argument was left out.
  const Value* find(size_t index) const { return slots_[index]; }
  // False if it was left out or is none.
  bool has(size_t index) const { return find(index) && !find(index)->is(Kind::kNone); }
  bool flag(size_t index) const { return find(index) && *find(index); }

  // These fail if the argument is missing or of another type.
  const Value& operator[](size_t index) const;
  Text text(size_t index) const;
  int64_t integer(size_t index) const;
  int64_t integer_or(size_t index, int64_t otherwise) const;

  const std::string_view name;
  const Value& self;  // What stands before the dot, the bar or `is`.
  const Arguments& arguments;

 private:
  std::array<const Value*, 4> slots_{};
};

// A filter, test, method or global function.
struct Builtin {
  std::string_view name;
  std::string_view parameters;  // Names with spaces between, or "*" to take any arguments.
  Value (*run)(const Call&);

  Value operator()(const Value& self, const Arguments& arguments = {}) const;
};

// Each gives null for an unknown name.
const Builtin* find_in(std::span<const Builtin> table, std::string_view name);
const Builtin* find_filter(std::string_view name);
const Builtin* find_sequence_filter(std::string_view name);
const Builtin* find_test(std::string_view name);
const Builtin* find_function(std::string_view name);
const Builtin* find_method(Kind kind, std::string_view name);

}  // namespace weft::jinja
