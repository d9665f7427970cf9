#include "ptx/typed.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "ptx/error.h"

namespace weft::port::ptx {
namespace {

using Syntax = Expression::Kind;

// What one place in an instruction takes.
struct Slot {
  std::string type;
  bool is_written = false;
  bool may_be_wider = false;

  int bits() const { return register_bits(type); }
};

std::string describe_bits(int bits) {
  return bits == 1 ? "a predicate" : fmt::format("{} bits", bits);
}

std::string integer_code(uint64_t value) {
  const auto number = static_cast<int64_t>(value);
  return number > -4096 && number < 4096 ? std::to_string(number) : fmt::format("{:#x}", value);
}

template <class Number>
std::string float_code(Number number) {
  using Bits = std::conditional_t<sizeof(Number) == 4, uint32_t, uint64_t>;
  if (!std::isnormal(number)) return integer_code(std::bit_cast<Bits>(number));
  std::string code = fmt::format("{}", number);
  if (code.find_first_of(".e") == std::string::npos) code += ".0";
  return sizeof(Number) == 4 ? code + "f" : code;
}

// Checks an instruction's operands against one row.
class Typing {
 public:
  Typing(const Instruction& instruction, const Place& place, const Match& form)
      : instruction_(instruction), place_(place), typed_{form, place.offset} {}

  // How far it got, to choose among the errors of several rows.
  size_t progress() const { return progress_; }

  TypedInstruction run() {
    Words specs = split(typed_.form.row->operands, ' ');
    const bool has_policy = has("L2::cache_hint");
    const size_t given = instruction_.operands.size();
    if (!specs.empty() && specs.back().ends_with('?')) {
      specs.back().pop_back();
      if (given < specs.size() + has_policy) specs.pop_back();
    }
    if (given != specs.size() + has_policy) {
      fail(place_.offset,
           fmt::format("takes {} operands, not {}", specs.size() + has_policy, given));
    }
    for (size_t i = 0; i < specs.size(); ++i) {
      ++progress_;
      operand(instruction_.operands[i], specs[i]);
    }
    if (has_policy) scalar(instruction_.operands.back(), {"b64"});
    if (instruction_.guard) typed_.guard = scalar(*instruction_.guard, {"pred"});
    check_whole();
    if (!typed_.form.row->warning.empty()) warn(place_.offset, typed_.form.row->warning);
    typed_.assumes_32_lanes |= typed_.has(kNeeds32Lanes);
    return std::move(typed_);
  }

 private:
  bool has(std::string_view modifier) const { return contains(typed_.form.modifiers, modifier); }

  [[noreturn]] void fail(size_t offset, const std::string& complaint,
                         const std::string& remedy = "correct the PTX") const {
    throw Error(offset, fmt::format("PTX '{}' {}", join(instruction_.words, "."), complaint),
                remedy);
  }

  void warn(size_t offset, const std::string& text) {
    typed_.warnings.push_back({false, offset,
                               fmt::format("PTX '{}': {}", join(instruction_.words, "."), text),
                               "check that the code does not depend on the difference"});
  }

  // Rules that join several operands.
  void check_whole() const {
    const Row& row = *typed_.form.row;
    if (row.operands.starts_with("=part") &&
        typed_.selectors[0].empty() != (typed_.sources.size() == 2)) {
      fail(place_.offset, "takes a fourth operand just when it merges into a part of its result");
    }
    if (row.name == "cp.async" && instruction_.operands[2].kind == Syntax::Integer) {
      const uint64_t size = instruction_.operands[2].value;
      if (size != 16 && (has("cg") || (size != 4 && size != 8))) {
        fail(instruction_.operands[2].offset, fmt::format("cannot copy {} bytes", size),
             "copy 16, or with .ca also 4 or 8");
      }
    }
  }

  std::string type_of(const std::string& spec) const {
    const Words& types = typed_.form.types;
    if (spec.size() == 1) return types.at(spec[0] - 'T');
    if (register_bits(spec) != 0) return spec;
    if (typed_.has(kSelectors)) return "b32";
    const int bits = register_bits(types.at(0));
    return fmt::format("b{}", spec == "wide" ? 2 * bits : spec == "half" ? bits / 2 : bits / 4);
  }

