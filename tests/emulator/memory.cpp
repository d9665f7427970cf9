#include "emulator/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "base/error.h"

namespace weft::gpu::emulator {
namespace {

constexpr size_t kGuardBytes = 256 << 10;
constexpr size_t kRunBytes = 4096;
constexpr size_t kFileBytes = 4 << 20;

constexpr auto kPoison = [] {
  std::array<uint8_t, kRunBytes + 1> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 2 ? 0x7f : 0xff;
  return bytes;
}();

const uint8_t* poison_for(const void* bytes) {
  return &kPoison[reinterpret_cast<uintptr_t>(bytes) % 2];
}

int make_poison_file() {
  const int file = memfd_create("poison", MFD_CLOEXEC);
  for (size_t done = 0; done < kFileBytes; done += kRunBytes) {
    WEFT_ASSERT(write(file, kPoison.data(), kRunBytes) == kRunBytes);
  }
  return file;
}

}  // namespace

void poison(void* bytes, size_t count) {
  for (size_t done = 0; done < count; done += kRunBytes) {
    std::memcpy(static_cast<char*>(bytes) + done, poison_for(bytes),
                std::min(kRunBytes, count - done));
  }
}

bool is_poison(const void* bytes, size_t count) {
  for (size_t done = 0; done < count; done += kRunBytes) {
    const char* run = static_cast<const char*>(bytes) + done;
    if (std::memcmp(run, poison_for(bytes), std::min(kRunBytes, count - done)) != 0) return false;
  }
  return true;
}

GuardedPages::GuardedPages(size_t bytes) {
  const size_t page = getpagesize();
  bytes = (bytes + page - 1) / page * page;
  void* all = mmap(nullptr, bytes + 2 * kGuardBytes, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (all == MAP_FAILED) fail("the emulator could not map {} bytes", bytes);
  begin_ = static_cast<std::byte*>(all) + kGuardBytes;
  end_ = begin_ + bytes;
  if (mprotect(begin_, bytes, PROT_READ | PROT_WRITE) != 0) {
    fail("the emulator could not map {} bytes", bytes);
  }
}

GuardedPages::~GuardedPages() { munmap(begin_ - kGuardBytes, end_ - begin_ + 2 * kGuardBytes); }

void GuardedPages::poison_all() {
  std::byte* next = begin_;
  for (; next + kFileBytes <= end_; next += kFileBytes) {
    static const int file = make_poison_file();
    WEFT_ASSERT(mmap(next, kFileBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) == next);
  }
  poison(next, end_ - next);
}

bool GuardedPages::is_near(const void* pointer) const {
  return pointer >= begin_ - kGuardBytes && pointer < end_ + kGuardBytes;
}

}  // namespace weft::gpu::emulator
