#include "backend/cpu/profiler.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

namespace weft::cpu {
namespace {

// Such as "Q4_K+Q6_K 6144x2048".
std::string describe(const std::vector<const CpuMatrix*>& matrices) {
  std::set<std::string_view> types;
  int rows = 0;
  for (const CpuMatrix* matrix : matrices) {
    types.insert(info(matrix->kernel.type).name);
    rows += matrix->source.rows;
  }
  return fmt::format("{} {}x{}", fmt::join(types, "+"), rows, matrices[0]->source.columns);
}

}  // namespace

Profiler::Profiler(const Kernels& kernels, ThreadPool& pool, const Backend& backend,
                   const Ceilings& ceilings)
    : kernels_(kernels), pool_(pool), backend_(backend), profile_{ceilings} {
  pool_.keep_tally(&tally_);
}

void Profiler::add_product(Cost& cost, const CpuMatrix& matrix, double tokens, double reads) const {
  if (tokens == 0) return;
  const Ceilings& ceilings = profile_.ceilings;
  const bool is_bf16 = &matrix.kernel == &kernels_.matrix[static_cast<int>(DType::BF16)];
  const double peak = is_quantized(matrix.kernel.type) ? ceilings.int8_per_second
                      : is_bf16                        ? ceilings.bf16_per_second
                                                       : ceilings.f32_per_second;
  const double operations = 2 * tokens * matrix.source.rows * matrix.source.columns;
  cost.bytes += reads * matrix.source.rows * byte_size(matrix.kernel.type, matrix.source.columns);
  cost.operations += operations;
  cost.arithmetic_seconds += operations / peak;
}

Profiler::Cost Profiler::cost_of(const StepInput&, const op::Project& op) const {
  std::vector<const CpuMatrix*> matrices;
  for (const op::Projection& one : op.projections) matrices.push_back(&matrix_of(one.linear));
  Cost cost{"project " + describe(matrices)};
  for (const CpuMatrix* matrix : matrices) add_product(cost, *matrix, op.rows, 1);
  return cost;
}

Profiler::Cost Profiler::cost_of(const StepInput&, const op::GatedProject& op) const {
  std::vector matrices{&matrix_of(op.gate)};
  if (op.up.matrix) matrices.push_back(&matrix_of(op.up));
  Cost cost{"gate " + describe(matrices)};
  for (const CpuMatrix* matrix : matrices) add_product(cost, *matrix, op.rows, 1);
  return cost;
}

// The experts that are read are counted as if rows chose them at random.
Profiler::Cost Profiler::cost_of(const StepInput&, const op::MixExperts& op) const {
  const double experts = experts_of(op.gate).size();
  const double read = experts * (1 - std::pow(1 - op.chosen / experts, op.rows));
  Cost cost{"experts " + describe({&experts_of(op.gate)[0], &experts_of(op.up)[0]})};
  for (const StackedLinear& linear : {op.gate, op.up, op.down}) {
    add_product(cost, experts_of(linear)[0], 1.0 * op.rows * op.chosen, read);
  }
  return cost;
}

Profiler::Cost Profiler::cost_of(const StepInput& step, const op::Attend& op) const {
  Cost cost{op.window > 0 ? fmt::format("attend, window {}", op.window) : "attend"};
  const auto keys_of = [&](int position) {
    return op.window > 0 ? std::min(position + 1, op.window) : position + 1;
  };
  for (const StepSequence& sequence : step.sequences) {
    const double keys = keys_of(sequence.first_position) + sequence.rows - 1;
    cost.bytes += keys * backend_.page_bytes(op.shape) / kPageTokens;
    for (int row = 0; row < sequence.rows; ++row) {
      cost.operations +=
          4.0 * keys_of(sequence.first_position + row) * op.shape.heads * op.shape.head_size;
    }
  }
  cost.arithmetic_seconds = cost.operations / profile_.ceilings.f32_per_second;
  return cost;
}

// Each element of a state is decayed, read for the key, updated, and read for the query.
Profiler::Cost Profiler::cost_of(const StepInput& step, const op::Recur& op) const {
  const double elements = 1.0 * op.shape.value_heads * op.shape.key_size * op.shape.value_size;
  const double operations = 7 * elements * step.tokens.size();
  return {"recur", 1.0 * step.sequences.size() * backend_.state_bytes(op.shape), operations,
          operations / profile_.ceilings.f32_per_second};
}

void Profiler::record(const Cost& cost, double seconds) {
  std::vector<ProfiledOperation>& all = profile_.operations;
  const auto found = std::ranges::find(all, cost.name, &ProfiledOperation::name);
  ProfiledOperation& own =
      found != all.end() ? *found : all.emplace_back(ProfiledOperation{cost.name});
  own.calls += 1;
  own.tasks += std::max<int64_t>(tally_.tasks, 1);
  own.seconds += seconds;
  own.serial_seconds += seconds - tally_.seconds;
  own.bytes += cost.bytes;
  own.operations += cost.operations;
  own.least_seconds +=
      std::max(cost.bytes / profile_.ceilings.bytes_per_second, cost.arithmetic_seconds);
}

}  // namespace weft::cpu
