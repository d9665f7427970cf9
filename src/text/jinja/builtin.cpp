#include "text/jinja/builtin.h"

#include "base/error.h"

namespace weft::jinja {

Call::Call(const Builtin& builtin, const Value& receiver, const Arguments& given)
    : name(builtin.name), self(receiver), arguments(given) {
  for (size_t i = 0; i < given.positional.size() && i < slots_.size(); ++i)
    slots_[i] = &given.positional[i];
  if (builtin.parameters == "*") return;

  size_t count = 0;
  size_t matched = 0;
  for (std::string_view rest = builtin.parameters; !rest.empty(); ++count) {
    const std::string_view parameter = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(rest.size(), parameter.size() + 1));
    for (const auto& [key, value] : given.named) {
      if (key.view() != parameter || slots_[count]) continue;
      slots_[count] = &value;
      ++matched;
    }
  }
  if (given.positional.size() > count || matched < given.named.size())
    fail("wrong arguments for {}, which takes ({})", name, builtin.parameters);
}

const Value& Call::operator[](size_t index) const {
  if (!find(index)) fail("{} lacks argument {}", name, index + 1);
  return *find(index);
}

Text Call::text(size_t index) const {
  const Value& value = (*this)[index];
  if (!value.is(Kind::kString))
    fail("argument {} of {} must be a str, not {}", index + 1, name, value.type_name());
  return value.text();
}

int64_t Call::integer(size_t index) const {
  const Value& value = (*this)[index];
  if (!value.is_integral())
    fail("argument {} of {} must be an int, not {}", index + 1, name, value.type_name());
  return value.as_integer();
}

int64_t Call::integer_or(size_t index, int64_t otherwise) const {
  return has(index) ? integer(index) : otherwise;
}

Value Builtin::operator()(const Value& self, const Arguments& arguments) const {
  const Budget::Level level;  // map and select call other builtins.
  Budget::spend(2 + arguments.positional.size() + arguments.named.size());
  return run(Call(*this, self, arguments));
}

const Builtin* find_in(std::span<const Builtin> table, std::string_view name) {
  for (const Builtin& builtin : table) {
    if (builtin.name == name) return &builtin;
  }
  return nullptr;
}

}  // namespace weft::jinja
