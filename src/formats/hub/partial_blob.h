#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "formats/hub/listing.h"

struct evp_md_ctx_st;

namespace weft::hub {

using Tick = std::function<void()>;  // Called during long work. It may throw to cancel.

// Checks bytes against the hub's size and hash: SHA-256 for an LFS file, else Git's own SHA-1.
class Checksum {
 public:
  explicit Checksum(const RepoFile& file);

  void restart();
  void add(std::string_view bytes);
  void add_file(const std::filesystem::path& path, const Tick& tick);

  uint64_t size() const { return size_; }
  bool matches() const;

 private:
  using Context = std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)>;

  const RepoFile& file_;
  Context context_;
  uint64_t size_ = 0;
};

// A download on disk. What arrived stays there for the next run, unless nothing did.
class PartialBlob {
 public:
  // Takes up what an earlier run left at `path`, and makes sure that the rest will fit.
  PartialBlob(std::filesystem::path path, const RepoFile& file, const Tick& tick);
  PartialBlob(const PartialBlob&) = delete;
  ~PartialBlob();

  uint64_t size() const { return checksum_.size(); }
  void append(std::string_view bytes);
  void clear();

  // Moves it to `blob` if its size and hash are right, and says whether they were.
  bool finish(const std::filesystem::path& blob);

 private:
  std::filesystem::path path_;
  Checksum checksum_;
  int descriptor_ = -1;
};

}  // namespace weft::hub
