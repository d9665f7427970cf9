#include "rig.h"

#include <algorithm>
#include <cstring>

namespace weft {
namespace {

constexpr uint64_t kPoison = 0;

// By position. Never kPoison, whatever layer is added.
std::vector<uint64_t> prefix_hashes(const Rig::Client& client) {
  std::vector<uint64_t> hashes;
  uint64_t hash = std::hash<std::string>()(client.salt);
  for (const TokenId token : client.tokens) {
    hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 + token + 1;
    hashes.push_back(hash >> 2 | 1);
  }
  return hashes;
}

}  // namespace

LayerNeeds full_layer(size_t page_bytes) { return {.page_bytes = page_bytes}; }

LayerNeeds window_layer(int window, size_t page_bytes, bool lent) {
  return {GroupKind::Window, window, page_bytes, lent};
}

LayerNeeds state_layer(size_t page_bytes) { return {GroupKind::State, 0, page_bytes}; }

std::vector<TokenId> story(int theme, int count) {
  std::vector<TokenId> tokens(count);
  for (int i = 0; i < count; ++i) tokens[i] = theme * 100'000 + i;
  return tokens;
}

std::vector<TokenId> operator+(std::vector<TokenId> left, const std::vector<TokenId>& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Rig::Rig(const std::vector<LayerNeeds>& layers, const CacheOptions& options, size_t bytes,
         TierSet tiers)
    : layers_(layers),
      memory_(bytes / sizeof(uint64_t), kPoison),
      cache_(CacheLayout(layers, options), bytes, *this, std::move(tiers)) {}

uint64_t& Rig::cell(PageId page, size_t index) {
  if (page == kNoPage) return no_page_ = kPoison;
  return memory_.at(byte_offset(page) / sizeof(uint64_t) + index);
}

void Rig::copy(PageId from, PageId to, size_t bytes) {
  std::memcpy(&cell(to, 0), &cell(from, 0), bytes);
}

void Rig::read(PageId page, std::span<std::byte> bytes) {
  std::memcpy(bytes.data(), &cell(page, 0), bytes.size());
}

void Rig::write(PageId page, std::span<const std::byte> bytes) {
  std::memcpy(&cell(page, 0), bytes.data(), bytes.size());
}

void Rig::discard(PageId page, size_t bytes) {
  cell(page, bytes / sizeof(uint64_t) - 1) = kPoison;
  std::memset(&cell(page, 0), kPoison, bytes);
}

Rig::Client* Rig::open(std::vector<TokenId> tokens, const std::vector<ForkPoint>& forks,
                       const std::string& salt, int promised) {
  Client& client = clients_.emplace_back(Client{std::move(tokens), salt});
  const Prompt prompt{Tokens(client.tokens).first(client.length() - 1), salt, forks};
  if (cache_.open(client.cache, prompt, std::max(promised, client.length()))) return &client;
  clients_.pop_back();
  return nullptr;
}

Rig::Client* Rig::fork(const Client& parent, int promised) {
  Client& child = clients_.emplace_back(Client{parent.tokens, parent.salt});
  if (cache_.fork(child.cache, parent.cache, promised)) return &child;
  clients_.pop_back();
  return nullptr;
}

void Rig::close(Client& client) {
  cache_.close(client.cache, client.tokens);
  clients_.remove_if([&](const Client& one) { return &one == &client; });
}

// From the page's end, so that a page which overlaps its neighbour shows.
uint64_t& Rig::token_cell(const PageTables& tables, int layer, int position) {
  const int size = layout().block_tokens();
  const PageId page = tables.blocks.at(position / size * layers_.size() + layer);
  return cell(page, layers_[layer].page_bytes / sizeof(uint64_t) - 1 - position % size);
}

int Rig::attend(Client& client, int layer, const std::vector<uint64_t>& truth) {
  const int window = layers_[layer].window;
  const int first = window > 0 ? std::max(0, client.cache.first_new() + 1 - window) : 0;
  const PageTables& tables = cache_.tables(client.cache);
  int wrong = 0;
  for (int position = first; position < client.cache.capacity(); ++position) {
    if (token_cell(tables, layer, position) != truth.at(position) + layer) ++wrong;
  }
  return wrong;
}

int Rig::recur(Client& client, int layer, const std::vector<uint64_t>& truth) {
  const PageTables& tables = cache_.tables(client.cache);
  const auto state = [&](size_t i) -> uint64_t& {
    const size_t last = layers_[layer].page_bytes / sizeof(uint64_t) - 1;
    return cell(tables.states.at(i * layers_.size() + layer), last);
  };
  const int first = client.cache.first_new();
  EXPECT_EQ(tables.state_positions.front(), first);
  EXPECT_EQ(tables.state_positions.back(), client.cache.capacity());
  const bool right = first == 0 || state(0) == truth[first - 1] + layer;
  for (size_t i = 1; i < tables.state_positions.size(); ++i) {
    state(i) = truth.at(tables.state_positions[i] - 1) + layer;
  }
  return right ? 0 : 1;
}

// A page is scratch if another layer of the group has it too.
void Rig::poison_scratch(Client& client, int layer) {
  auto twin = std::ranges::find(layers_, layers_[layer]);
  if (twin == layers_.begin() + layer) twin = std::find(twin + 1, layers_.end(), layers_[layer]);
  if (twin == layers_.end()) return;
  const std::vector<PageId>& blocks = cache_.tables(client.cache).blocks;
  for (size_t row = 0; row < blocks.size(); row += layers_.size()) {
    const PageId page = blocks[row + layer];
    if (page == kNoPage || page != blocks[row + (twin - layers_.begin())]) continue;
    discard(page, layers_[layer].page_bytes);
  }
}

int Rig::run(const std::vector<Client*>& batch) {
  std::vector<std::vector<uint64_t>> truths;
  truths.reserve(batch.size());
  for (const Client* client : batch) truths.push_back(prefix_hashes(*client));
  int wrong = 0;
  const auto for_each = [&](int layer, const auto& body) {
    for (size_t i = 0; layers_[layer].page_bytes > 0 && i < batch.size(); ++i) {
      body(*batch[i], truths[i]);
    }
  };
  for (int layer = 0; layer < std::ssize(layers_); ++layer) {
    if (layers_[layer].kind == GroupKind::State) {
      for_each(layer, [&](Client& one, const auto& truth) { wrong += recur(one, layer, truth); });
      continue;
    }
    for_each(layer, [&](Client& one, const auto& truth) {
      const PageTables& tables = cache_.tables(one.cache);
      for (int at = one.cache.first_new(); at < one.cache.capacity(); ++at) {
        token_cell(tables, layer, at) = truth.at(at) + layer;
      }
    });
    for_each(layer, [&](Client& one, const auto& truth) { wrong += attend(one, layer, truth); });
    for_each(layer, [&](Client& one, const auto&) { poison_scratch(one, layer); });
  }
  // The layers that borrow K and V come last.
  for (int layer = 0; layer < std::ssize(layers_); ++layer) {
    if (!layers_[layer].lent) continue;
    for_each(layer, [&](Client& one, const auto& truth) { wrong += attend(one, layer, truth); });
  }
  return wrong;
}

void Rig::advance(Client& client, int length, int chunk) {
  while (client.cache.history() < length) {
    const int end = std::min(length, client.cache.history() + chunk);
    ASSERT_TRUE(cache_.grow(client.cache, end));
    ASSERT_EQ(run({&client}), 0) << "in the step up to " << end;
    cache_.commit(client.cache, client.tokens, end);
  }
}

int Rig::serve(const std::vector<TokenId>& tokens, const std::vector<ForkPoint>& forks,
               const std::string& salt, int chunk) {
  Client* client = open(tokens, forks, salt);
  if (!client) {
    ADD_FAILURE() << "a request was not admitted";
    return -1;
  }
  const int hit = client->cache.history();
  advance(*client, client->length(), chunk);
  close(*client);
  return hit;
}

void Rig::expect_no_leak() {
  while (!clients_.empty()) close(clients_.front());
  cache_.evict_all();
  for (int group = 0; group < layout().group_count(); ++group) {
    EXPECT_EQ(pinned(group), 0);
    EXPECT_EQ(used(group), 0);
  }
  EXPECT_EQ(std::ranges::count(memory_, kPoison), std::ssize(memory_));
}

}  // namespace weft
