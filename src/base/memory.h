#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace weft {

// Zeroed memory that takes up room only once it is touched. Large ones ask for huge pages.
class LazyMemory {
 public:
  LazyMemory() = default;
  explicit LazyMemory(size_t size);
  LazyMemory(LazyMemory&& other) noexcept { *this = std::move(other); }
  LazyMemory& operator=(LazyMemory&& other) noexcept;
  ~LazyMemory();

  std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }

  // For scratch space: at least `size` bytes, with the contents lost if it has to grow.
  std::byte* ensure(size_t size);
  // Keeps the first `size` bytes where they are, and gives the other pages back.
  void shrink(size_t size);

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> bytes_;
};

// Packs many allocations into shared huge pages. They are freed together, with the arena. It maps
// at most about 32 MiB more than it hands out, since a ulimit counts untouched pages too.
class Arena {
 public:
  std::byte* allocate(size_t size);  // Aligned to a cache line.

 private:
  std::vector<LazyMemory> chunks_;
  size_t used_ = 0;
};

// "258 MiB", "1.4 GiB".
std::string format_bytes(size_t bytes);

}  // namespace weft