  void operand(Expression written, std::string spec) {
    if (spec == "label") return branch_targets(written);
    if (spec == "const") return typed_.sources.push_back(constant(written));
    if (spec.starts_with('[')) return typed_.sources.push_back(address(written, spec == "[a]"));
    const bool is_written = spec.starts_with('=');
    if (is_written) spec.erase(0, 1);
    if (typed_.has(kSelectors)) take_selector(written, spec, is_written);

    Value value;
    if (spec.starts_with('{')) {
      const Slot slot{type_of(spec.substr(3)), is_written, typed_.has(kWiderRegisters)};
      value = vector(written, slot, spec[1] == 'v' ? vector_length() : spec[1] - '0');
    } else if (spec.ends_with("|pred")) {
      const bool has_both = written.is_operator("|", 2);
      const Slot first{type_of(split(spec, '|')[0]), true};
      value = {.kind = Value::Kind::Vector,
               .parts = {scalar(has_both ? written.parts[0] : written, first)}};
      if (has_both) value.parts.push_back(scalar(written.parts[1], {"pred", true}));
    } else {
      value = scalar(written, {type_of(spec), is_written, typed_.has(kWiderRegisters)});
    }
    if (is_written) {
      typed_.destination = std::move(value);
    } else {
      typed_.sources.push_back(std::move(value));
    }
  }

  // 0 for a scalar.
  size_t vector_length() const {
    if (has("v8")) return 8;
    return has("v4") || has("x4") ? 4 : has("v2") || has("x2") ? 2 : has("x1") ? 1 : 0;
  }

  // Moves the sign and the selector from a video instruction's operand to the instruction.
  void take_selector(Expression& written, std::string& spec, bool is_written) {
    std::string sign;
    if (spec.starts_with('-')) {
      spec.erase(0, 1);
      if (written.is_operator("-", 1)) {
        sign = "-";
        written = Expression(written.parts[0]);
      }
    }
    const std::string selector = std::exchange(written.suffix, "");
    typed_.selectors.push_back(sign + selector);
    if (selector.empty()) return;
    const size_t lanes = selector[0] == 'b' ? 4 : selector[0] == 'h' ? 2 : 0;
    const size_t digits = selector.size() - 1;
    const bool is_simd = spec == (lanes == 4 ? "bytes" : "halves");
    const bool picks_lanes = is_simd && !is_written;
    const size_t choices = picks_lanes ? 2 * lanes : lanes;
    const bool has_length = picks_lanes ? digits == lanes
                            : is_simd   ? digits >= 1 && digits <= lanes
                                        : digits == 1 && spec == "part";
    const auto is_choice = [&](char c) { return static_cast<size_t>(c - '0') < choices; };
    if (lanes == 0 || !has_length ||
        !std::all_of(selector.begin() + 1, selector.end(), is_choice)) {
      fail(written.offset, fmt::format("has no selector '.{}' for this operand", selector));
    }
  }

  void branch_targets(const Expression& written) {
    const Scopes::Target& target = place_.scopes.find_label(place_.scope, written);
    const std::vector<Expression>& list = target.label->targets;
    if (list.empty() != typed_.sources.empty()) {
      fail(written.offset, list.empty() ? "needs a .branchtargets list" : "needs a plain label");
    }
    if (list.empty()) typed_.targets.push_back(target.name);
    for (const Expression& name : list) {
      const Scopes::Target& each = place_.scopes.find_label(target.scope, name);
      if (!each.label->targets.empty()) fail(name.offset, "needs plain labels in its list");
      typed_.targets.push_back(each.name);
    }
  }

  Value vector(const Expression& written, const Slot& slot, size_t length) {
    const bool has_braces = written.kind == Syntax::Vector;
    if (length == 0) {
      return scalar(has_braces && written.parts.size() == 1 ? written.parts[0] : written, slot);
    }
    Value value{.kind = Value::Kind::Vector};
    if (has_braces) {
      ++progress_;
      if (written.parts.size() == length) {
        ++progress_;
        for (const Expression& part : written.parts) value.parts.push_back(scalar(part, slot));
      }
    } else if (written.kind == Syntax::Name && written.suffix.empty()) {
      for (const Variable& each : place_.scopes.find_register(place_.scope, written.text)) {
        check_bits(written, each.bits, slot);
        value.parts.push_back({.kind = Value::Kind::Register, .code = each.name});
      }
    } else if (length == 1) {
      value.parts.push_back(scalar(written, slot));
    }
    if (value.parts.size() != length) {
      fail(written.offset, fmt::format("needs a vector of {} registers here", length));
    }
    return value;
  }

