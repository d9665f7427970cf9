#pragma once

#include <memory>
#include <span>

#include "backend/gpu/resources.h"

namespace weft::gpu {

// Weights on the device, and the operations that read them.
class Products {
 public:
  // `threads` pack the weights on the host. With `float32`, no operand is rounded.
  Products(Device& device, int threads, bool float32);
  ~Products();

  static size_t matrix_bytes(const MatrixSource& source);
  std::unique_ptr<Matrix> load_matrix(const MatrixSource& source);
  std::unique_ptr<Stack> load_stack(std::span<const MatrixSource> sources);
  // It is kept in its stored type, and takes as much as a matrix of that type.
  std::unique_ptr<Embedding> load_embedding(const MatrixSource& source);

  // `previous` holds the ids that the last step chose, by output row, and may hold kNoToken.
  void run(const Step& step, const int* previous, const op::Embed& op);
  void run(const op::Project& op);
  void run(const op::GatedProject& op);
  void run(const op::MixExperts& op);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace weft::gpu
