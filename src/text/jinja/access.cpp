#include "text/jinja/access.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "text/jinja/builtin.h"
#include "text/jinja/characters.h"

namespace weft::jinja {
namespace {

Value loop_attribute(const Value& loop, const Value& key) {
  const std::string_view name = key.view();
  const List& items = loop.items();
  const int64_t index = loop.as_integer();
  const auto size = static_cast<int64_t>(items.size());
  if (name == "index0") return Value::integer(index);
  if (name == "index") return Value::integer(index + 1);
  if (name == "first") return Value::boolean(index == 0);
  if (name == "last") return Value::boolean(index + 1 == size);
  if (name == "length") return Value::integer(size);
  if (name == "revindex") return Value::integer(size - index);
  if (name == "revindex0") return Value::integer(size - index - 1);
  if (name == "depth") return Value::integer(1);
  if (name == "depth0") return Value::integer(0);
  if (name == "previtem" && index > 0) return items[index - 1];
  if (name == "nextitem" && index + 1 < size) return items[index + 1];
  return Value::undefined(key);
}

// The sandbox hides the methods that change a dict, and items of the same names with them.
bool changes_a_dict(std::string_view name) {
  return name == "update" || name == "pop" || name == "popitem" || name == "clear" ||
         name == "setdefault";
}

std::optional<size_t> resolve_index(int64_t index, size_t size) {
  if (index < 0) index += static_cast<int64_t>(size);
  if (index < 0 || static_cast<size_t>(index) >= size) return std::nullopt;
  return index;
}

// The indices first, first + step, and so on.
struct Progression {
  int64_t first;
  int64_t step;
  int64_t count;
};

Progression resolve_slice(const Value& start, const Value& stop, const Value& stride,
                          int64_t size) {
  for (const Value* bound : {&start, &stop, &stride}) {
    if (!bound->is_integral() && !bound->is(Kind::kNone))
      fail("the bounds of a slice must be ints, not {}", bound->type_name());
  }
  const int64_t step =
      stride.is(Kind::kNone) ? 1 : std::clamp(stride.as_integer(), -size - 1, size + 1);
  if (step == 0) fail("the step of a slice cannot be zero");
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = low + size;
  const auto resolve = [&](const Value& bound, int64_t otherwise) {
    if (bound.is(Kind::kNone)) return otherwise;
    const int64_t index = bound.as_integer();
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  const int64_t first = resolve(start, step > 0 ? low : high);
  const int64_t end = resolve(stop, step > 0 ? high : low);
  const int64_t distance = step > 0 ? end - first : first - end;
  return {first, step, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0};
}

Text slice_characters(const Text& text, size_t first, size_t count) {
  const Text rest = text.slice(text.offset_of_character(first));
  return rest.slice(0, rest.offset_of_character(count));
}

}  // namespace

Value get_attribute(const Value& object, const Value& name) {
  require_defined(object);
  if (const Builtin* method = find_method(object.kind(), name.view()))
    return Value::function(*method, object);
  if (object.is(Kind::kLoop)) return loop_attribute(object, name);
  if (object.is(Kind::kNamespace) || (object.is(Kind::kDict) && !changes_a_dict(name.view()))) {
    if (const Value* value = object.entries().find(name)) return *value;
  }
  return Value::undefined(name);
}

Value get_item(const Value& object, const Value& key) {
  require_defined(object);
  if (object.is(Kind::kDict)) {
    if (const Value* value = object.entries().find(key)) return *value;
  }
  if (key.is(Kind::kString)) return get_attribute(object, key);
  if (key.is_integral() && (object.is_indexable() || object.is(Kind::kString))) {
    if (const auto index = resolve_index(key.as_integer(), length(object))) {
      if (object.is_indexable()) return object.items()[*index];
      return slice_characters(object.text(), *index, 1);
    }
  }
  return {};
}

Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  require_defined(object);
  if (!object.is_indexable() && !object.is(Kind::kString))
    fail("cannot slice {}", object.type_name());
  const Progression indices = resolve_slice(start, stop, step, length(object));
  if (object.is(Kind::kString) && indices.step == 1)
    return slice_characters(object.text(), indices.first, indices.count);

  const auto source = iterate(object);
  auto items = List::make();
  for (int64_t i = 0; i < indices.count; ++i)
    items->push((*source)[indices.first + i * indices.step]);
  if (object.is_indexable()) return Value::sequence(object.kind(), std::move(items));
  Text text;
  for (const Value& character : *items) text.append(character.text());
  return text;
}

std::shared_ptr<List> iterate(const Value& value) {
  if (value.has_items() && !value.is(Kind::kGenerator)) {
    Budget::spend(value.items().size());
    return value.shared_items();
  }
  auto items = List::make();
  if (value.is(Kind::kGenerator)) {
    const List& source = value.items();
    while (source.consumed < source.size()) items->push(source[source.consumed++]);
  } else if (value.is(Kind::kDict)) {
    for (const Dict::Entry& entry : value.entries()) items->push(entry.key);
  } else if (value.is(Kind::kString)) {
    const Text text = value.text();
    for (size_t at = 0, size = 0; at < text.size(); at += size) {
      size = character_at(text.view(), at).size;
      items->push(text.slice(at, at + size));
    }
  } else if (!value.is(Kind::kUndefined)) {
    fail("cannot iterate over {}", value.type_name());
  }
  return items;
}

size_t length(const Value& value) {
  if (value.is(Kind::kUndefined)) return 0;
  if (value.is(Kind::kString)) return value.text().count_characters();
  if (value.is(Kind::kDict)) return value.entries().size();
  if (value.is(Kind::kLoop) || (value.has_items() && !value.is(Kind::kGenerator)))
    return value.items().size();
  fail("{} has no length", value.type_name());
}

bool contains(const Value& container, const Value& item) {
  if (container.is(Kind::kDict)) {
    if (item.is(Kind::kList) || item.is(Kind::kDict))
      fail("a {} cannot be the key of a dict", item.type_name());
    return container.entries().find(item) != nullptr;
  }
  if (container.is(Kind::kString)) {
    if (!item.is(Kind::kString)) fail("cannot look for {} in a str", item.type_name());
    return search(container.view(), item.view()) != std::string_view::npos;
  }
  if (container.is(Kind::kUndefined)) return false;
  if (!container.has_items()) fail("cannot look for an item in {}", container.type_name());
  const List& items = container.items();
  size_t unshared = 0;
  size_t& position = container.is(Kind::kGenerator) ? items.consumed : unshared;
  while (position < items.size()) {
    if (equal(items[position++], item)) return true;
  }
  return false;
}

}  // namespace weft::jinja
