#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

// The files of a repository at one commit. All that the hub says is checked here, so the paths,
// hashes and commits that come out are safe to join to a folder.
namespace weft::hub {

struct RepoFile {
  std::string path;
  uint64_t size = 0;
  std::string git_sha1;
  std::string lfs_sha256;  // Empty unless the file is in Git LFS.
  std::string xet_hash;    // Kept only for huggingface_hub, which reads the listings we store.

  const std::string& blob_name() const { return lfs_sha256.empty() ? git_sha1 : lfs_sha256; }
};

struct Listing {
  std::string commit;
  std::map<std::string, RepoFile> files;  // By path.
  bool hashes_withheld = false;           // As a gated repository does, from those not let in.
};

bool is_commit(std::string_view text);

// The hub's two replies. `origin` names the reply in errors.
std::string parse_commit(std::string_view json, std::string_view origin);
void add_tree_page(Listing& listing, std::string_view json, std::string_view origin);

// The form in which huggingface_hub keeps a listing in the cache.
std::string to_stored_form(const Listing& listing);
void add_stored_form(Listing& listing, std::string_view json, std::string_view origin);

}  // namespace weft::hub
