#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "cache/tier.h"

namespace weft {

// A tier's entries from the least to the most recently used, each found by key in constant time.
// `Entry` has a `key`, and a `size` that counts against the capacity.
template <class Entry>
class UseOrder {
 public:
  explicit UseOrder(uint64_t capacity) : capacity_(capacity) {}

  uint64_t capacity() const { return capacity_; }
  bool contains(const TierKey& key) const { return places_.contains(key); }

  // Makes an entry the newest. Null if there is none.
  Entry* use(const TierKey& key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return &*found->second;
  }

  // As the newest. It may take the total over the capacity, until `evict_for` is called.
  void add(Entry entry) {
    WEFT_ASSERT(!contains(entry.key));
    total_ += entry.size;
    const auto place = entries_.insert(entries_.end(), std::move(entry));
    places_.emplace(place->key, place);
  }

  std::optional<Entry> remove(TierKey key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return std::nullopt;
    Entry entry = std::move(*found->second);
    total_ -= entry.size;
    entries_.erase(found->second);
    places_.erase(found);
    return entry;
  }

  // Removes the oldest entry, unless `size` more bytes already fit. Call it until it gives nothing.
  std::optional<Entry> evict_for(uint64_t size) {
    WEFT_ASSERT(size <= capacity_);
    if (total_ <= capacity_ - size) return std::nullopt;
    return remove(entries_.front().key);
  }

 private:
  struct KeyHash {
    size_t operator()(const TierKey& key) const noexcept { return key.high ^ key.low; }
  };

  uint64_t capacity_;
  uint64_t total_ = 0;
  std::list<Entry> entries_;
  std::unordered_map<TierKey, typename std::list<Entry>::iterator, KeyHash> places_;
};

}  // namespace weft
