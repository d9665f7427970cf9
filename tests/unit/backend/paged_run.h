#pragma once

#include <cmath>

#include "unit/backend/conformance.h"

// Takes sequences through RotaryTable, RotateAndStore and Attend.
namespace weft::paged {

inline constexpr float kEpsilon = 0.05f;
inline constexpr float kRotaryScale = 1.25f;

struct Setting {
  HeadShape shape;
  int pairs = shape.head_size / 2;
  int window = 0;
  bool head_norms = false;
  bool float32 = false;
  bool int8 = false;
  float sharpness = 6;  // Scores then spread over several powers of e.
  int block_tokens = kPageTokens;
  bool value_norm = false;
  bool values_are_keys = false;
  bool shares_pages = false;  // The queries come from a later layer, which stores nothing.
  op::QueryGrowth growth;
  float soft_cap = 0;
  Floats sinks;
  bool gated = false;

  int q_width() const { return shape.heads * shape.head_size; }
  int kv_width() const { return shape.kv_heads * shape.head_size; }
  float scale() const { return sharpness / std::sqrt(static_cast<float>(shape.head_size)); }

  Floats frequencies() const {
    Floats result(pairs);
    for (int i = 0; i < pairs; ++i) result[i] = std::pow(10000.0f, -1.0f * i / pairs);
    return result;
  }
  Floats q_norm() const { return Random(2).floats(head_norms ? shape.head_size : 0, 0.2f, 1); }
  Floats k_norm() const { return Random(3).floats(head_norms ? shape.head_size : 0, 0.2f, 1); }
  Floats v_norm() const { return Random(4).floats(value_norm ? shape.head_size : 0, 0.2f, 1); }
};

// One sequence. Its first `past` tokens are only stored, and have no queries.
struct Stream {
  int past = 0;
  int rows = 0;
  Floats q, k, v, gate;
};

Stream random_stream(Random& random, const Setting& setting, int past, int rows);

// What a back end made of a stream: q and k as rotated, and the attention.
struct Result {
  Floats q, k, out;
  bool has_rounded_operands = false;  // It came from tensor cores.
  bool is_bf16 = false;               // Those operands, and a 16-bit cache. Otherwise they are f16.
};

// Runs streams over shuffled pages, in a pool whose every bit was set: NaN in any float format.
class PagedRun {
 public:
  PagedRun(const BackendCase& backend, const Setting& setting, const std::vector<Stream>& streams,
           int threads = 2);

  // Each step takes up to `chunk` rows of every stream.
  std::vector<Result> run(int chunk = 1000);

  // From now on, every page moves before each step: by a copy, or by way of the host.
  void keep_moving_pages() { moves_pages_ = true; }

  const Device& device() const { return device_; }

 private:
  struct Part {
    size_t stream;
    int position;
    int rows;
  };

  void poison(PageId page);
  void move_pages();
  void give_up_pages_before_window(const Part& part);
  op::RotateAndStore store_nans(int rows);
  void step(const std::vector<Part>& parts, bool attend);

  Device device_;
  Setting setting_;
  std::vector<Stream> streams_;
  std::vector<Result> results_;
  size_t page_bytes_;
  Buffer* pool_ = nullptr;
  std::vector<std::vector<PageId>> tables_;
  PageId spare_page_{};
  bool moves_pages_ = false;
};

}  // namespace weft::paged
