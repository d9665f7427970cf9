#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "base/files.h"
#include "support/random.h"
#include "support/temp_folder.h"
#include "unit/backend/test_matrix.h"

// What every back end must do. The tests see only the Backend interface, and compare it with plain
// float64 arithmetic. A new back end joins the list in conformance.cpp.
namespace weft {

struct BackendCase {
  std::string name;
  std::function<std::unique_ptr<Backend>(const BackendOptions&)> make;
};

inline void PrintTo(const BackendCase& backend, std::ostream* out) { *out << backend.name; }

class Conformance : public testing::TestWithParam<BackendCase> {
 protected:
  Random random{1};
};

using Floats = std::vector<float>;

// A back end and all that a test has loaded into it.
class Device {
 public:
  explicit Device(const BackendCase& backend, const BackendOptions& options = {.threads = 2});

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

  MatrixSource map(const TestMatrix& matrix);

 private:
  template <class T>
  T* own(std::unique_ptr<T> resource);

  TempFolder folder_;
  std::vector<MappedFile> files_;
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
