#include "emulator/early_access.h"

#include <sys/mman.h>

#include <cstring>
#include <functional>
#include <map>

#include "base/error.h"

namespace weft::gpu::emulator {
namespace {

struct Watched {
  const GuardedPages* pages;
  bool is_result = false;

  void allow(int access) const {
    WEFT_ASSERT(mprotect(pages->begin(), pages->end() - pages->begin(), access) == 0);
  }
};

std::map<const void*, Watched, std::greater<>> watched;

Watched* find_watched(const void* address) {
  const auto found = watched.lower_bound(address);
  return found != watched.end() && address < found->second.pages->end() ? &found->second : nullptr;
}

void allow_in_results(int access) {
  for (const auto& [first, range] : watched) {
    if (range.is_result) range.allow(access);
  }
}

}  // namespace

void watch(const GuardedPages& pages) { (watched[pages.begin()] = {&pages}).allow(PROT_READ); }

void stop_watching(const GuardedPages& pages) { watched.erase(pages.begin()); }

void copy_between_kernels(void* to, const void* from, size_t bytes) {
  const Watched* range = find_watched(to);
  const bool is_read_only = range && !range->is_result;
  if (is_read_only) range->allow(PROT_READ | PROT_WRITE);
  std::memcpy(to, from, bytes);
  if (is_read_only) range->allow(PROT_READ);
}

void hide_results() { allow_in_results(PROT_NONE); }
void show_results() { allow_in_results(PROT_READ | PROT_WRITE); }

bool is_watched(const void* address) { return find_watched(address) != nullptr; }

void count_as_result(const void* address) {
  Watched& range = *find_watched(address);
  range.is_result = true;
  range.allow(PROT_READ | PROT_WRITE);
}

}  // namespace weft::gpu::emulator