  void check_bits(const Expression& written, int bits, const Slot& slot) const {
    const bool is_wider = slot.may_be_wider && bits > slot.bits() && bits <= 64;
    if (bits == slot.bits() || is_wider) return;
    fail(written.offset,
         fmt::format("needs {} here, but gets {}", describe_bits(slot.bits()), describe_bits(bits)),
         "give the operand a constraint or a .reg type that fits the instruction");
  }

  const AsmOperand& asm_operand(const Expression& written) const {
    if (written.value >= place_.operands.size()) {
      fail(written.offset, fmt::format("uses %{}, but the statement has {} operands", written.value,
                                       place_.operands.size()));
    }
    if (!written.suffix.empty()) {
      fail(written.offset, fmt::format("takes no '.{}' on this operand", written.suffix));
    }
    return place_.operands[written.value];
  }

  Value scalar(const Expression& written, const Slot& slot) {
    if (written.kind == Syntax::Name) return named(written, slot);
    if (written.kind == Syntax::Operand && operand_bits(asm_operand(written)) != 0) {
      check_bits(written, operand_bits(asm_operand(written)), slot);
      return {.kind = Value::Kind::Operand, .operand = written.value};
    }
    if (written.kind == Syntax::Vector || written.kind == Syntax::Address) {
      fail(written.offset, "takes no braces or brackets here");
    }
    if (slot.is_written || slot.bits() == 128) fail(written.offset, "needs a register here");
    if (slot.bits() == 1 && written.is_operator("!", 1)) {
      return {
          .kind = Value::Kind::Formula, .code = "!{}", .parts = {scalar(written.parts[0], slot)}};
    }
    if (written.kind == Syntax::Single || written.kind == Syntax::Double) {
      return {.code = float_literal(written, slot)};
    }
    if (slot.type.find('f') != std::string::npos) {
      fail(written.offset, fmt::format("needs a register or a float literal for .{}", slot.type));
    }
    if (slot.bits() != 1) return constant(written);
    return {.kind = Value::Kind::Formula, .code = "({} != 0)", .parts = {constant(written)}};
  }

  std::string float_literal(const Expression& written, const Slot& slot) const {
    const bool is_single = written.kind == Syntax::Single;
    const auto single = std::bit_cast<float>(static_cast<uint32_t>(written.value));
    const double number = is_single ? single : std::bit_cast<double>(written.value);
    if (slot.type == "f32" || (slot.type == "b32" && is_single)) {
      return float_code(is_single ? single : static_cast<float>(number));
    }
    if (slot.type == "f64" || (slot.type == "b64" && !is_single)) return float_code(number);
    fail(written.offset, fmt::format("takes no such float literal for .{}", slot.type));
  }

  // Of literals and "n" operands.
  Value constant(const Expression& written) {
    if (written.kind == Syntax::Integer) {
      return {.code = written.text.empty() ? integer_code(written.value) : written.text};
    }
    if (written.kind == Syntax::Operand && operand_bits(asm_operand(written)) == 0) {
      return {.kind = Value::Kind::Operand, .operand = written.value};
    }
    if (written.kind == Syntax::Name && written.text == "WARP_SZ") return named(written, {"u32"});
    if (written.kind != Syntax::Operator) {
      fail(written.offset, "needs an integer constant here", "use a literal or an \"n\" operand");
    }
    const std::string part = "static_cast<int64_t>({})";
    Value formula{.kind = Value::Kind::Formula};
    for (const Expression& each : written.parts) formula.parts.push_back(constant(each));
    formula.code = written.parts.size() == 1   ? fmt::format("({}{})", written.text, part)
                   : written.parts.size() == 2 ? fmt::format("({0} {1} {0})", part, written.text)
                                               : fmt::format("({0} ? {0} : {0})", part);
    return formula;
  }

