#pragma once

#include <string>

#include "formats/hub/cache.h"
#include "formats/hub/client.h"
#include "weft/types.h"

// Getting one file into a snapshot.
namespace weft::hub {

// Whether the snapshot has the file, after linking it if another revision brought the same blob.
// Weights must have the right size. Other files need only exist, because people edit them.
bool is_ready(const RepoCache& cache, const std::string& commit, const RepoFile& file);

struct Fetcher {
  const RepoCache& cache;
  Client& client;
  const std::string& commit;
  const ProgressCallback& progress;
  bool rehash_cached = false;

  // Downloads the file unless the cache has it. Only checked bytes get a blob's name.
  void fetch(const RepoFile& file) const;
};

}  // namespace weft::hub
