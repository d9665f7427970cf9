// The global functions of Jinja and of transformers. Each receives the time of the render as self.

#include <ctime>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtin.h"
#include "text/jinja/printing.h"
#include "text/utf8.h"

namespace weft::jinja {
namespace {

constexpr size_t kMaxRange = 100'000;  // As in Jinja's sandbox.
constexpr size_t kMaxDate = 1024;

Value range_function(const Call& call) {
  const int64_t stop = call.integer(call.find(1) ? 1 : 0);
  const int64_t step = call.integer_or(2, 1);
  if (step == 0) fail("the step of a range cannot be zero");
  auto items = List::make();
  for (int64_t i = call.find(1) ? call.integer(0) : 0; step > 0 ? i < stop : i > stop;) {
    if (items->size() == kMaxRange) fail("a range is longer than the limit of {}", kMaxRange);
    items->push(Value::integer(i));
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return Value::sequence(Kind::kRange, std::move(items));
}

Value mapping_function(const Call& call) {
  if (call.find(1)) fail("{} takes at most one argument without a name", call.name);
  auto entries = Dict::make();
  if (call.find(0) && call[0].is(Kind::kDict)) {
    for (const auto& [key, value] : call[0].entries()) entries->set(key, value);
  } else if (call.find(0)) {
    const auto pairs = iterate(call[0]);
    for (const Value& item : *pairs) {
      const auto pair = iterate(item);
      if (pair->size() != 2) fail("{} needs pairs, not {} values", call.name, pair->size());
      entries->set((*pair)[0], (*pair)[1]);
    }
  }
  for (const auto& [key, value] : call.arguments.named) entries->set(key, value);
  return Value::mapping(call.name == "dict" ? Kind::kDict : Kind::kNamespace, std::move(entries));
}

Value raise_exception_function(const Call& call) { fail("{:.500}", to_text(call[0]).view()); }

Value strftime_now_function(const Call& call) {
  const Text pattern = call.text(0);
  Budget::spend(kMaxDate / 8 + pattern.size());
  const std::time_t now = call.self.as_integer();
  std::tm local{};
  if (!localtime_r(&now, &local)) fail("the time {} is out of range", now);
  // With the leading space, a size of zero can only mean that the date did not fit.
  const std::string format = " " + std::string(pattern.view());
  std::string date(kMaxDate, 0);
  date.resize(std::strftime(date.data(), date.size(), format.c_str(), &local));
  if (date.empty()) fail("strftime_now gives more than {} bytes", kMaxDate);
  return Text(repair_utf8(date.substr(1)), pattern.combined_origin());
}

constexpr Builtin kFunctions[] = {
    {"range", "start stop step", range_function},
    {"dict", "*", mapping_function},
    {"namespace", "*", mapping_function},
    {"raise_exception", "message", raise_exception_function},
    {"strftime_now", "format", strftime_now_function},
};

}  // namespace

const Builtin* find_function(std::string_view name) { return find_in(kFunctions, name); }

}  // namespace weft::jinja
