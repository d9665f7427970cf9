#include "cache/prefix_tree.h"

#include <bit>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/sha256.h"

namespace weft {
namespace {

int common_length(Tokens left, Tokens right) {
  return static_cast<int>(std::ranges::mismatch(left, right).in1 - left.begin());
}

bool is_idle_leaf(const PrefixNode& node) {
  return node.parent && node.children.empty() && !node.keep && node.users == 0;
}

}  // namespace

// The lower tiers know a prompt only by this, so no client may be able to match another's.
Hash128 extend_hash(const Hash128& parent, Tokens tokens) {
  std::vector<std::byte> bytes(sizeof parent + tokens.size_bytes());
  std::memcpy(bytes.data(), &parent, sizeof parent);
  std::ranges::copy(std::as_bytes(tokens), bytes.begin() + sizeof parent);
  return std::bit_cast<std::array<Hash128, 2>>(sha256(bytes)).front();
}

PrefixTree::PrefixTree(const CacheLayout& layout, SlotPool& pool, OnDrop on_drop)
    : layout_(layout), pool_(pool), on_drop_(std::move(on_drop)) {
  top_.block = -2;
}

// Leaf by leaf, because a long branch would overflow the stack.
PrefixTree::~PrefixTree() {
  for (PrefixNode* node = &top_; !top_.children.empty();) {
    while (!node->children.empty()) node = node->children.begin()->second.get();
    node = node->parent;
    node->children.erase(node->children.begin());
  }
}

PrefixNode* PrefixTree::child(const PrefixNode& parent, Tokens tokens) {
  const auto found = parent.children.find(tokens);
  return found == parent.children.end() ? nullptr : found->second.get();
}

PrefixNode& PrefixTree::insert(PrefixNode& parent, Tokens tokens) {
  if (PrefixNode* known = child(parent, tokens)) return *known;
  auto node = std::make_unique<PrefixNode>();
  node->parent = &parent;
  node->block = parent.block + 1;
  node->end = node->block < 0 ? 0 : parent.end + static_cast<int>(tokens.size());
  node->tokens.assign(tokens.begin(), tokens.end());
  node->hash = extend_hash(parent.hash, tokens);
  node->shares.resize(layout_.group_count());
  const Tokens key = node->tokens;
  return *parent.children.emplace(key, std::move(node)).first->second;
}

PrefixNode& PrefixTree::root(std::string_view salt) {
  const std::span bytes(reinterpret_cast<const unsigned char*>(salt.data()), salt.size());
  return insert(top_, std::vector<TokenId>(bytes.begin(), bytes.end()));
}

PrefixNode& PrefixTree::extend(PrefixNode& parent, Tokens tokens, const Source& source) {
  PrefixNode& node = insert(parent, tokens);
  for (int group = 0; group < layout_.group_count(); ++group) {
    SlotId& slot = node.shares[group].slot;
    if (layout_.groups()[group].kind != GroupKind::Full || slot != kNoSlot) continue;
    slot = pool_.retain(source(group, node.block));
    WEFT_ASSERT(slot != kNoSlot);
  }
  return node;
}

PrefixTree::Match PrefixTree::find(PrefixNode& root, Tokens tokens, bool partial) const {
  const size_t block = layout_.block_tokens();
  const auto after = [&](const PrefixNode& node) {
    return tokens.subspan(node.end, std::min(block, tokens.size() - node.end));
  };
  PrefixNode* parent = &root;
  while (after(*parent).size() == block) {
    PrefixNode* next = child(*parent, after(*parent));
    if (!next) break;
    parent = next;
  }
  int matched = 0;
  for (; parent != &top_; parent = parent->parent) {
    const Match best = best_child(*parent, after(*parent), partial);
    matched = std::max(matched, best.matched);
    if (best.node) return {best.node, best.length, matched};
  }
  return {&root, 0, matched};
}

// Children are in order of their tokens, so agreement falls away on both sides of `rest`.
PrefixTree::Match PrefixTree::best_child(const PrefixNode& parent, Tokens rest,
                                         bool partial) const {
  Match best{.length = parent.end + (partial ? 0 : layout_.block_tokens() - 1),
             .matched = parent.end};
  const auto search = [&](auto next, const auto& end) {
    for (; next != end; ++next) {
      const int length = parent.end + common_length(next->first, rest);
      best.matched = std::max(best.matched, length);
      if (length <= best.length) return;
      if (serves(*next->second, length)) best = {next->second.get(), length, best.matched};
    }
  };
  const auto middle = parent.children.lower_bound(rest);
  search(middle, parent.children.end());
  search(std::make_reverse_iterator(middle), parent.children.rend());
  return best;
}

bool PrefixTree::serves(const PrefixNode& node, int length) const {
  for (int group = 0; group < layout_.group_count(); ++group) {
    const GroupKind kind = layout_.groups()[group].kind;
    if (kind == GroupKind::Full) continue;
    if (kind == GroupKind::State && length != node.end) return false;
    const int first = kind == GroupKind::State ? node.block : layout_.stale_blocks(group, length);
    for (const PrefixNode* at = &node; at->block >= first; at = at->parent) {
      if (at->shares[group].slot == kNoSlot) return false;
    }
  }
  return true;
}

// The first block that a keep at this node would hold in a group, if there are enough of them.
std::optional<int> PrefixTree::first_keepable(const PrefixNode& node, int group,
                                              const Source& source) const {
  const GroupKind kind = layout_.groups()[group].kind;
  if (kind == GroupKind::Full) return node.block + 1;
  const bool is_state = kind == GroupKind::State;
  const int wanted = is_state ? node.block : layout_.releasable_blocks(group, node.end);
  const int needed = is_state ? node.block : layout_.stale_blocks(group, node.end);
  const PrefixNode* at = &node;
  while (at->block >= wanted &&
         (at->shares[group].slot != kNoSlot || source(group, at->block) != kNoSlot)) {
    at = at->parent;
  }
  return at->block < needed ? std::optional(at->block + 1) : std::nullopt;
}

bool PrefixTree::keep(PrefixNode& node, Likelihood likelihood, const Source& source) {
  std::vector<int> first_block;
  for (int group = 0; group < layout_.group_count(); ++group) {
    const std::optional<int> first = first_keepable(node, group, source);
    if (!first) {
      prune(node);
      return false;
    }
    first_block.push_back(*first);
  }
  enqueue(node, likelihood);
  for (int group = 0; group < layout_.group_count(); ++group) {
    int& held_from = node.keep->first_block[group];
    for (PrefixNode* at = &node; at->block >= first_block[group]; at = at->parent) {
      PrefixNode::Share& share = at->shares[group];
      if (at->block < held_from && share.keeps++ == 0) {
        share.slot = pool_.retain(source(group, at->block));
      }
    }
    held_from = std::min(held_from, first_block[group]);
  }
  return true;
}

void PrefixTree::enqueue(PrefixNode& node, Likelihood likelihood) {
  if (node.keep) {
    queue(node.keep->likelihood).erase(node.keep->in_queue);
  } else {
    node.keep.emplace(PrefixNode::Keep{}).first_block.assign(node.shares.size(), node.block + 1);
  }
  node.keep->likelihood = std::max(node.keep->likelihood, likelihood);
  std::list<PrefixNode*>& own = queue(node.keep->likelihood);
  node.keep->last_use = ++clock_;
  node.keep->in_queue = own.insert(own.end(), &node);
}

bool PrefixTree::evict(int most_spares) {
  std::list<PrefixNode*>& spare = queue(Likelihood::Spare);
  std::list<PrefixNode*>& expected = queue(Likelihood::Expected);
  const auto age = [&](const std::list<PrefixNode*>& own) {
    return own.empty() ? 0 : clock_ + 1 - own.front()->keep->last_use;
  };
  const bool is_spare = std::ssize(spare) > most_spares || age(spare) > age(expected);
  std::list<PrefixNode*>& oldest = is_spare ? spare : expected;
  if (oldest.empty()) return false;
  PrefixNode& node = *oldest.front();
  oldest.pop_front();
  const PrefixNode::Keep keep = *std::exchange(node.keep, std::nullopt);
  for (int group = 0; group < layout_.group_count(); ++group) {
    for (PrefixNode* at = &node; at->block >= keep.first_block[group]; at = at->parent) {
      if (--at->shares[group].keeps == 0) drop(*at, group);
    }
  }
  if (!is_idle_leaf(node)) return true;

  // With full groups alone any block is a place to go on from, so a branch wears away from its tip.
  PrefixNode& parent = remove(node);
  if (layout_.is_all_full() && parent.block >= 0 && is_idle_leaf(parent)) {
    enqueue(parent, keep.likelihood);
    parent.keep->last_use = keep.last_use;
    oldest.splice(oldest.begin(), oldest, parent.keep->in_queue);
  }
  prune(parent);
  return true;
}

void PrefixTree::leave(PrefixNode& node) {
  --node.users;
  prune(node);
}

void PrefixTree::drop(PrefixNode& node, int group) {
  if (node.shares[group].slot == kNoSlot) return;
  on_drop_(node, group);
  pool_.release(std::exchange(node.shares[group].slot, kNoSlot));
}

PrefixNode& PrefixTree::remove(PrefixNode& leaf) {
  for (int group = 0; group < layout_.group_count(); ++group) drop(leaf, group);
  PrefixNode& parent = *leaf.parent;
  parent.children.erase(parent.children.find(leaf.tokens));
  return parent;
}

void PrefixTree::prune(PrefixNode& from) {
  for (PrefixNode* node = &from; is_idle_leaf(*node);) node = &remove(*node);
}

}  // namespace weft
