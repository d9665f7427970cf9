#pragma once

#include <cstddef>

namespace weft::gpu::emulator {

// With NaN as f32, f16 and bf16, which is also far too large as an index.
void poison(void* bytes, size_t count);
bool is_poison(const void* bytes, size_t count);

// Zeroed pages between two stretches that nothing may touch.
class GuardedPages {
 public:
  explicit GuardedPages(size_t bytes);
  GuardedPages(const GuardedPages&) = delete;
  ~GuardedPages();

  std::byte* begin() const { return begin_; }
  std::byte* end() const { return end_; }

  // Most of a large range takes no memory until it is written to.
  void poison_all();

  // Also in the stretches around them.
  bool is_near(const void* pointer) const;

 private:
  std::byte* begin_;
  std::byte* end_;
};

}  // namespace weft::gpu::emulator
