#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.h"

// The sizes of published models, from their config.json.
namespace weft::bench {

struct DenseShape {
  std::string_view name;
  int layers;
  int hidden;
  int feed_forward;
  int vocabulary;
  HeadShape heads;

  int query_width() const { return heads.heads * heads.head_size; }
  int key_width() const { return heads.kv_heads * heads.head_size; }
};

inline constexpr DenseShape kDenseShapes[] = {
    {"llama-3.2-1b", 16, 2048, 8192, 128256, {32, 8, 64}},
    {"llama-3.1-8b", 32, 4096, 14336, 128256, {32, 8, 128}},
    {"tiny", 2, 256, 256, 256, {4, 2, 64}},
};

struct ExpertsShape {
  std::string_view name;
  int hidden;
  int width;
  int experts;
  int chosen;
  DType usual_format;
  Gating gating;
  bool has_biases = false;
};

inline constexpr ExpertsShape kExpertsShapes[] = {
    {"gpt-oss-20b", 2880, 2880, 32, 4, DType::MXFP4, {Gating::Kind::ClampedSilu, 1.702f, 7}, true},
    {"qwen3-30b-a3b", 2048, 768, 128, 8, DType::Q4_K, {}},
    {"tiny-experts", 256, 256, 4, 2, DType::MXFP4, {}},
};

template <class Shape, size_t Count>
std::vector<Shape> shapes_named(const Shape (&all)[Count], const std::vector<std::string>& names) {
  std::vector<Shape> found;
  for (const Shape& shape : all) {
    if (std::ranges::count(names, shape.name) > 0) found.push_back(shape);
  }
  return found;
}

}  // namespace weft::bench
