#pragma once

#include <memory>

#include "text/jinja/value.h"

// Looking inside values. What is not there is undefined; looking inside that is an error.
namespace weft::jinja {

// `object.name`: a method if there is one, or else an item.
Value get_attribute(const Value& object, const Value& name);
// `object[key]`: an item if there is one, or else a method.
Value get_item(const Value& object, const Value& key);
// `object[start:stop:step]`, with none for what is left out.
Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step);

// What a for loop visits. This uses up a generator.
std::shared_ptr<List> iterate(const Value& value);
size_t length(const Value& value);
bool contains(const Value& container, const Value& item);

}  // namespace weft::jinja
