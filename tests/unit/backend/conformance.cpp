#include "unit/backend/conformance.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iostream>
#include <numeric>
#include <set>

namespace weft {
namespace {

constexpr size_t kGuardFloats = 64;
constexpr uint32_t kGuardBits = 0x7fc12345;  // A NaN.

std::vector<BackendCase> cases_where(bool is_gpu) {
  std::vector<BackendCase> cases = backend_cases();
  std::erase_if(cases, [&](const BackendCase& backend) { return backend.is_gpu != is_gpu; });
  return cases;
}

// Shows how much of a GPU's back end its filter reached.
class LaunchedKernels : public testing::Environment {
 public:
  void TearDown() override {
    if (names.empty()) return;
    std::cout << "kernels launched:";
    for (const std::string_view name : names) std::cout << ' ' << name;
    std::cout << '\n';
  }

  std::set<std::string_view> names;
};

auto* const launched_kernels =
    static_cast<LaunchedKernels*>(testing::AddGlobalTestEnvironment(new LaunchedKernels));

std::string case_name(const testing::TestParamInfo<BackendCase>& test) { return test.param.name; }

}  // namespace

INSTANTIATE_TEST_SUITE_P(, Conformance, testing::ValuesIn(backend_cases()), case_name);
INSTANTIATE_TEST_SUITE_P(, CpuConformance, testing::ValuesIn(cases_where(false)), case_name);
INSTANTIATE_TEST_SUITE_P(, GpuConformance, testing::ValuesIn(cases_where(true)), case_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(CpuConformance);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(GpuConformance);

Device::Device(const BackendCase& backend, const BackendOptions& options) {
  OpenBackend opened = backend.open(options);
  gpu_ = std::move(opened.gpu);
  backend_ = std::move(opened.backend);
}

Device::~Device() {
  if (!gpu_) return;
  for (const auto& [name, count] : gpu_->launches()) launched_kernels->names.insert(name);
}

int64_t Device::launches(std::string_view kernel) const {
  return gpu_ && gpu_->launches().contains(kernel) ? gpu_->launches().at(kernel) : 0;
}

testing::AssertionResult Device::ran(std::string_view kernel) const {
  if (!gpu_ || launches(kernel) > 0) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << kernel << " is not among " << testing::PrintToString(gpu_->launches());
}

template <class T>
T* Device::own(std::unique_ptr<T> resource) {
  T* pointer = resource.get();
  resources_.push_back(std::move(resource));
  return pointer;
}

Buffer* Device::load(std::span<const float> values) {
  if (values.empty()) return nullptr;
  Floats guarded(values.size() + kGuardFloats, std::bit_cast<float>(kGuardBits));
  std::ranges::copy(values, guarded.begin());
  return own(backend_->load_floats(guarded));
}

Buffer* Device::nans(size_t count) { return load(Floats(count, NAN)); }

Buffer* Device::allocate(size_t bytes) { return own(backend_->allocate(bytes)); }

MatrixSource Device::map(const TestMatrix& matrix) {
  // One byte in, because a model's file need not align its tensors.
  files_.emplace_back(
      folder_.write(std::to_string(files_.size()), " " + matrix.bytes + matrix.split_scales));
  const std::span<const std::byte> bytes = files_.back().bytes().subspan(1);
  return {.type = matrix.type,
          .keep_as = matrix.keep_as,
          .rows = matrix.rows,
          .columns = matrix.columns,
          .bytes = bytes.first(matrix.bytes.size()),
          .interleaved_head = matrix.interleaved_head,
          .runs = matrix.runs,
          .transposed_rows = matrix.transposed_rows,
          .split_scales = bytes.subspan(matrix.bytes.size())};
}

const Matrix* Device::load_matrix(const TestMatrix& matrix, bool repack) {
  return own(backend_->load_matrix(map(matrix), repack));
}

const Stack* Device::load_stack(std::span<const TestMatrix> matrices, bool repack) {
  std::vector<MatrixSource> sources;
  sources.reserve(matrices.size());
  for (const TestMatrix& matrix : matrices) sources.push_back(map(matrix));
  return load_stack(sources, repack);
}

const Stack* Device::load_stack(std::span<const MatrixSource> sources, bool repack) {
  return own(backend_->load_stack(sources, repack));
}

const Embedding* Device::load_embedding(const TestMatrix& matrix, bool repack) {
  return own(backend_->load_embedding(map(matrix), repack));
}

Floats Device::read(const Buffer* buffer, size_t count) {
  Floats values(count + kGuardFloats);
  backend_->read(*buffer, values);
  const auto is_guard = [](float value) { return std::bit_cast<uint32_t>(value) == kGuardBits; };
  EXPECT_TRUE(std::all_of(values.end() - kGuardFloats, values.end(), is_guard))
      << "written past the end of a buffer";
  values.resize(count);
  return values;
}

PlainStep::PlainStep(std::vector<TokenId> tokens)
    : tokens_(std::move(tokens)),
      sequence_{.rows = static_cast<int>(tokens_.size())},
      output_rows_(tokens_.size()) {
  std::iota(output_rows_.begin(), output_rows_.end(), 0);
}

testing::AssertionResult within(std::span<const float> actual, std::span<const Bounded> expected) {
  if (actual.empty() || actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i].value) <= expected[i].tolerance) continue;
    return testing::AssertionFailure()
           << "value " << i << " of " << actual.size() << " is " << actual[i] << ", not "
           << expected[i].value << " within " << expected[i].tolerance;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult identical(std::span<const float> actual, std::span<const float> expected) {
  std::vector<Bounded> exact(expected.size());
  for (size_t i = 0; i < exact.size(); ++i) exact[i].value = expected[i];
  return within(actual, exact);
}

std::vector<double> normalised(std::span<const float> values, const Floats& weight,
                               double epsilon) {
  std::vector<double> result(values.begin(), values.end());
  if (weight.empty()) return result;
  const double squares = std::inner_product(result.begin(), result.end(), result.begin(), 0.0);
  const double rms = std::sqrt(squares / result.size() + epsilon);
  for (size_t i = 0; i < result.size(); ++i) result[i] *= weight[i] / rms;
  return result;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double gated(const Gating& gating, double gate, double up) {
  if (gating.kind == Gating::Kind::Silu) return gate * sigmoid(gate) * up;
  if (gating.kind == Gating::Kind::GeluTanh) {
    const double inner = std::sqrt(2 / M_PI) * (gate + 0.044715 * std::pow(gate, 3));
    return gate / 2 * (1 + std::tanh(inner)) * up;
  }
  const double limit = gating.limit;
  gate = std::min(gate, limit);
  return gate * sigmoid(gating.alpha * gate) * (std::clamp(up, -limit, limit) + 1);
}

std::vector<Bounded> roughly(const std::vector<double>& values, double share) {
  std::vector<Bounded> result(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    result[i] = {values[i], share * std::max(1.0, std::abs(values[i]))};
  }
  return result;
}

}  // namespace weft
