#include "formats/hub/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"

namespace weft::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kLockPollInterval{50};

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

void move_into_place(const fs::path& scratch, const fs::path& path) {
  if (std::rename(scratch.c_str(), path.c_str()) == 0) return;
  const int error = errno;
  unlink(scratch.c_str());
  fail_to_write(path, error);
}

// The scratch file lies in blobs/, because huggingface_hub takes anything in refs/ for a ref.
void replace_file(const fs::path& repo_folder, const fs::path& path, std::string_view text) {
  make_folder(repo_folder / "blobs");
  make_folder(path.parent_path());
  const fs::path scratch = private_name(repo_folder / "blobs" / path.filename());
  std::FILE* file = std::fopen(scratch.c_str(), "wxe");
  if (!file) fail_to_write(path, errno);
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (std::fclose(file) != 0 || !written) {
    const int error = errno;
    unlink(scratch.c_str());
    fail_to_write(path, error);
  }
  move_into_place(scratch, path);
}

// Some holders delete a lock file as they release it, and a lock on a deleted file guards nothing.
bool is_still_at(int descriptor, const fs::path& path) {
  struct stat held{};
  struct stat named{};
  return fstat(descriptor, &held) == 0 && stat(path.c_str(), &named) == 0 &&
         held.st_ino == named.st_ino;
}

}  // namespace

RepoCache::RepoCache(const fs::path& cache, std::string_view repo) {
  const size_t slash = repo.find('/');
  const auto name = fmt::format("models--{}--{}", repo.substr(0, slash), repo.substr(slash + 1));
  folder_ = cache / name;
  locks_ = cache / ".locks" / name;
}

fs::path RepoCache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

fs::path RepoCache::blob(const RepoFile& file) const {
  return folder_ / "blobs" / file.blob_name();
}

fs::path RepoCache::lock_file(const RepoFile& file) const {
  return locks_ / (file.blob_name() + ".lock");
}

std::optional<std::string> RepoCache::main_commit() const {
  if (!is_file(folder_ / "refs/main")) return std::nullopt;
  std::string commit = read_file(folder_ / "refs/main");
  commit.erase(commit.find_last_not_of("\r\n") + 1);
  return is_commit(commit) ? std::optional(commit) : std::nullopt;
}

std::optional<Listing> RepoCache::stored_listing(const std::string& commit) const {
  const fs::path path = folder_ / "trees" / (commit + ".json");
  if (!is_file(path)) return std::nullopt;
  try {
    Listing listing{.commit = commit};
    add_stored_form(listing, read_file(path), path.native());
    if (!listing.hashes_withheld) return listing;
  } catch (const Error& error) {
    log::debug(fmt::format("ignoring a stored listing: {}", error.what()));
  }
  return std::nullopt;
}

FileNames RepoCache::files_in_snapshot(const std::string& commit) const {
  const fs::path root = snapshot(commit);
  FileNames names;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root, error), end; entry != end;
       entry.increment(error)) {
    if (is_file(entry->path())) names.insert(entry->path().lexically_relative(root));
  }
  return names;
}

bool RepoCache::is_known_absent(const std::string& commit, std::string_view path) const {
  return is_file(folder_ / ".no_exist" / commit / path);
}

void RepoCache::store_listing(const Listing& listing) const {
  if (stored_listing(listing.commit)) return;
  make_folder(folder_ / "snapshots");  // huggingface_hub calls a repository without it corrupt.
  replace_file(folder_, folder_ / "trees" / (listing.commit + ".json"), to_stored_form(listing));
}

void RepoCache::set_main_commit(const std::string& commit) const {
  if (main_commit() != commit) replace_file(folder_, folder_ / "refs/main", commit);
}

void RepoCache::link(const std::string& commit, const RepoFile& file) const {
  const fs::path place = snapshot(commit) / file.path;
  make_folder(place.parent_path());
  const fs::path target = blob(file).lexically_relative(place.parent_path());
  const fs::path scratch = private_name(blob(file));
  if (symlink(target.c_str(), scratch.c_str()) == 0) {
    move_into_place(scratch, place);
    return;
  }
  // Where there are no links, as on exFAT, the snapshot holds the file itself.
  const bool has_no_links = errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS;
  if (!has_no_links || std::rename(blob(file).c_str(), place.c_str()) != 0) {
    fail_to_write(place, errno);
  }
}

BlobLock::BlobLock(const fs::path& path, const std::function<void()>& while_waiting) {
  make_folder(path.parent_path());
  while (true) {
    const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0664);
    if (descriptor < 0) fail_to_write(path, errno);
    const int error = flock(descriptor, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    if (error == 0 && is_still_at(descriptor, path)) {
      descriptor_ = descriptor;
      return;
    }
    close(descriptor);
    if (error != 0 && error != EWOULDBLOCK && error != EINTR) {
      log::warn(fmt::format("cannot lock {} ({}), so this download cannot be resumed",
                            path.string(), std::strerror(error)));
      return;
    }
    while_waiting();
    std::this_thread::sleep_for(kLockPollInterval);
  }
}

BlobLock::~BlobLock() {
  if (is_held()) close(descriptor_);
}

fs::path private_name(const fs::path& path) {
  // Not the process id: containers that share a cache have the same ones.
  uint64_t unique = 0;
  if (getentropy(&unique, sizeof unique) != 0) fail_to_write(path, errno);
  return fmt::format("{}.{:016x}.incomplete", path.string(), unique);
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail_to_write(folder, error.value());
}

void fail_to_write(const fs::path& path, int error_number) {
  const bool is_full = error_number == ENOSPC || error_number == EDQUOT;
  fail("cannot write {}: {}; {}set HF_HUB_CACHE to another folder", path.string(),
       std::strerror(error_number), is_full ? "free some space, or " : "");
}

}  // namespace weft::hub
