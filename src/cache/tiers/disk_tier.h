#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "cache/tier.h"

namespace weft {

// A tier of up to `bytes` of files in `folder`, which outlive the process with their order of use.
// The folder is made if need be, and whatever else it holds is left alone. Fails if it is not a
// folder or cannot be written to; after that, trouble with the disk is one warning and misses.
// Once it has met a damaged entry, `touch` drops any that has not been loaded or stored since.
//
// Processes may share a folder. Each knows the entries that it found at the start and those that it
// stored, and keeps these within its own size.
std::unique_ptr<Tier> open_disk_tier(const std::filesystem::path& folder, uint64_t bytes);

}  // namespace weft
