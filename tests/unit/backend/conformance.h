#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "backend/gpu/device.h"
#include "base/files.h"
#include "support/random.h"
#include "support/temp_folder.h"
#include "unit/backend/test_matrix.h"

// What every back end must do. The tests see only the Backend interface, and compare it with plain
// float64 arithmetic. Each file in cases/ lists the back ends of one test program.
namespace weft {

struct OpenBackend {
  std::unique_ptr<Backend> backend;
  std::shared_ptr<gpu::Device> gpu;  // Null on the CPU.
};

struct BackendCase {
  std::string name;
  std::function<OpenBackend(const BackendOptions&)> open;
  bool is_gpu = false;
  bool is_emulated = false;  // And so too slow for large shapes.
  int warp_width = 0;
  gpu::MatrixUnits matrix_units = gpu::MatrixUnits::None;
  bool is_opencl = false;
  bool quantises_activations = false;  // A GPU that takes them in 8 bits for quantised weights.
  bool attends_in_bf16 = false;        // In place of f16, in its cache too.

  // Whether a row's result has the same bits in any batch, and however a prompt is cut up.
  bool is_batch_invariant() const { return !is_gpu; }
  // Whether it has kernels that round operands to 16 bits. BackendOptions::float32 avoids them.
  bool rounds_operands() const { return matrix_units != gpu::MatrixUnits::None; }
};

std::vector<BackendCase> backend_cases();

inline void PrintTo(const BackendCase& backend, std::ostream* out) { *out << backend.name; }

class Conformance : public testing::TestWithParam<BackendCase> {
 protected:
  Random random{1};
};

// For what only one kind of back end promises.
class CpuConformance : public Conformance {};
class GpuConformance : public Conformance {};

using Floats = std::vector<float>;

// A back end and all that a test has loaded into it.
class Device {
 public:
  explicit Device(const BackendCase& backend, const BackendOptions& options = {.threads = 2});
  ~Device();

  Backend* operator->() { return backend_.get(); }

  // Null if `values` is empty. NaNs follow them, which spoil the result of a read past the end and
  // show a write: a sanitizer sees neither in device memory.
  Buffer* load(std::span<const float> values);
  Buffer* nans(size_t count);
  Buffer* allocate(size_t bytes);
  const Matrix* load_matrix(const TestMatrix& matrix, bool repack = true);
  const Stack* load_stack(std::span<const TestMatrix> matrices, bool repack = true);
  const Stack* load_stack(std::span<const MatrixSource> sources, bool repack);
  const Embedding* load_embedding(const TestMatrix& matrix, bool repack = true);

  // All `count` values of a buffer from load or nans. Fails the test if it was overrun.
  Floats read(const Buffer* buffer, size_t count);

  template <class... Ops>
  std::vector<Token> step(const StepInput& input, const Ops&... ops) {
    backend_->begin_step(input);
    (backend_->run(ops), ...);
    const std::span<const Token> tokens = backend_->wait(backend_->end_step());
    return {tokens.begin(), tokens.end()};
  }

  // Null on the CPU.
  gpu::Device* gpu() const { return gpu_.get(); }
  // How often a GPU kernel has been launched or recorded, by its name.
  int64_t launches(std::string_view kernel) const;
  // Passes on the CPU, which has no such kernels. A failure lists those that did run.
  testing::AssertionResult ran(std::string_view kernel) const;

  MatrixSource map(const TestMatrix& matrix);

 private:
  template <class T>
  T* own(std::unique_ptr<T> resource);

  TempFolder folder_;
  std::vector<MappedFile> files_;
  std::shared_ptr<gpu::Device> gpu_;
  std::unique_ptr<Backend> backend_;
  std::vector<std::unique_ptr<Resource>> resources_;
};

// A step of one sequence in which every row is an output, for operations that use no pages.
class PlainStep {
 public:
  explicit PlainStep(int rows) : PlainStep(std::vector<TokenId>(rows)) {}
  explicit PlainStep(std::vector<TokenId> tokens);

  StepInput input() const { return {0, tokens_, {&sequence_, 1}, output_rows_}; }

 private:
  std::vector<TokenId> tokens_;
  StepSequence sequence_;
  std::vector<int> output_rows_;
};

// A reference value, and how far from it a result may be.
struct Bounded {
  double value = 0;
  double tolerance = 0;
};

// NaN passes neither.
testing::AssertionResult within(std::span<const float> actual, std::span<const Bounded> expected);
testing::AssertionResult identical(std::span<const float> actual, std::span<const float> expected);

// RMS normalisation. An empty weight leaves the values as they are.
std::vector<double> normalised(std::span<const float> values, const Floats& weight, double epsilon);

double sigmoid(double x);
double gated(const Gating& gating, double gate, double up);

// Each within `share` of its size, or of 1 if it is smaller.
std::vector<Bounded> roughly(const std::vector<double>& values, double share);

template <class T>
std::span<const T> rows_of(const std::vector<T>& values, int width, int first, int count) {
  return std::span(values).subspan(first * width, count * width);
}

}  // namespace weft
