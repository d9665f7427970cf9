#include "cache/tiers/disk_tier.h"

#include "base/log.h"
#include "base/memory.h"
#include "cache/tiers/entry_folder.h"
#include "cache/tiers/use_order.h"

namespace weft {
namespace {

// A write to a full disk fails slowly, yet room may come back while a server runs.
constexpr int kStoresSkippedAfterFailure = 64;

class DiskTier final : public Tier {
 public:
  DiskTier(const std::filesystem::path& path, uint64_t bytes)
      : path_(path), folder_(path), order_(bytes) {
    for (const EntryFolder::Entry& entry : folder_.scan()) {
      order_.remove(entry.key);  // A listing may repeat a name that is replaced meanwhile.
      order_.add({entry.key, entry.size});
    }
    make_room(0);
  }

  bool contains(const TierKey& key) const override { return order_.contains(key); }

  bool touch(const TierKey& key) override {
    // Damage seldom comes alone, and a lookup stops at the first bad entry. Unless the caller is
    // made to store those behind it again, a prompt would be mended by one block each time.
    const Entry* entry = order_.use(key);
    if (entry && entry->sound_since == damage_count_ && folder_.mark_used(key)) return true;
    drop(key);
    return false;
  }

  bool load(const TierKey& key, std::span<std::byte> bytes) override {
    if (!contains(key)) return false;
    const std::error_code error = folder_.read(key, bytes);
    if (!error) {
      order_.use(key)->sound_since = damage_count_;
      folder_.mark_used(key);
      return true;
    }
    drop(key);
    if (error == std::errc::bad_message) {
      ++damage_count_;
      warn_once(has_warned_of_damage_, "holds damaged or outdated entries, which are dropped");
    } else if (error != std::errc::no_such_file_or_directory) {  // Another process may evict.
      warn_once(has_warned_of_disk_, fmt::format("cannot be read: {}", error.message()));
    }
    return false;
  }

  void store(const TierKey& key, std::span<const std::byte> bytes) override {
    drop(key);
    const uint64_t size = EntryFolder::file_size(bytes.size());
    if (size > order_.capacity()) {
      warn_once(has_warned_of_size_,
                fmt::format("is too small for a block of {}; raise its size", format_bytes(size)));
      return;
    }
    if (stores_to_skip_ > 0) {
      --stores_to_skip_;
      return;
    }
    make_room(size);
    const std::error_code error = folder_.write(key, bytes);
    if (!error) {
      order_.add({key, size, damage_count_});
    } else if (error != std::errc::operation_canceled) {
      stores_to_skip_ = kStoresSkippedAfterFailure;
      warn_once(has_warned_of_disk_, fmt::format("cannot be written to: {}", error.message()));
    }
  }

 private:
  struct Entry {
    TierKey key;
    uint64_t size = 0;
    uint64_t sound_since = 0;  // damage_count_ when it was last written or read.
  };

  void make_room(uint64_t size) {
    while (const auto evicted = order_.evict_for(size)) folder_.remove(evicted->key);
  }

  void drop(const TierKey& key) {
    if (order_.remove(key)) folder_.remove(key);
  }

  void warn_once(bool& has_warned, std::string_view trouble) const {
    if (std::exchange(has_warned, true)) return;
    log::warn(fmt::format("the disk cache in {} {}", path_.string(), trouble));
  }

  std::filesystem::path path_;
  EntryFolder folder_;
  UseOrder<Entry> order_;
  uint64_t damage_count_ = 0;
  int stores_to_skip_ = 0;
  bool has_warned_of_disk_ = false;
  bool has_warned_of_damage_ = false;
  bool has_warned_of_size_ = false;
};

}  // namespace

std::unique_ptr<Tier> open_disk_tier(const std::filesystem::path& folder, uint64_t bytes) {
  return std::make_unique<DiskTier>(folder, bytes);
}

}  // namespace weft
