#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "cache/tier.h"

namespace weft {

// The files of a disk tier, one for each entry:
//
//   KEY.weft-kv       magic (8), version (8), key (16), size (8), checksum (16), then the bytes
//   KEY.weft-kv.N.tmp the same, while it is being written
//
// KEY is 32 hexadecimal digits and N is 16. A file's modification time is its last use. No other
// name in the folder is read, changed or removed, and no link in it is followed.
class EntryFolder {
 public:
  struct Entry {
    TierKey key;
    uint64_t size = 0;  // Of the file.
  };

  // Makes the folder if there is none. Fails unless files can be made in it.
  explicit EntryFolder(const std::filesystem::path& path);
  EntryFolder(const EntryFolder&) = delete;
  ~EntryFolder();

  static uint64_t file_size(uint64_t bytes);

  // The entries, least recently used first. Removes the files of writes that never finished.
  std::vector<Entry> scan();

  // Gives `bad_message` unless the file is exactly what `write` makes for this key and size.
  std::error_code read(const TierKey& key, std::span<std::byte> bytes) const;
  // Other processes see all of the entry or none. Gives `operation_canceled` for a failure that
  // concerns this entry alone.
  std::error_code write(const TierKey& key, std::span<const std::byte> bytes);
  bool mark_used(const TierKey& key);
  void remove(const TierKey& key) const;

 private:
  std::error_code write_new_file(const std::string& name, std::span<const std::byte> header,
                                 std::span<const std::byte> bytes) const;
  std::string temporary_name(const TierKey& key);

  int descriptor_ = -1;
  uint64_t next_temporary_;
  int64_t last_use_ = 0;  // In nanoseconds.
};

}  // namespace weft
