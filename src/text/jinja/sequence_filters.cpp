// The filters of lists and dicts.

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtin.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace weft::jinja {
namespace {

Value generator(std::shared_ptr<List> items) {
  return Value::sequence(Kind::kGenerator, std::move(items));
}

// Follows a path such as "function.name" or "tool_calls.0".
Value follow(Value item, const Value& path) {
  if (!path.is(Kind::kString)) return get_item(item, path);
  const Text dot(".");
  const auto parts = split(path.text(), &dot, -1);
  for (const Value& part : *parts) {
    const bool is_index = part && part.view().find_first_not_of("0123456789") == std::string::npos;
    item = get_item(item, is_index ? (*find_filter("int"))(part) : part);
  }
  return item;
}

// The items, or the attribute of each that the argument at `index` names.
std::shared_ptr<List> attributes(const Call& call, std::shared_ptr<List> items, size_t index) {
  if (!call.has(index)) return items;
  auto values = List::make();
  for (const Value& item : *items) values->push(follow(item, call[index]));
  return values;
}

std::shared_ptr<List> sort_keys(std::shared_ptr<List> values, bool case_sensitive) {
  if (case_sensitive) return values;
  auto keys = List::make();
  for (const Value& value : *values)
    keys->push(value.is(Kind::kString) ? change_case(value.text(), Case::kLower) : value);
  return keys;
}

// The arguments that map and select pass on to another builtin.
Arguments arguments_from(const Call& call, size_t first) {
  const std::vector<Value>& all = call.arguments.positional;
  return {{all.begin() + std::min(first, all.size()), all.end()}, call.arguments.named};
}

Value length_filter(const Call& call) { return Value::integer(length(call.self)); }

Value first_filter(const Call& call) {
  if (call.self.is_indexable() || call.self.is(Kind::kString))
    return get_item(call.self, Value::integer(0));
  if (call.self.is(Kind::kGenerator)) {
    const List& items = call.self.items();
    return items.consumed < items.size() ? items[items.consumed++] : Value();
  }
  const auto items = iterate(call.self);
  return items->empty() ? Value() : (*items)[0];
}

Value last_filter(const Call& call) {
  if (call.self.is_indexable() || call.self.is(Kind::kString))
    return get_item(call.self, Value::integer(-1));
  if (call.self.is(Kind::kGenerator)) fail("last cannot read a generator; apply list first");
  const auto items = iterate(call.self);
  return items->empty() ? Value() : (*items)[items->size() - 1];
}

Value reverse_filter(const Call& call) {
  const bool is_text = call.self.is(Kind::kString);
  const Value forwards = is_text ? call.self : Value::sequence(Kind::kList, iterate(call.self));
  Value backwards = get_slice(forwards, Value::none(), Value::none(), Value::integer(-1));
  if (is_text || call.self.is(Kind::kGenerator)) return backwards;
  return generator(backwards.shared_items());
}

Value join_filter(const Call& call) {
  return join(*attributes(call, iterate(call.self), 1), call.find(0) ? to_text(call[0]) : Text());
}

std::shared_ptr<List> pairs_of(const Call& call) {
  require_defined(call.self);
  if (!call.self.is(Kind::kDict)) fail("{} needs a dict, not {}", call.name, call.self.type_name());
  return (*find_method(Kind::kDict, "items"))(call.self).shared_items();
}

Value items_filter(const Call& call) {
  return generator(call.self.is(Kind::kUndefined) ? List::make() : pairs_of(call));
}

Value dictsort_filter(const Call& call) {
  const auto pairs = pairs_of(call);
  const Text by = call.has(1) ? call.text(1) : Text("key");
  if (by.view() != "key" && by.view() != "value")
    fail("dictsort sorts by key or value, not '{:.40}'", by.view());
  const auto keys = List::make();
  for (const Value& pair : *pairs) keys->push(pair.items()[by.view() == "key" ? 0 : 1]);
  return Value::sequence(Kind::kList,
                         sorted_by(*pairs, *sort_keys(keys, call.flag(0)), call.flag(2)));
}

Value sort_filter(const Call& call) {
  const auto items = iterate(call.self);
  const Text comma(",");
  auto paths = List::make();
  if (call.has(2) && call[2].is(Kind::kString)) {
    paths = split(call.text(2), &comma, -1);
  } else if (call.has(2)) {
    paths->push(call[2]);
  }
  // Each key is a list, as in Jinja, so that equal keys need not have an order.
  const auto keys = List::make();
  for (const Value& item : *items) {
    const auto key = List::make();
    if (paths->empty()) key->push(item);
    for (const Value& path : *paths) key->push(follow(item, path));
    keys->push(Value::sequence(Kind::kList, sort_keys(key, call.flag(1))));
  }
  return Value::sequence(Kind::kList, sorted_by(*items, *keys, call.flag(0)));
}

Value unique_filter(const Call& call) {
  const auto items = iterate(call.self);
  const auto keys = sort_keys(attributes(call, items, 1), call.flag(0));
  const auto seen = Dict::make();
  auto kept = List::make();
  for (size_t i = 0; i < items->size(); ++i) {
    seen->set((*keys)[i], {});
    if (seen->size() > kept->size()) kept->push((*items)[i]);
  }
  return generator(std::move(kept));
}

Value extreme_filter(const Call& call) {
  const auto items = iterate(call.self);
  if (items->empty()) return {};
  const auto keys = sort_keys(attributes(call, items, 1), call.flag(0));
  size_t best = 0;
  for (size_t i = 1; i < items->size(); ++i) {
    if (call.name == "min" ? less((*keys)[i], (*keys)[best]) : less((*keys)[best], (*keys)[i]))
      best = i;
  }
  return (*items)[best];
}

Value sum_filter(const Call& call) {
  Value total = call.find(1) ? call[1] : Value::integer(0);
  if (total.is(Kind::kString)) fail("sum cannot add strings; use join");
  const auto items = attributes(call, iterate(call.self), 0);
  for (const Value& item : *items) total = apply(Operator::kAdd, total, item);
  return total;
}

Value batch_filter(const Call& call) {
  if (call.integer(0) < 1) fail("batch needs a size of at least 1, not {}", call.integer(0));
  const auto size = static_cast<size_t>(call.integer(0));
  const auto items = iterate(call.self);
  auto batches = List::make();
  auto batch = List::make();
  for (const Value& item : *items) {
    if (batch->size() == size) {
      batches->push(Value::sequence(Kind::kList, batch));
      batch = List::make();
    }
    batch->push(item);
  }
  while (!batch->empty() && call.has(1) && batch->size() < size) batch->push(call[1]);
  if (!batch->empty()) batches->push(Value::sequence(Kind::kList, batch));
  return generator(std::move(batches));
}

const Value* named_argument(const Call& call, std::string_view name) {
  for (const auto& [key, value] : call.arguments.named) {
    if (key.view() == name) return &value;
  }
  return nullptr;
}

Value map_filter(const Call& call) {
  auto results = List::make();
  if (!call.self) return generator(std::move(results));
  const auto items = iterate(call.self);
  if (const Value* path = call.find(0) ? nullptr : named_argument(call, "attribute")) {
    const Value* otherwise = named_argument(call, "default");
    if (otherwise && otherwise->is(Kind::kNone)) otherwise = nullptr;
    for (const Value& item : *items) {
      const Value value = follow(item, *path);
      results->push(otherwise && value.is(Kind::kUndefined) ? *otherwise : value);
    }
    return generator(std::move(results));
  }
  const Builtin* filter = find_filter(call.text(0).view());
  if (!filter) fail("there is no filter named '{:.100}'", call[0].view());
  const Arguments arguments = arguments_from(call, 1);
  for (const Value& item : *items) results->push((*filter)(item, arguments));
  return generator(std::move(results));
}

// select, reject, selectattr and rejectattr.
Value select_filter(const Call& call) {
  auto kept = List::make();
  if (!call.self) return generator(std::move(kept));
  const bool by_attribute = call.name.ends_with("attr");
  const size_t test_index = by_attribute ? 1 : 0;
  const Builtin* test = nullptr;
  if (call.find(test_index)) {
    test = find_test(call.text(test_index).view());
    if (!test) fail("there is no test named '{:.100}'", call[test_index].view());
  }
  const Arguments arguments = arguments_from(call, test_index + 1);
  const auto items = iterate(call.self);
  for (const Value& item : *items) {
    const Value subject = by_attribute ? follow(item, call[0]) : item;
    const bool passes = static_cast<bool>(test ? (*test)(subject, arguments) : subject);
    if (passes == call.name.starts_with("select")) kept->push(item);
  }
  return generator(std::move(kept));
}

constexpr Builtin kSequenceFilters[] = {
    {"length", "", length_filter},
    {"count", "", length_filter},
    {"list", "", [](const Call& c) { return Value::sequence(Kind::kList, iterate(c.self)); }},
    {"first", "", first_filter},
    {"last", "", last_filter},
    {"reverse", "", reverse_filter},
    {"join", "d attribute", join_filter},
    {"items", "", items_filter},
    {"dictsort", "case_sensitive by reverse", dictsort_filter},
    {"sort", "reverse case_sensitive attribute", sort_filter},
    {"unique", "case_sensitive attribute", unique_filter},
    {"min", "case_sensitive attribute", extreme_filter},
    {"max", "case_sensitive attribute", extreme_filter},
    {"sum", "attribute start", sum_filter},
    {"batch", "linecount fill_with", batch_filter},
    {"map", "*", map_filter},
    {"select", "*", select_filter},
    {"reject", "*", select_filter},
    {"selectattr", "*", select_filter},
    {"rejectattr", "*", select_filter},
};

}  // namespace

const Builtin* find_sequence_filter(std::string_view name) {
  return find_in(kSequenceFilters, name);
}

}  // namespace weft::jinja
