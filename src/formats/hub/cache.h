#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "formats/hub/choice.h"
#include "formats/hub/listing.h"

namespace weft::hub {

// One repository in the cache that huggingface_hub also uses:
//
//   models--OWNER--NAME/blobs/HASH              a file's contents
//                       blobs/HASH.incomplete   while it downloads
//                       snapshots/COMMIT/PATH   a relative link to a blob
//                       refs/main               the commit in use
//                       trees/COMMIT.json       every file that the commit has
//                       .no_exist/COMMIT/PATH   a file that it was found not to have
//   .locks/models--OWNER--NAME/HASH.lock
//
// Each change is one rename, so a reader or a kill never meets half of one.
class RepoCache {
 public:
  RepoCache(const std::filesystem::path& cache, std::string_view repo);

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path snapshot(const std::string& commit) const;
  std::filesystem::path blob(const RepoFile& file) const;
  std::filesystem::path lock_file(const RepoFile& file) const;

  // What cannot be read counts as not cached.
  std::optional<std::string> main_commit() const;
  std::optional<Listing> stored_listing(const std::string& commit) const;
  FileNames files_in_snapshot(const std::string& commit) const;
  bool is_known_absent(const std::string& commit, std::string_view path) const;

  // Each of these writes only if something changes, so a read-only cache works while it is current.
  void store_listing(const Listing& listing) const;
  void set_main_commit(const std::string& commit) const;

  // Puts the file's blob into the snapshot.
  void link(const std::string& commit, const RepoFile& file) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

// Keeps other threads and processes, huggingface_hub included, from downloading the same blob.
// The kernel releases it if the process dies.
class BlobLock {
 public:
  // Calls `while_waiting`, which may throw, until the lock is free.
  BlobLock(const std::filesystem::path& path, const std::function<void()>& while_waiting);
  BlobLock(const BlobLock&) = delete;
  ~BlobLock();

  bool is_held() const { return descriptor_ >= 0; }  // False on a file system with no locks.

 private:
  int descriptor_ = -1;
};

// A name beside `path` that no other writer uses, and that `hf cache prune` knows as a leftover.
std::filesystem::path private_name(const std::filesystem::path& path);

void make_folder(const std::filesystem::path& folder);
[[noreturn]] void fail_to_write(const std::filesystem::path& path, int error_number);

}  // namespace weft::hub
