#pragma once

#include <fmt/core.h>

#include "report.h"

// Each measures those of its tables that the options ask for.
namespace weft::bench {

// False if a graph and eager launches chose different tokens.
bool measure_whole_models(const Options& options, Report& report);
void measure_attention(const Options& options, Report& report);
void measure_products(const Options& options, Report& report);
void measure_experts(const Options& options, Report& report);

inline std::vector<DType> chosen_formats(const Options& options) {
  using enum DType;
  return options.choose(options.formats, {BF16, Q8_0, Q4_0, Q4_K}, {BF16, Q4_K});
}

inline Json to_json(const HeadShape& shape) {
  return {{"heads", shape.heads}, {"kv_heads", shape.kv_heads}, {"head_size", shape.head_size}};
}

// Q by K and weights by V, for `rows` tokens after `history`, without the masked half.
inline double attention_flops(const HeadShape& shape, int history, int rows) {
  return 4.0 * shape.heads * shape.head_size * rows * (history + (rows + 1) / 2.0);
}

}  // namespace weft::bench