  Value named(const Expression& written, const Slot& slot) {
    if (written.text == "_" && slot.is_written) return {.kind = Value::Kind::Sink};
    const std::vector<Variable> found = place_.scopes.find_register(place_.scope, written.text);
    if (found.empty()) return special(written, slot);
    const size_t element = written.suffix.size() != 1
                               ? std::string::npos
                               : std::string_view("xyzwrgba").find(written.suffix[0]);
    const bool is_scalar = found.size() == 1 && written.suffix.empty();
    if (!is_scalar && (found.size() == 1 || element > 7 || element % 4 >= found.size())) {
      fail(written.offset, fmt::format("needs one element of '{}' here", written.text));
    }
    const Variable& variable = found[is_scalar ? 0 : element % 4];
    check_bits(written, variable.bits, slot);
    return {.kind = Value::Kind::Register, .code = variable.name};
  }

  Value special(const Expression& written, const Slot& slot) {
    const auto& table = special_registers();
    const auto found = std::ranges::find(table, written.text, &SpecialRegister::name);
    if (found == table.end()) {
      fail(written.offset,
           fmt::format("uses '{}', which is no declared or supported register", written.text),
           "declare it with .reg in this function, or pass a variable as an operand");
    }
    if (slot.is_written) fail(written.offset, fmt::format("cannot write {}", written.text));
    if (found->has_axes ? !contains({"x", "y", "z"}, written.suffix) : !written.suffix.empty()) {
      fail(written.offset, fmt::format("uses {} with a wrong or missing axis", written.text));
    }
    // Old code reads the axes as 16 bits.
    const bool fits = found->bits == 0 ? slot.bits() > 1 && slot.bits() <= 64
                                       : found->has_axes && slot.bits() == 16;
    if (!fits) check_bits(written, found->bits, slot);
    if (!found->warning.empty()) warn(written.offset, written.text + ": " + found->warning);
    typed_.assumes_32_lanes |= written.text.starts_with("%lanemask");
    return {.code = found->has_axes ? found->code + "." + written.suffix : found->code};
  }

  // `is_in_space`: in the instruction's space, and not always global.
  Value address(const Expression& written, bool is_in_space) {
    if (written.kind != Syntax::Address || written.parts.size() != 1) {
      fail(written.offset, "needs an address here, such as [%0+4]");
    }
    const bool is_shared =
        is_in_space && std::ranges::any_of(typed_.form.modifiers, [](const std::string& word) {
          return word.starts_with("shared");
        });
    return displaced(written.parts[0], {is_shared ? "b32" : "b64", false, true});
  }

  Value displaced(const Expression& written, const Slot& base) {
    if (!written.is_operator("+", 2) && !written.is_operator("-", 2)) return scalar(written, base);
    const char* code = written.text == "+" ? "weft_ptx::at({}, {})"
                                           : "weft_ptx::at({}, -static_cast<int64_t>({}))";
    return {.kind = Value::Kind::Formula,
            .code = code,
            .parts = {displaced(written.parts[0], base), constant(written.parts[1])}};
  }

  const Instruction& instruction_;
  const Place& place_;
  TypedInstruction typed_;
  size_t progress_ = 0;
};

}  // namespace

int operand_bits(const AsmOperand& operand) {
  std::string_view letter = operand.constraint;
  if (is_output(operand)) letter.remove_prefix(letter.substr(1).starts_with('&') ? 2 : 1);
  if (letter == "c") return 8;
  if (letter == "h") return 16;
  if (letter == "r" || letter == "f") return 32;
  if (letter == "l" || letter == "d") return 64;
  if ((letter == "n" || letter == "i") && !is_output(operand)) return 0;
  throw Error(0, fmt::format("the asm constraint \"{}\" is not supported", operand.constraint),
              "use h, r, l, f, d or n");
}

TypedInstruction give_types(const Instruction& instruction, const Place& place) {
  std::vector<Error> errors;
  size_t furthest = 0;
  for (const Match& form : match(instruction.words, place.offset)) {
    Typing typing(instruction, place, form);
    try {
      return typing.run();
    } catch (const Error& error) {
      if (errors.empty() || typing.progress() > furthest) errors.push_back(error);
      furthest = std::max(furthest, typing.progress());
    }
  }
  throw Error(errors.back());
}

}  // namespace weft::port::ptx
