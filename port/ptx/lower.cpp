#include "ptx/lower.h"

#include "ptx/effects.h"
#include "ptx/error.h"
#include "ptx/writer.h"

namespace weft::port::ptx {
namespace {

Problem problem_of(const Error& error) { return {true, error.offset, error.what(), error.remedy}; }

void note(const TypedInstruction& instruction, Lowered& lowered) {
  lowered.forms.push_back(instruction.form);
  lowered.problems.insert(lowered.problems.end(), instruction.warnings.begin(),
                          instruction.warnings.end());
  lowered.assumes_32_lanes |= instruction.assumes_32_lanes;
}

// Goes on after a bad instruction, so that one run reports them all.
std::vector<Step> steps_of(const AsmStatement& statement, Scopes& scopes, Lowered& lowered) {
  const std::vector<Statement> parts = parse(statement.text);
  const std::vector<int> places = scopes.enter(parts);
  std::vector<Step> steps;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto& [offset, what] = parts[i];
    try {
      if (const auto* declaration = std::get_if<Declaration>(&what)) {
        scopes.declare(places[i], *declaration, offset);
      } else if (const auto* label = std::get_if<Label>(&what)) {
        const Expression name{.kind = Expression::Kind::Name, .text = label->name};
        steps.emplace_back(scopes.find_label(places[i], name).name);
      } else if (const auto* instruction = std::get_if<Instruction>(&what)) {
        TypedInstruction typed =
            give_types(*instruction, {statement.operands, scopes, places[i], offset});
        note(typed, lowered);
        steps.emplace_back(std::move(typed));
      }
    } catch (const Error& error) {
      lowered.problems.push_back(problem_of(error));
    }
  }
  return steps;
}

}  // namespace

FunctionLowering::FunctionLowering() : scopes_(std::make_unique<Scopes>()) {}
FunctionLowering::FunctionLowering(FunctionLowering&&) noexcept = default;
FunctionLowering& FunctionLowering::operator=(FunctionLowering&&) noexcept = default;
FunctionLowering::~FunctionLowering() = default;

Lowered FunctionLowering::lower(const AsmStatement& statement) {
  Lowered lowered;
  try {
    for (const AsmOperand& operand : statement.operands) operand_bits(operand);
    const std::vector<Step> steps = steps_of(statement, *scopes_, lowered);
    if (std::ranges::any_of(lowered.problems, &Problem::is_error)) return lowered;
    std::ranges::copy(find_hazards(steps), std::back_inserter(lowered.problems));
    lowered.effects = find_effects(steps);
    lowered.code = write_statement(statement, steps, scopes_->new_variables());
    for (const Variable& variable : scopes_->new_variables()) {
      if (variable.outlives_statement) lowered.prologue.push_back(declaration_of(variable));
    }
  } catch (const Error& error) {
    lowered.problems.push_back(problem_of(error));
  }
  return lowered;
}

}  // namespace weft::port::ptx
