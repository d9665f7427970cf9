#pragma once

#include <random>
#include <vector>

#include "backend/weights.h"
#include "base/files.h"

namespace weft::bench {

// The same on every run.
inline std::mt19937 seeded_generator(unsigned seed = 1) { return std::mt19937(seed); }

// Seeded values around zero, with this standard deviation.
std::vector<float> random_floats(size_t count, float spread = 1);

// Seeded weights of one format, in a mapped file that has no name. They centre on zero and spread
// as a newly initialised model's do, so activations stay finite through any number of layers.
class RandomWeights {
 public:
  RandomWeights(DType type, size_t weights_in_largest_matrix);

  // Matrices overlap in the file, each starting at another block. A back end keeps its own copy of
  // each, so it has as much to read as with a real model.
  MatrixSource matrix(int rows, int columns);

 private:
  DType type_;
  MappedFile file_;
  size_t matrices_ = 0;
};

}  // namespace weft::bench
