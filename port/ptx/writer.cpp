#include "ptx/writer.h"

#include <fmt/core.h>

namespace weft::port::ptx {
namespace {

std::string cpp_type(int bits) {
  return bits == 1 ? "bool" : bits == 128 ? "weft_ptx::B128" : fmt::format("uint{}_t", bits);
}

// Parentheses keep a comma operator from splitting an argument.
std::string as_argument(const std::string& expression) {
  return expression.find(',') == std::string::npos ? expression : "(" + expression + ")";
}

bool reads_carry(const TypedInstruction& instruction) { return instruction.has(kReadsCarry); }
bool writes_carry(const TypedInstruction& instruction) {
  return instruction.has(kWritesCarry) && contains(instruction.form.modifiers, "cc");
}

class Writer {
 public:
  Writer(const AsmStatement& statement, const std::vector<Step>& steps)
      : statement_(statement), steps_(steps), uses_(statement.operands.size()) {
    for (const Step& step : steps) {
      const auto* instruction = std::get_if<TypedInstruction>(&step);
      if (instruction == nullptr) continue;
      instructions_.push_back(instruction);
      if (instruction->destination) count(*instruction->destination, true);
      if (instruction->guard) count(*instruction->guard, false);
      for (const Value& source : instruction->sources) count(source, false);
    }
    is_direct_ = instructions_.size() == steps.size() && steps.size() <= 1 &&
                 (steps.empty() || !instructions_[0]->guard);
    // No name that is declared here may hide one in an operand.
    const auto is_taken = [&](const AsmOperand& operand) {
      return operand.expression.find(prefix_) != std::string::npos;
    };
    while (std::ranges::any_of(statement.operands, is_taken)) prefix_.insert(3, "x");
  }

  std::string write(const std::vector<Variable>& variables) {
    declare_labels();
    for (size_t i = 0; i < uses_.size(); ++i) bind(i);
    for (const Variable& variable : variables) {
      if (!variable.outlives_statement) lines_.push_back(declaration_of(variable));
    }
    declare_carry();
    const bool has_declarations = !lines_.empty();
    for (const Step& step : steps_) write_step(step);
    if (instructions_.empty() && statement_.clobbers_memory) {
      lines_.emplace_back("weft_ptx::compiler_barrier();");
    }
    save_carry();
    lines_.insert(lines_.end(), stores_.begin(), stores_.end());

    if (lines_.empty()) return "static_cast<void>(0)";
    if (lines_.size() == 1 && is_direct_ && !has_declarations) {
      return lines_[0].substr(0, lines_[0].size() - 1);
    }
    return "do {\n  " + join(lines_, "\n  ") + "\n} while (false)";
  }

 private:
  struct Use {
    int reads = 0;
    int writes = 0;
    std::string code;
  };

  void count(const Value& value, bool is_written) {
    if (value.kind == Value::Kind::Operand) {
      ++(is_written ? uses_[value.operand].writes : uses_[value.operand].reads);
    }
    for (const Value& part : value.parts) count(part, is_written);
  }

  void declare_labels() {
    for (const TypedInstruction* instruction : instructions_) {
      for (const std::string& target : instruction->targets) {
        if (!contains(labels_, target)) labels_.push_back(target);
      }
    }
    if (!labels_.empty()) lines_.push_back(fmt::format("__label__ {};", join(labels_, ", ")));
  }

  void bind(size_t index) {
    const AsmOperand& operand = statement_.operands[index];
    Use& use = uses_[index];
    const std::string expression = as_argument(operand.expression);
    const int bits = operand_bits(operand);
    const std::string type = bits == 0 ? "int64_t" : cpp_type(bits);
    const bool writes_input = !is_output(operand) && use.writes > 0;
    use.code = fmt::format("{}{}", prefix_, index);
    if (use.reads + use.writes == 0) {
      lines_.push_back(fmt::format("static_cast<void>({});", operand.expression));
    } else if (is_direct_ && (operand.is_pure || use.reads + use.writes == 1) && !writes_input) {
      use.code = expression;
    } else if (!is_output(operand)) {
      lines_.push_back(fmt::format("{}{} {} = weft_ptx::bits({});", writes_input ? "" : "const ",
                                   type, use.code, expression));
    } else if (is_direct_) {
      // One instruction reads all its sources before it writes.
      lines_.push_back(fmt::format("auto& {} = {};", use.code, expression));
    } else {
      const std::string variable = use.code + "_out";
      const bool is_read = operand.constraint.starts_with('+');
      lines_.push_back(fmt::format("auto& {} = {};", variable, expression));
      lines_.push_back(fmt::format("{} {} = {};", type, use.code,
                                   is_read ? "weft_ptx::bits(" + variable + ")" : "0"));
      stores_.push_back(fmt::format("weft_ptx::out({}) = {};", variable, use.code));
    }
  }

  std::string carry() const { return prefix_ + "carry"; }

  // The flag comes from an earlier statement unless this one is sure to set it first.
  void declare_carry() {
    bool may_skip = false;
    for (const TypedInstruction* instruction : instructions_) {
      may_skip |= instruction->has(kBranch);
      if (!reads_carry(*instruction) && !writes_carry(*instruction)) continue;
      const bool inherits = may_skip || instruction->guard || reads_carry(*instruction);
      lines_.push_back(
          fmt::format("bool {} = {};", carry(), inherits ? "weft_ptx::saved_carry()" : "false"));
      return;
    }
  }

