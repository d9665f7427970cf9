#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/weight_sources.h"

namespace weft {

// Finds a checkpoint's tensors by their part, in whichever form the file has them. One that is
// missing or of another shape is an error. Extents of 1 do not count in a shape.
class TensorReader {
 public:
  explicit TensorReader(const Checkpoint& checkpoint);

  // Until this is first called, parts are those of the whole model.
  void enter_layer(int index);

  bool has(Part part) const;
  std::vector<float> floats(Part part, const std::vector<int64_t>& shape);
  MatrixSource matrix(Part part, int rows, int columns);
  LinearSource linear(Part part, int rows, int columns);
  StackSource stack(Part part, int experts, int rows, int columns);

  // Tied weights may be stored under either name. Where both are, each is used as it stands.
  MatrixSource embedding();
  LinearSource output();

  // For a part that may be there but has no effect.
  void skip(Part part);
  // A weight that the decoder would pass over means that the model is not what it claims to be.
  void reject_unread() const;

 private:
  std::string name_of(Part part) const;
  bool contains(const std::string& name) const;
  bool is_outside_text_model(const std::string& name) const;
  const TensorView& read(const std::string& name, const std::vector<int64_t>& shape,
                         bool may_be_split = false);
  std::vector<float> read_floats(const std::string& name, const std::vector<int64_t>& shape);
  MatrixSource read_matrix(const std::string& name, int rows, int columns);
  std::vector<float> read_bias(const std::string& weight_name, const std::vector<int64_t>& shape);
  StackSource read_each_expert(const std::string& pattern, int experts, int rows, int columns);

  const Checkpoint& checkpoint_;
  std::string model_prefix_;
  std::string output_name_;
  std::string prefix_;  // Of the model, or of the current layer.
  std::set<std::string> read_;
};

}  // namespace weft
