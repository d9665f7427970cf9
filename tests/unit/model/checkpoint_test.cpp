#include "model/checkpoint.h"

#include <gtest/gtest.h>

#include <set>

#include "support/tiny_model.h"

namespace weft {
namespace {

Hash128 fingerprint_of(TinyModel& model) { return Checkpoint(model.write()).fingerprint(); }

TEST(Fingerprint, IsTheSameForACopyInAnotherFolder) {
  TinyModel model;
  const Hash128 first = fingerprint_of(model);
  EXPECT_EQ(fingerprint_of(model), first);
}

TEST(Fingerprint, ChangesWithAnyWeightNameShapeOrSetting) {
  TinyModel model;
  std::set<Hash128> seen{fingerprint_of(model)};
  const auto is_new = [&] { return seen.insert(fingerprint_of(model)).second; };
  model.tensors.at("model.layers.1.mlp.up_proj.weight").values.back() += 1;
  EXPECT_TRUE(is_new());
  model.tensors.at("model.layers.1.mlp.up_proj.weight").shape = {64, 96};
  EXPECT_TRUE(is_new());
  model.tensors["model.norm.weights"] = model.tensors.extract("model.norm.weight").mapped();
  EXPECT_TRUE(is_new());
  for (const char* value : {"1", "2", "true", "false", R"("a")", R"("b")", "[1]", "[2]",
                            R"(["a", "b"])", R"(["ab", ""])", R"({"a": 1})", R"({"a": 2})"}) {
    model.config["setting"] = value;
    EXPECT_TRUE(is_new()) << value;
  }
}

}  // namespace
}  // namespace weft