  // Only a volatile statement, or one that leaves the flag unread, can mean it for another.
  void save_carry() {
    bool is_written = false;
    bool is_unread = false;
    for (const TypedInstruction* instruction : instructions_) {
      is_written |= writes_carry(*instruction);
      is_unread = writes_carry(*instruction) || (is_unread && !reads_carry(*instruction));
    }
    if (is_unread || (is_written && statement_.is_volatile)) {
      lines_.push_back(fmt::format("weft_ptx::saved_carry() = {};", carry()));
    }
  }

  Words codes_of(const std::vector<Value>& values) const {
    Words codes;
    for (const Value& value : values) codes.push_back(code_of(value));
    return codes;
  }

  std::string code_of(const Value& value) const {
    switch (value.kind) {
      case Value::Kind::Operand: return uses_[value.operand].code;
      case Value::Kind::Sink: return "weft_ptx::Sink()";
      case Value::Kind::Vector: return "{" + join(codes_of(value.parts), ", ") + "}";
      case Value::Kind::Formula: break;
      default: return value.code;
    }
    std::string code;
    size_t done = 0;
    for (const Value& part : value.parts) {
      const size_t hole = value.code.find("{}", done);
      // An operand's own expression may bind more loosely than a comparison.
      const bool is_bare = part.kind == Value::Kind::Operand && value.code == "({} != 0)";
      code += value.code.substr(done, hole - done);
      code += is_bare ? "(" + code_of(part) + ")" : code_of(part);
      done = hole + 2;
    }
    return code + value.code.substr(done);
  }

  // nvcc neither drops nor merges a volatile statement, so a loop around it may wait for a change,
  // unless it goes through the first-level cache, which other blocks do not update.
  bool may_poll(const TypedInstruction& instruction) const {
    const auto has = [&](const char* word) { return contains(instruction.form.modifiers, word); };
    const bool is_cached = has("global") && !has("cg") && !has("wt");
    return instruction.has(kMayPoll) && !is_cached && !has("local") && !has("const") &&
           (statement_.is_volatile || statement_.clobbers_memory);
  }

  std::string call_of(const TypedInstruction& instruction) const {
    const Row& row = *instruction.form.row;
    Words modifiers = instruction.form.modifiers;
    if (row.function == "no_effect") modifiers.insert(modifiers.begin(), row.name);
    if (may_poll(instruction) && !contains(modifiers, "volatile")) {
      modifiers.insert(modifiers.begin(), "volatile");
    }
    Words arguments = codes_of(instruction.sources);
    if (reads_carry(instruction) || writes_carry(instruction)) {
      arguments.insert(arguments.begin(), carry());
    }
    const bool selects = !join(instruction.selectors, "").empty();
    const std::string call = fmt::format(
        "weft_ptx::{}<\"{}\"{}>({})",
        row.function.empty() ? join(split(row.name, '.'), "_") : row.function, join(modifiers, "."),
        selects ? ", \"" + join(instruction.selectors, ",") + "\"" : "", join(arguments, ", "));
    return selects ? "(" + call + ")" : call;
  }

  std::string assignment_to(const Value& destination) const {
    if (destination.kind == Value::Kind::Sink) return "";
    if (destination.kind == Value::Kind::Vector) {
      return fmt::format("weft_ptx::tie({}) = ", join(codes_of(destination.parts), ", "));
    }
    const bool is_users = destination.kind == Value::Kind::Operand && is_direct_;
    return is_users ? "weft_ptx::out(" + code_of(destination) + ") = "
                    : code_of(destination) + " = ";
  }

  std::string branch_of(const TypedInstruction& instruction) const {
    if (instruction.sources.empty()) return "goto " + instruction.targets[0] + ";";
    std::string code = "switch (" + code_of(instruction.sources[0]) + ") {";
    for (size_t i = 0; i < instruction.targets.size(); ++i) {
      code += fmt::format(" case {}: goto {};", i, instruction.targets[i]);
    }
    return code + " }";
  }

  void write_step(const Step& step) {
    if (const auto* label = std::get_if<std::string>(&step)) {
      if (contains(labels_, *label)) lines_.push_back(*label + ":;");
      return;
    }
    const auto& instruction = std::get<TypedInstruction>(step);
    std::string line = instruction.guard ? "if (" + code_of(*instruction.guard) + ") " : "";
    if (instruction.destination) line += assignment_to(*instruction.destination);
    line += instruction.has(kBranch) ? branch_of(instruction) : call_of(instruction) + ";";
    lines_.push_back(line);
  }

  const AsmStatement& statement_;
  const std::vector<Step>& steps_;
  std::vector<const TypedInstruction*> instructions_;
  std::vector<Use> uses_;
  bool is_direct_ = false;  // At most one instruction, which always runs.
  std::string prefix_ = "asm_";
  Words labels_;
  Words lines_;
  Words stores_;
};

}  // namespace

std::string declaration_of(const Variable& variable) {
  return fmt::format("[[maybe_unused]] {} {}{{}};", cpp_type(variable.bits), variable.name);
}

std::string write_statement(const AsmStatement& statement, const std::vector<Step>& steps,
                            const std::vector<Variable>& variables) {
  return Writer(statement, steps).write(variables);
}

}  // namespace weft::port::ptx
