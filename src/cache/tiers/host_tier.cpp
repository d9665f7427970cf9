#include "cache/tiers/host_tier.h"

#include <algorithm>
#include <new>

#include "base/log.h"
#include "base/memory.h"
#include "cache/tiers/use_order.h"

namespace weft {
namespace {

class HostTier final : public Tier {
 public:
  explicit HostTier(uint64_t bytes) : order_(bytes) {}

  bool contains(const TierKey& key) const override { return order_.contains(key); }
  bool touch(const TierKey& key) override { return order_.use(key) != nullptr; }

  bool load(const TierKey& key, std::span<std::byte> bytes) override {
    const Entry* entry = order_.use(key);
    if (!entry || entry->size != bytes.size()) {
      order_.remove(key);
      return false;
    }
    std::copy_n(entry->bytes.get(), entry->size, bytes.data());
    return true;
  }

  void store(const TierKey& key, std::span<const std::byte> bytes) override {
    order_.remove(key);
    Entry entry{.key = key, .size = bytes.size(), .bytes = make_room(bytes.size())};
    if (entry.bytes) {
      std::ranges::copy(bytes, entry.bytes.get());
      order_.add(std::move(entry));
    } else if (!std::exchange(has_warned_, true)) {
      log::warn(fmt::format("the host cache of {} has no memory for a block of {}",
                            format_bytes(order_.capacity()), format_bytes(bytes.size())));
    }
  }

 private:
  using Bytes = std::unique_ptr<std::byte[]>;

  struct Entry {
    TierKey key;
    uint64_t size = 0;
    Bytes bytes;
  };

  // Null if there is none to be had.
  Bytes make_room(uint64_t size) {
    if (size > order_.capacity()) return nullptr;
    while (std::optional<Entry> evicted = order_.evict_for(size)) {
      // Faulting in fresh pages would cost more than the copy.
      if (evicted->size == size) return std::move(evicted->bytes);
    }
    return Bytes(new (std::nothrow) std::byte[size]);
  }

  UseOrder<Entry> order_;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<Tier> make_host_tier(uint64_t bytes) { return std::make_unique<HostTier>(bytes); }

}  // namespace weft
