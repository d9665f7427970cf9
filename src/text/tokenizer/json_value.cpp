#include "text/tokenizer/json_value.h"

#include <simdjson.h>

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace weft {
namespace {

namespace dom = simdjson::dom;

[[noreturn]] void fail_to_parse(simdjson::error_code error) {
  if (error == simdjson::MEMALLOC) fail("not enough memory to read it; raise the system's limit");
  fail("not valid JSON, or cut off; download it again ({})", simdjson::error_message(error));
}

}  // namespace

JsonValue JsonValue::parse(std::string_view json, std::shared_ptr<const void>& storage) {
  const auto document = std::make_shared<dom::document>();
  storage = document;
  dom::parser parser;
  dom::element root;
  if (const auto error =
          parser.parse_into_document(*document, json.data(), json.size()).get(root)) {
    fail_to_parse(error);
  }
  return {std::bit_cast<Handle>(root), {}, {}};
}

JsonValue JsonValue::parse_members(std::string_view json,
                                   std::initializer_list<std::string_view> keys,
                                   std::shared_ptr<const void>& storage) {
  std::string kept = "{";
  try {
    const simdjson::padded_string padded(json);
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document = parser.iterate(padded);
    for (simdjson::ondemand::field field : document.get_object()) {
      const std::string_view key = field.unescaped_key();
      if (std::ranges::count(keys, key) == 0) continue;
      const std::string_view value = simdjson::to_json_string(field.value());
      kept += fmt::format("{}\"{}\":{}", kept.size() > 1 ? "," : "", key, value);
    }
  } catch (const simdjson::simdjson_error& error) {
    fail_to_parse(error.error());
  }
  return parse(kept + "}", storage);
}

template <class T>
T JsonValue::as(std::string_view expected) const {
  const auto element = std::bit_cast<dom::element>(handle_);
  T value{};
  if (element.get(value) != simdjson::SUCCESS) {
    fail("{} has {:.40} where {} should be", name(), simdjson::minify(element), expected);
  }
  return value;
}

std::string JsonValue::name() const {
  if (key_.empty() && parent_key_.empty()) return "the file";
  return fmt::format("'{}{}{}'", parent_key_, parent_key_.empty() ? "" : ".", key_);
}

bool JsonValue::is_string() const { return std::bit_cast<dom::element>(handle_).is_string(); }

std::string_view JsonValue::string() const { return as<std::string_view>("a string"); }

int64_t JsonValue::integer() const { return as<int64_t>("an integer"); }

double JsonValue::number() const { return as<double>("a number"); }

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  for (const dom::key_value_pair member : as<dom::object>("an object")) {
    if (member.key == key && !member.value.is_null()) {
      return JsonValue(std::bit_cast<Handle>(member.value), member.key, key_);
    }
  }
  return std::nullopt;
}

JsonValue JsonValue::at(std::string_view key) const {
  const std::optional<JsonValue> member = find(key);
  if (!member) fail("{} has no '{}'", name(), key);
  return *member;
}

bool JsonValue::flag(std::string_view key, bool if_absent) const {
  const std::optional<JsonValue> member = find(key);
  return member ? member->as<bool>("true or false") : if_absent;
}

size_t JsonValue::item_count() const { return as<dom::array>("a list").size(); }

void JsonValue::for_each_item(const std::function<void(const JsonValue&)>& visit) const {
  for (const dom::element item : as<dom::array>("a list")) {
    visit({std::bit_cast<Handle>(item), key_, parent_key_});
  }
}

void JsonValue::for_each_member(
    const std::function<void(std::string_view, const JsonValue&)>& visit) const {
  for (const dom::key_value_pair member : as<dom::object>("an object")) {
    visit(member.key, {std::bit_cast<Handle>(member.value), member.key, key_});
  }
}

}  // namespace weft
