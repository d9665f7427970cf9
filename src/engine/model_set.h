#pragma once

#include <memory>
#include <optional>

#include "engine/load_plan.h"

namespace weft {

// Also checks every setting that needs no model, so that a mistake shows before a download.
std::unique_ptr<Backend> open_backend(const Config& config);

// A model's files, and where its weights lie in them.
struct ModelFiles {
  ModelFiles(const std::string& name, const Config& config, bool is_draft);

  Checkpoint checkpoint;
  std::optional<DType> quantize;
  WeightSources weights;
};

// The back end and the models that a Config names, opened but not loaded.
class ModelSet {
 public:
  // A `backend` takes the place of the one that `config` names.
  explicit ModelSet(const Config& config, std::unique_ptr<Backend> backend = {});

  Backend& backend() const { return *backend_; }
  const ModelFiles& target() const { return *target_; }
  const ModelFiles* draft() const { return draft_ ? &*draft_ : nullptr; }

  // For the memory that is free now.
  LoadPlan plan(const Config& config) const;

 private:
  // The files outlive the back end, which may run from them.
  std::optional<ModelFiles> target_;
  std::optional<ModelFiles> draft_;
  std::unique_ptr<Backend> backend_;
};

// For measuring a model: every token is computed, once.
Config without_shortcuts(Config config);

}  // namespace weft
