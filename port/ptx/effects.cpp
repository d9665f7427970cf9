#include "ptx/effects.h"

namespace weft::port::ptx {
namespace {

// It reads what another thread stores, or tries a lock by swapping in a constant.
bool polls(const TypedInstruction& instruction) {
  const auto has = [&](const std::string& word) {
    return contains(instruction.form.modifiers, word);
  };
  const std::string& name = instruction.form.row->name;
  if (name == "ld") return std::ranges::any_of(Words{"volatile", "relaxed", "acquire", "cv"}, has);
  return name == "atom" && (has("cas") || has("exch")) &&
         instruction.sources.back().kind == Value::Kind::Code;
}

// The last operand of these is the mask of the lanes that meet.
bool meets_whole_warp(const TypedInstruction& instruction) {
  if (!contains({"shfl", "vote", "match", "redux"}, instruction.form.row->name)) return false;
  return contains({"0xffffffff", "0xFFFFFFFF", "-1"}, instruction.sources.back().code);
}

}  // namespace

Effects find_effects(const std::vector<Step>& steps) {
  Effects effects;
  for (const Step& step : steps) {
    const auto* instruction = std::get_if<TypedInstruction>(&step);
    if (instruction == nullptr) continue;
    effects.polls |= polls(*instruction);
    effects.meets_whole_warp |= meets_whole_warp(*instruction);
    if (!instruction->has(kBlockBarrier)) continue;
    effects.has_barrier = true;
    effects.is_plain_barrier =
        steps.size() == 1 && !instruction->guard && instruction->sources.size() == 1;
  }
  return effects;
}

std::vector<Problem> find_hazards(const std::vector<Step>& steps) {
  std::vector<Problem> hazards;
  Words labels;
  Words labels_before_a_poll;
  Words labels_ahead;
  for (const Step& step : steps) {
    if (const auto* label = std::get_if<std::string>(&step)) {
      labels.push_back(*label);
      std::erase(labels_ahead, *label);
      continue;
    }
    const auto& instruction = std::get<TypedInstruction>(step);
    if (polls(instruction)) labels_before_a_poll = labels;
    if (instruction.has(kBlockBarrier) && (instruction.guard || !labels_ahead.empty())) {
      hazards.push_back({false, instruction.offset,
                         "this PTX barrier fails unless all threads of the block reach it, or none",
                         "check its condition, or write the branch in C++"});
    }
    for (const std::string& target : instruction.targets) {
      if (!contains(labels, target)) labels_ahead.push_back(target);
      if (!contains(labels_before_a_poll, target)) continue;
      hazards.push_back(
          {false, instruction.offset,
           "this spin-wait hangs if it waits for its own warp, a later warp or another block",
           "wait with __syncthreads(), or split the kernel in two"});
    }
  }
  return hazards;
}

}  // namespace weft::port::ptx
