#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"
#include "base/error.h"

namespace weft {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kArenaChunk = size_t{32} << 20;

}  // namespace

LazyMemory::LazyMemory(size_t size) {
  if (size == 0) return;
  const bool huge = size >= 4 * kHugePage;
  const size_t mapped = size + (huge ? kHugePage : 0);
  void* address = mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) {
    fail("out of memory: the system refused {}; raise its limit or use a smaller model",
         format_bytes(size));
  }
  mapping_ = {static_cast<std::byte*>(address), mapped};
  bytes_ = mapping_.subspan(huge ? -reinterpret_cast<uintptr_t>(address) % kHugePage : 0, size);
  if (huge) madvise(bytes_.data(), size, MADV_HUGEPAGE);
}

LazyMemory& LazyMemory::operator=(LazyMemory&& other) noexcept {
  std::swap(mapping_, other.mapping_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

LazyMemory::~LazyMemory() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

std::byte* LazyMemory::ensure(size_t size) {
  if (size > bytes_.size()) *this = LazyMemory(std::max(size, 2 * bytes_.size()));
  return data();
}

void LazyMemory::shrink(size_t size) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t before = bytes_.data() - mapping_.data();
  const size_t kept = std::min(round_up(size, page), mapping_.size() - before);
  const std::span<std::byte> after = mapping_.subspan(before + kept);
  if (before > 0) munmap(mapping_.data(), before);
  if (!after.empty()) munmap(after.data(), after.size());
  mapping_ = mapping_.subspan(before, kept);
  bytes_ = bytes_.first(size);
}

std::byte* Arena::allocate(size_t size) {
  size = round_up(size, 64);
  if (chunks_.empty() || used_ + size > chunks_.back().size()) {
    if (!chunks_.empty()) chunks_.back().shrink(used_);
    chunks_.emplace_back(std::max(size, kArenaChunk));
    used_ = 0;
  }
  return chunks_.back().data() + std::exchange(used_, used_ + size);
}

std::string format_bytes(size_t bytes) {
  const double mebibytes = static_cast<double>(bytes) / (1 << 20);
  if (mebibytes >= 1024) return fmt::format("{:.1f} GiB", mebibytes / 1024);
  if (mebibytes >= 1) return fmt::format("{:.0f} MiB", mebibytes);
  if (bytes >= 1024) return fmt::format("{:.0f} KiB", mebibytes * 1024);
  return fmt::format("{} bytes", bytes);
}

}  // namespace weft
