#include "text/jinja/value.h"

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace weft::jinja {
namespace {

constexpr int kMaxValueDepth = 200;
constexpr size_t kSmallDict = 12;
constexpr uint64_t kStepsPerAllocation = 4;

int depth_around(const Value& value, int depth) {
  if (value.depth() >= kMaxValueDepth) fail("a value nests more than {} deep", kMaxValueDepth);
  return std::max(depth, value.depth() + 1);
}

size_t hash_key(const Value& key) {
  if (key.is_number()) return std::hash<double>()(key.as_real());
  if (!key.is(Kind::kString)) return 0;
  Budget::spend_on_bytes(key.view().size());
  return std::hash<std::string_view>()(key.view());
}

bool equal_items(const List& a, const List& b) {
  if (a.size() != b.size()) return false;
  for (size_t i = 0; i < a.size(); ++i) {
    if (!equal(a[i], b[i])) return false;
  }
  return true;
}

bool equal_entries(const Dict& a, const Dict& b) {
  if (a.size() != b.size()) return false;
  for (const auto& [key, value] : a) {
    const Value* other = b.find(key);
    if (!other || !equal(value, *other)) return false;
  }
  return true;
}

}  // namespace

Value::Value(Kind kind, std::shared_ptr<void> object) : kind_(kind), object_(std::move(object)) {}

Value::Value(Text text) : kind_(Kind::kString), object_(std::move(text.buffer_)) {
  payload_.text = {text.begin_, text.size_};
}

Value Value::undefined(const Value& name) {
  Value value = name.is(Kind::kString) ? name : Value();
  value.kind_ = Kind::kUndefined;
  return value;
}

Value Value::none() { return {Kind::kNone, nullptr}; }

Value Value::boolean(bool value) {
  Value result = integer(value);
  result.kind_ = Kind::kBoolean;
  return result;
}

Value Value::integer(int64_t value) {
  Value result(Kind::kInteger, nullptr);
  result.payload_.integer = value;
  return result;
}

Value Value::real(double value) {
  Value result(Kind::kFloat, nullptr);
  result.payload_.real = value;
  return result;
}

Value Value::huge_integer(uint64_t value) {
  Value result = integer(static_cast<int64_t>(value));
  result.kind_ = Kind::kFloat;
  result.special_ = true;
  return result;
}

Value Value::markup(Text text) {
  Value result(std::move(text));
  result.special_ = true;
  return result;
}

Value Value::sequence(Kind kind, std::shared_ptr<List> items) { return {kind, std::move(items)}; }

Value Value::pair(const Value& first, const Value& second) {
  auto items = List::make();
  items->push(first);
  items->push(second);
  return sequence(Kind::kTuple, std::move(items));
}

Value Value::mapping(Kind kind, std::shared_ptr<Dict> entries) {
  return {kind, std::move(entries)};
}

Value Value::loop(std::shared_ptr<List> items, size_t index) {
  Value result(Kind::kLoop, std::move(items));
  result.payload_.integer = static_cast<int64_t>(index);
  return result;
}

Value Value::function(const Builtin& builtin, const Value& self) {
  auto holder = List::make();
  holder->push(self);
  Value result(Kind::kFunction, std::move(holder));
  result.payload_.builtin = &builtin;
  return result;
}

Value Value::macro(const Statement& definition, std::shared_ptr<void> closure) {
  Value result(Kind::kMacro, std::move(closure));
  result.payload_.definition = &definition;
  return result;
}

std::string_view Value::type_name() const {
  static constexpr std::string_view kNames[] = {
      "undefined", "none",      "bool",      "int",  "float",     "str",  "list",     "tuple",
      "range",     "dict view", "generator", "dict", "namespace", "loop", "function", "macro"};
  return kNames[static_cast<size_t>(kind_)];
}

Value::operator bool() const {
  if (is(Kind::kUndefined) || is(Kind::kNone)) return false;
  if (is_number()) return as_real() != 0;
  if (is(Kind::kString)) return payload_.text.size != 0;
  if (is(Kind::kDict)) return entries().size() != 0;
  return !has_items() || is(Kind::kGenerator) || !items().empty();
}

double Value::as_real() const {
  if (is_integral()) return static_cast<double>(payload_.integer);
  return special_ ? static_cast<double>(static_cast<uint64_t>(payload_.integer)) : payload_.real;
}

Text Value::text() const {
  Text result;
  if (!object_) return result;
  result.buffer_ = std::static_pointer_cast<Text::Buffer>(object_);
  result.begin_ = payload_.text.begin;
  result.size_ = payload_.text.size;
  return result;
}

std::string_view Value::view() const {
  if (!object_) return "";
  const std::string& bytes = static_cast<const Text::Buffer*>(object_.get())->bytes;
  return {bytes.data() + payload_.text.begin, payload_.text.size};
}

std::shared_ptr<List> Value::shared_items() const {
  return std::static_pointer_cast<List>(object_);
}

Value Value::self() const { return items()[0]; }

Value Value::with_origin(Origin origin) const {
  Value result = *this;
  result.origin_ = origin;
  return result;
}

int Value::depth() const {
  if (has_items() || is(Kind::kLoop) || is(Kind::kFunction)) return items().depth();
  // The interpreter keeps namespaces alive, and empties them one by one.
  return is(Kind::kDict) ? entries().depth() : 0;
}

std::shared_ptr<List> List::make() {
  Budget::spend(kStepsPerAllocation);
  auto list = std::make_shared<List>();
  list->lease_.grow(sizeof(List));
  return list;
}

void List::push(Value value) {
  Budget::spend(1);
  lease_.grow(sizeof(Value));
  depth_ = depth_around(value, depth_);
  values_.push_back(std::move(value));
}

std::shared_ptr<Dict> Dict::make() {
  Budget::spend(kStepsPerAllocation);
  auto dict = std::make_shared<Dict>();
  dict->lease_.grow(sizeof(Dict));
  return dict;
}

size_t Dict::position_of(const Value& key) const {
  if (index_.empty()) {
    size_t position = 0;
    while (position < size() && !equal(entries_[position].key, key)) ++position;
    return position;
  }
  const size_t mask = index_.size() - 1;
  for (size_t slot = hash_key(key) & mask; index_[slot] != 0; slot = (slot + 1) & mask) {
    if (equal(entries_[index_[slot] - 1].key, key)) return index_[slot] - 1;
  }
  return size();
}

void Dict::add_to_index(size_t position) {
  const size_t mask = index_.size() - 1;
  size_t slot = hash_key(entries_[position].key) & mask;
  for (; index_[slot] != 0; slot = (slot + 1) & mask) Budget::spend(1);
  index_[slot] = position + 1;
}

const Value* Dict::find(const Value& key) const {
  const size_t position = position_of(key);
  return position < size() ? &entries_[position].value : nullptr;
}

void Dict::set(const Value& key, Value value) {
  if (key.is(Kind::kList) || key.is(Kind::kDict))
    fail("a {} cannot be the key of a dict", key.type_name());
  depth_ = depth_around(key, depth_around(value, depth_));
  const size_t position = position_of(key);
  if (position < size()) {
    entries_[position].value = std::move(value);
    return;
  }
  lease_.grow(sizeof(Entry) + 4 * sizeof(uint32_t));
  entries_.push_back({key, std::move(value)});
  if (size() <= kSmallDict) return;
  if (2 * size() <= index_.size()) return add_to_index(position);
  index_.assign(2 * std::bit_ceil(size()), 0);
  for (size_t i = 0; i < size(); ++i) add_to_index(i);
}

void Dict::clear() {
  entries_.clear();
  index_.clear();
}

bool equal(const Value& a, const Value& b) {
  if (a.is(Kind::kString) && b.is(Kind::kString)) {
    Budget::spend_on_bytes(a.view().size() == b.view().size() ? a.view().size() : 0);
    return a.view() == b.view();
  }
  Budget::spend(1);
  if (a.is_integral() && b.is_integral()) return a.as_integer() == b.as_integer();
  if (a.is_number() && b.is_number()) return a.as_real() == b.as_real();
  if (a.kind() != b.kind()) return false;
  if (a.is(Kind::kUndefined) || a.is(Kind::kNone)) return true;
  if (a.is(Kind::kMacro)) return &a.definition() == &b.definition();
  if (a.object() == b.object()) return true;
  if (a.is(Kind::kDict)) return equal_entries(a.entries(), b.entries());
  return a.has_items() && !a.is(Kind::kGenerator) && equal_items(a.items(), b.items());
}

bool less(const Value& a, const Value& b) {
  Budget::spend(1);
  if (a.is_integral() && b.is_integral()) return a.as_integer() < b.as_integer();
  if (a.is_number() && b.is_number()) return a.as_real() < b.as_real();
  if (a.is(Kind::kString) && b.is(Kind::kString)) {
    Budget::spend_on_bytes(std::min(a.view().size(), b.view().size()));
    return a.view() < b.view();
  }
  if (a.kind() == b.kind() && (a.is(Kind::kList) || a.is(Kind::kTuple))) {
    for (size_t i = 0; i < a.items().size() && i < b.items().size(); ++i) {
      if (!equal(a.items()[i], b.items()[i])) return less(a.items()[i], b.items()[i]);
    }
    return a.items().size() < b.items().size();
  }
  require_defined(a);
  require_defined(b);
  fail("cannot order {} and {}", a.type_name(), b.type_name());
}

std::shared_ptr<List> sorted_by(const List& items, const List& keys, bool reverse) {
  // Keys such as NaN break the ordering that the standard sorts need to stay in bounds. A merge
  // does not depend on it.
  const size_t size = items.size();
  std::vector<size_t> order(size);
  std::vector<size_t> merged(size);
  for (size_t i = 0; i < size; ++i) order[i] = i;
  const auto before = [&](size_t a, size_t b) {
    return reverse ? less(keys[b], keys[a]) : less(keys[a], keys[b]);
  };
  for (size_t width = 1; width < size; width *= 2) {
    for (size_t begin = 0; begin < size; begin += 2 * width) {
      const size_t* middle = order.data() + std::min(begin + width, size);
      const size_t* end = order.data() + std::min(begin + 2 * width, size);
      std::merge<const size_t*>(&order[begin], middle, middle, end, &merged[begin], before);
    }
    order.swap(merged);
  }
  auto sorted = List::make();
  for (const size_t index : order) sorted->push(items[index]);
  return sorted;
}

void require_defined(const Value& value) {
  if (!value.is(Kind::kUndefined)) return;
  if (value.view().empty()) fail("a value is undefined");
  fail("'{:.100}' is undefined", value.view());
}

}  // namespace weft::jinja
