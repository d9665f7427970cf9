#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "text/jinja/text.h"

namespace weft::jinja {

struct Builtin;
struct Statement;
class Dict;
class List;

enum class Kind : uint8_t {
  kUndefined,
  kNone,
  kBoolean,
  kInteger,
  kFloat,
  kString,
  // Python's iterables print, compare and index differently, but each of these holds a List.
  kList,
  kTuple,
  kRange,
  kView,       // From a dict's keys(), values() or items().
  kGenerator,  // From filters such as map: always true, has no length, and can be read once.
  kDict,
  kNamespace,  // The only mutable value, as in Jinja's immutable sandbox.
  kLoop,
  kFunction,
  kMacro,
};

// What a template computes with. Cheap to copy. An accessor may be used only on its own kind.
class Value {
 public:
  Value() = default;
  Value(Text text);  // Implicit: most filters return text.

  static Value undefined(const Value& name);
  static Value none();
  static Value boolean(bool value);
  static Value integer(int64_t value);
  static Value real(double value);
  // Past the range of integer(): it prints exactly, and is a float in arithmetic.
  static Value huge_integer(uint64_t value);
  // A string marked safe, which escapes as HTML whatever is added to it.
  static Value markup(Text text);
  static Value sequence(Kind kind, std::shared_ptr<List> items);
  static Value pair(const Value& first, const Value& second);
  static Value mapping(Kind kind, std::shared_ptr<Dict> entries);
  static Value loop(std::shared_ptr<List> items, size_t index);
  static Value function(const Builtin& builtin, const Value& self);
  static Value macro(const Statement& definition, std::shared_ptr<void> closure);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_integral() const { return is(Kind::kBoolean) || is(Kind::kInteger); }
  bool is_number() const { return is_integral() || is(Kind::kFloat); }
  bool is_markup() const { return is(Kind::kString) && special_; }
  bool is_huge_integer() const { return is(Kind::kFloat) && special_; }
  bool has_items() const { return kind_ >= Kind::kList && kind_ <= Kind::kGenerator; }
  bool is_indexable() const { return kind_ >= Kind::kList && kind_ <= Kind::kRange; }
  std::string_view type_name() const;
  explicit operator bool() const;

  int64_t as_integer() const { return payload_.integer; }  // Also a loop's index.
  double as_real() const;                                  // Any number.
  Text text() const;                                       // Also an undefined value's name.
  std::string_view view() const;
  const List& items() const { return *static_cast<const List*>(object_.get()); }
  std::shared_ptr<List> shared_items() const;
  Dict& entries() const { return *static_cast<Dict*>(object_.get()); }
  const Builtin& builtin() const { return *payload_.builtin; }
  Value self() const;
  const Statement& definition() const { return *payload_.definition; }
  void* object() const { return object_.get(); }

  // The origin of the bytes that printing adds: digits, quotes and brackets.
  Origin origin() const { return origin_; }
  Value with_origin(Origin origin) const;

  // How deeply containers nest in this value. It is bounded, so destroying one is safe.
  int depth() const;

 private:
  Value(Kind kind, std::shared_ptr<void> object);

  Kind kind_ = Kind::kUndefined;
  bool special_ = false;
  Origin origin_;
  union {
    int64_t integer;
    double real;
    struct {
      uint32_t begin;
      uint32_t size;
    } text;
    const Builtin* builtin;
    const Statement* definition;
  } payload_{};
  std::shared_ptr<void> object_;
};

// Filled once, then shared.
class List {
 public:
  static std::shared_ptr<List> make();
  void push(Value value);

  size_t size() const { return values_.size(); }
  bool empty() const { return values_.empty(); }
  const Value& operator[](size_t index) const { return values_[index]; }
  const Value* begin() const { return values_.data(); }
  const Value* end() const { return values_.data() + values_.size(); }
  int depth() const { return depth_; }

  mutable size_t consumed = 0;  // How many items of a generator have been read.

 private:
  std::vector<Value> values_;
  int depth_ = 1;
  Budget::Lease lease_;
};

// Keeps the order of insertion.
class Dict {
 public:
  struct Entry {
    Value key;
    Value value;
  };

  static std::shared_ptr<Dict> make();
  void set(const Value& key, Value value);
  void clear();
  const Value* find(const Value& key) const;

  size_t size() const { return entries_.size(); }
  const Entry* begin() const { return entries_.data(); }
  const Entry* end() const { return entries_.data() + entries_.size(); }
  int depth() const { return depth_; }

  int message = kNoMessage;  // Its index, if this is one of the chat's messages.

 private:
  size_t position_of(const Value& key) const;
  void add_to_index(size_t position);

  std::vector<Entry> entries_;
  std::vector<uint32_t> index_;  // Open addressing; positions plus one. Empty for a small dict.
  int depth_ = 1;
  Budget::Lease lease_;
};

// Python's == and <.
bool equal(const Value& a, const Value& b);
bool less(const Value& a, const Value& b);

// A stable sort of `items` by the matching `keys`.
std::shared_ptr<List> sorted_by(const List& items, const List& keys, bool reverse);

// Fails, naming the variable or attribute, if the value is undefined.
void require_defined(const Value& value);

}  // namespace weft::jinja
