#pragma once

#include <gtest/gtest.h>

#include <list>
#include <string>
#include <vector>

#include "cache/kv_cache.h"

namespace weft {

inline constexpr int kBlock = 32;
inline constexpr int kWindow = 128;

LayerNeeds full_layer(size_t page_bytes = 256);
LayerNeeds window_layer(int window, size_t page_bytes = 256, bool lent = false);
LayerNeeds state_layer(size_t page_bytes = 768);

// `count` tokens, which differ from those of any other `theme` at every position.
std::vector<TokenId> story(int theme, int count);
std::vector<TokenId> operator+(std::vector<TokenId> left, const std::vector<TokenId>& right);

// A KvCache under a naive model. K, V and state are a hash of the salt, the layer and all tokens so
// far, so that any read can be checked. Pages are poisoned when they are freed, and scratch pages
// when their layer is done.
class Rig : private PageMemory {
 public:
  struct Client {
    std::vector<TokenId> tokens;
    std::string salt;
    CachedSequence cache;

    int length() const { return static_cast<int>(tokens.size()); }
  };

  static constexpr size_t kAmple = 16 << 20;

  Rig(const std::vector<LayerNeeds>& layers, const CacheOptions& options, size_t bytes = kAmple,
      TierSet tiers = {});

  KvCache& cache() { return cache_; }
  const CacheLayout& layout() const { return cache_.layout(); }
  int pinned(int group) const { return cache_.pool().pinned()[group]; }
  int used(int group) const { return cache_.pool().used()[group]; }

  // Null if it was not admitted. `promised` defaults to the length.
  Client* open(std::vector<TokenId> tokens, const std::vector<ForkPoint>& forks = {},
               const std::string& salt = "", int promised = 0);
  Client* fork(const Client& parent, int promised);
  void close(Client& client);

  // Runs the rows that these have grown by, layer after layer. Returns how many reads were wrong.
  int run(const std::vector<Client*>& batch);
  // Grows, runs and commits up to `length`, in chunks. Wrong reads fail the test.
  void advance(Client& client, int length, int chunk = 1 << 20);
  // A whole request. Returns the length of its hit.
  int serve(const std::vector<TokenId>& tokens, const std::vector<ForkPoint>& forks = {},
            const std::string& salt = "", int chunk = 1 << 20);

  std::list<Client>& clients() { return clients_; }
  // Closes and evicts everything. No slot may be left, and no byte unpoisoned.
  void expect_no_leak();

 private:
  void copy(PageId from, PageId to, size_t bytes) override;
  void read(PageId page, std::span<std::byte> bytes) override;
  void write(PageId page, std::span<const std::byte> bytes) override;
  void discard(PageId page, size_t bytes) override;

  uint64_t& cell(PageId page, size_t index);
  uint64_t& token_cell(const PageTables& tables, int layer, int position);
  int attend(Client& client, int layer, const std::vector<uint64_t>& truth);
  int recur(Client& client, int layer, const std::vector<uint64_t>& truth);
  void poison_scratch(Client& client, int layer);

  std::vector<LayerNeeds> layers_;
  std::vector<uint64_t> memory_;
  uint64_t no_page_ = 0;
  KvCache cache_;
  std::list<Client> clients_;
};

}  // namespace weft
