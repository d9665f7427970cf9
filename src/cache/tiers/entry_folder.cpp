#include "cache/tiers/entry_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <memory>
#include <random>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/transfer.h"

namespace weft {
namespace {

constexpr int64_t kNanosecondsInASecond = 1'000'000'000;
constexpr size_t kHexDigitsInAWord = 16;

// In the host's byte order: another order has another magic.
struct EntryHeader {
  uint64_t magic = 0x0a564b2d74666557;  // "Weft-KV\n"
  uint64_t version = 1;
  TierKey key;
  uint64_t size = 0;
  Hash128 checksum;

  bool operator==(const EntryHeader&) const = default;
};
static_assert(std::has_unique_object_representations_v<EntryHeader>);

EntryHeader entry_header(const TierKey& key, std::span<const std::byte> bytes) {
  return {.key = key, .size = bytes.size(), .checksum = hash_bytes(bytes)};
}

std::string entry_name(const TierKey& key) {
  return fmt::format("{:016x}{:016x}.weft-kv", key.high, key.low);
}

std::string unfinished_entry_name(const TierKey& key, uint64_t number) {
  return fmt::format("{}.{:016x}.tmp", entry_name(key), number);
}

// Lenient, because a name counts only if it can be spelled again from what was read.
uint64_t hex_word_at(std::string_view name, size_t offset) {
  const std::string_view digits = name.substr(std::min(offset, name.size()), kHexDigitsInAWord);
  uint64_t word = 0;
  std::from_chars(digits.begin(), digits.end(), word, 16);
  return word;
}

// A checksum is no defence against another user, who could write any reply into an entry.
bool is_own_regular_file(const struct stat& status) {
  return S_ISREG(status.st_mode) && status.st_uid == geteuid();
}

// Bounded, so that a wild time can neither overflow nor stop later uses from following it.
int64_t modification_time(const struct stat& status) {
  constexpr time_t kYear2242 = time_t{1} << 33;
  return std::clamp<time_t>(status.st_mtim.tv_sec, 0, kYear2242) * kNanosecondsInASecond +
         status.st_mtim.tv_nsec;
}

std::error_code read_entry(int file, const TierKey& key, std::span<std::byte> bytes) {
  const std::error_code damaged = make_error_code(std::errc::bad_message);
  struct stat status{};
  if (fstat(file, &status) != 0) return last_system_error();
  if (!is_own_regular_file(status)) return damaged;
  if (std::cmp_not_equal(status.st_size, EntryFolder::file_size(bytes.size()))) return damaged;
  EntryHeader header;
  const std::span<std::byte> header_bytes = std::as_writable_bytes(std::span(&header, 1));
  if (const auto error = transfer_fully(pread, file, header_bytes, 0)) return error;
  if (const auto error = transfer_fully(pread, file, bytes, sizeof header)) return error;
  return header == entry_header(key, bytes) ? std::error_code() : damaged;
}

// Unlike create_directories, this keeps each new folder from other users.
std::error_code make_private_folders(const std::filesystem::path& path) {
  std::filesystem::path folder;
  for (const std::filesystem::path& part : path) {
    folder /= part;
    if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) return last_system_error();
  }
  return {};
}

}  // namespace

EntryFolder::EntryFolder(const std::filesystem::path& path) {
  if (path.empty()) fail("the disk cache needs a folder; set disk_cache_path");
  std::random_device random;  // Processes in different containers may have the same id.
  next_temporary_ = uint64_t{random()} << 32 | random();

  std::error_code error = make_private_folders(path);
  if (!error) {
    descriptor_ = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor_ < 0) error = last_system_error();
  }
  if (!error) {
    const std::string trial = temporary_name({});
    error = write_new_file(trial, {}, {});
    unlinkat(descriptor_, trial.c_str(), 0);
    // A full disk still has entries to give, and its warning comes with the first write.
    if (!error || error == std::errc::no_space_on_device || error.value() == EDQUOT) return;
    close(descriptor_);
  }
  fail("cannot keep the disk cache in {}: {}; name a folder that you can write to", path.string(),
       error == std::errc::not_a_directory ? "it is not a folder" : error.message());
}

EntryFolder::~EntryFolder() { close(descriptor_); }

