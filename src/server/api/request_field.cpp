#include "server/api/request_field.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "server/api/api_error.h"

namespace weft {
namespace {

// A list or an object may be huge, or hold a prompt, so only the start of a value is shown.
std::string excerpt(const std::string& json) {
  return fmt::format("{:.60}{}", json, json.size() > 60 ? "..." : "");
}

}  // namespace

std::string RequestField::dump() const { return value_->dump(); }

bool RequestField::is_text() const { return value_->is_string(); }
bool RequestField::is_flag() const { return value_->is_boolean(); }
bool RequestField::is_list() const { return value_->is_array(); }
bool RequestField::is_object() const { return value_->is_object(); }

bool RequestField::equals(std::string_view json) const {
  return *value_ == parse_json(json, "a constant");
}

const std::string& RequestField::text() const {
  if (!is_text()) refuse("text");
  return value_->get_ref<const std::string&>();
}

const std::string& RequestField::one_of(std::initializer_list<std::string_view> words) const {
  if (is_text() && std::ranges::count(words, text()) > 0) return text();
  std::string choices;
  for (const std::string_view& word : words) {
    if (!choices.empty()) choices += &word == words.end() - 1 ? " or " : ", ";
    choices += word;
  }
  refuse(choices);
}

bool RequestField::flag() const {
  if (!is_flag()) refuse("true or false");
  return value_->get<bool>();
}

float RequestField::number() const {
  if (!value_->is_number()) refuse("a number");
  return static_cast<float>(value_->get<double>());
}

template <class T>
T RequestField::whole() const {
  if (value_->is_number_unsigned()) {
    if (std::in_range<T>(value_->get<uint64_t>())) return value_->get<T>();
  } else if (value_->is_number_integer()) {
    if (std::in_range<T>(value_->get<int64_t>())) return value_->get<T>();
  } else if (value_->is_number()) {
    // Data frames write 16.0 for 16 in a column that has gaps.
    const double real = value_->get<double>();
    const bool is_exact = real == std::trunc(real) && std::abs(real) < kLargestExactDouble;
    if (is_exact && std::in_range<T>(static_cast<int64_t>(real))) return static_cast<T>(real);
  }
  if (std::is_unsigned_v<T>) refuse("a whole number, not negative");
  refuse(sizeof(T) == 4 ? "a whole number of up to nine digits" : "a whole number of 64 bits");
}

template int RequestField::whole() const;
template int64_t RequestField::whole() const;
template uint64_t RequestField::whole() const;

int RequestField::at_least(int least) const {
  const int value = whole();
  if (value < least) refuse(fmt::format("at least {}", least));
  return value;
}

const RequestField& RequestField::object() const {
  if (!is_object()) refuse("an object");
  return *this;
}

size_t RequestField::size() const {
  if (!is_list()) refuse("a list");
  return value_->size();
}

RequestField RequestField::operator[](size_t index) const {
  WEFT_ASSERT(index < size());
  return {fmt::format("{}[{}]", path_, index), (*value_)[index]};
}

void RequestField::for_each(const std::function<void(const RequestField&)>& read) const {
  for (size_t index = 0; index < size(); ++index) read((*this)[index]);
}

void RequestField::for_each(std::string_view label,
                            const std::function<void(const RequestField&)>& read) const {
  for (size_t index = 0; index < size(); ++index) read({path_, (*value_)[index], label});
}

void RequestField::refuse(std::string_view expected) const {
  const std::string_view name = label_.empty() ? path_ : label_;
  throw ApiError(400, fmt::format("{} is {}, but must be {}", name, excerpt(dump()), expected),
                 path_, "invalid_value");
}

void RequestField::decline(std::string_view reason) const {
  throw ApiError(400, fmt::format("{} cannot be honoured: {}", path_, reason), path_,
                 "unsupported_parameter");
}

std::optional<RequestField> RequestObject::find(std::string_view key) {
  known_keys_.push_back(key);
  const auto found = field_.json().find(key);
  if (found == field_.json().end() || found->is_null()) return std::nullopt;
  return RequestField(path_of(key), *found);
}

RequestField RequestObject::get(std::string_view key) {
  if (std::optional<RequestField> field = find(key)) return std::move(*field);
  throw ApiError(400, path_of(key) + " is missing", path_of(key), "missing_required_parameter");
}

bool RequestObject::has(std::string_view key) const { return field_.json().contains(key); }

std::string RequestObject::text(std::string_view key) {
  const auto field = find(key);
  return field ? field->text() : std::string();
}

bool RequestObject::flag(std::string_view key, bool otherwise) {
  const auto field = find(key);
  return field ? field->flag() : otherwise;
}

void RequestObject::ignore(std::initializer_list<std::string_view> keys) {
  known_keys_.insert(known_keys_.end(), keys);
}

void RequestObject::allow_only(std::string_view key, std::string_view neutral,
                               std::string_view reason) {
  const auto field = find(key);
  if (field && !field->equals(neutral)) field->decline(reason);
}

void RequestObject::finish() const {
  for (const auto& [key, value] : field_.json().get_ref<const Json::object_t&>()) {
    if (value.is_null() || std::ranges::count(known_keys_, key) > 0) continue;
    const std::string path = path_of(excerpt(key));
    throw ApiError(400, fmt::format("{} is an unknown field; leave it out", quote_json(path)), path,
                   "unknown_parameter");
  }
}

std::string RequestObject::path_of(std::string_view key) const {
  return fmt::format("{}{}{}", field_.path(), field_.path().empty() ? "" : ".", key);
}

}  // namespace weft
