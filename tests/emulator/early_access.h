#pragma once

#include "emulator/memory.h"

// Finds kernels that touch memory before `await_inputs`, where the one ahead might still use it.
//
// Watched pages are read-only, so a kernel's first write to them is seen. From then on they count
// as results, and can be hidden while a block runs up to its wait. gdb stops at those first writes
// unless it is told `handle SIGSEGV nostop`.
namespace weft::gpu::emulator {

void watch(const GuardedPages& pages);
void stop_watching(const GuardedPages& pages);

// A queued copy, which overlaps no kernel and so makes no result.
void copy_between_kernels(void* to, const void* from, size_t bytes);

void hide_results();
void show_results();

bool is_watched(const void* address);
// For a write to watched pages that was refused.
void count_as_result(const void* address);

}  // namespace weft::gpu::emulator