uint64_t EntryFolder::file_size(uint64_t bytes) { return sizeof(EntryHeader) + bytes; }

std::vector<EntryFolder::Entry> EntryFolder::scan() {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(
      fdopendir(openat(descriptor_, ".", O_RDONLY | O_CLOEXEC)), closedir);
  if (!listing) fail("cannot list the disk cache: {}", last_system_error().message());

  std::vector<std::pair<int64_t, Entry>> by_time;
  while (const dirent* item = readdir(listing.get())) {
    const std::string_view name = item->d_name;
    const TierKey key{hex_word_at(name, 0), hex_word_at(name, kHexDigitsInAWord)};
    const std::string finished = entry_name(key);
    struct stat status{};
    if (!name.starts_with(finished)) continue;
    if (fstatat(descriptor_, item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    if (!is_own_regular_file(status)) continue;
    if (name == finished) {
      by_time.emplace_back(modification_time(status), Entry{key, uint64_t(status.st_size)});
    } else if (name == unfinished_entry_name(key, hex_word_at(name, finished.size() + 1))) {
      // If another process is still writing it, that process loses one entry.
      unlinkat(descriptor_, item->d_name, 0);
    }
  }

  std::ranges::sort(by_time, {}, &std::pair<int64_t, Entry>::first);
  std::vector<Entry> entries;
  entries.reserve(by_time.size());
  for (const auto& [time, entry] : by_time) {
    entries.push_back(entry);
    last_use_ = std::max(last_use_, time);
  }
  return entries;
}

std::error_code EntryFolder::read(const TierKey& key, std::span<std::byte> bytes) const {
  // Opening a pipe must not wait for a writer.
  const int file = openat(descriptor_, entry_name(key).c_str(),
                          O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (file < 0) {
    return errno == ELOOP ? make_error_code(std::errc::bad_message) : last_system_error();
  }
  const std::error_code error = read_entry(file, key, bytes);
  close(file);
  return error;
}

std::error_code EntryFolder::write(const TierKey& key, std::span<const std::byte> bytes) {
  const EntryHeader header = entry_header(key, bytes);
  const std::string temporary = temporary_name(key);
  // There is no fsync: what a power cut tears fails its checksum.
  std::error_code error = write_new_file(temporary, std::as_bytes(std::span(&header, 1)), bytes);
  if (!error && renameat(descriptor_, temporary.c_str(), descriptor_, entry_name(key).c_str())) {
    // A process that was starting removed the file, or the name is not ours to take.
    const bool is_this_entry = errno == ENOENT || errno == EISDIR || errno == EPERM;
    error = is_this_entry ? make_error_code(std::errc::operation_canceled) : last_system_error();
  }
  if (error) {
    unlinkat(descriptor_, temporary.c_str(), 0);
  } else {
    mark_used(key);
  }
  return error;
}

bool EntryFolder::mark_used(const TierKey& key) {
  // The kernel's own stamps advance in ticks of milliseconds, and the clock may be set back.
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  last_use_ = std::max<int64_t>(now.count(), last_use_ + 1);
  const timespec time{last_use_ / kNanosecondsInASecond, last_use_ % kNanosecondsInASecond};
  const timespec accessed_and_modified[] = {time, time};
  const std::string name = entry_name(key);
  // Some file systems refuse to set times, and hold the entry all the same.
  return utimensat(descriptor_, name.c_str(), accessed_and_modified, AT_SYMLINK_NOFOLLOW) == 0 ||
         errno != ENOENT;
}

void EntryFolder::remove(const TierKey& key) const {
  unlinkat(descriptor_, entry_name(key).c_str(), 0);
}

std::error_code EntryFolder::write_new_file(const std::string& name,
                                            std::span<const std::byte> header,
                                            std::span<const std::byte> bytes) const {
  const int file =
      openat(descriptor_, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return last_system_error();
  std::error_code error = transfer_fully(pwrite, file, header, 0);
  if (!error) error = transfer_fully(pwrite, file, bytes, std::ssize(header));
  if (close(file) != 0 && !error) error = last_system_error();
  return error;
}

std::string EntryFolder::temporary_name(const TierKey& key) {
  return unfinished_entry_name(key, next_temporary_++);
}

}  // namespace weft
