#include "cache/lower_tiers.h"

namespace weft {

TierKey LowerTiers::key(const Hash128& node, int group) const {
  return Hasher().add(tiers_.identity).add(node).add(group).result();
}

void LowerTiers::store(Tier& tier, const PrefixNode& node, int group) {
  const SlotId slot = node.shares[group].slot;
  if (slot == kNoSlot) return;
  const TierKey own = key(node.hash, group);
  if (tier.touch(own)) return;
  bytes_.resize(layout_.groups()[group].slot_bytes());
  pool_.read(slot, bytes_);
  tier.store(own, bytes_);
}

void LowerTiers::evicted(const PrefixNode& node, int group) {
  if (tiers_.host) store(*tiers_.host, node, group);
}

// From the tip to the root, so that a tier forgets a branch from its tip.
void LowerTiers::kept(const PrefixNode& node) {
  if (!tiers_.disk) return;
  for (const PrefixNode* at = &node; at->block >= 0; at = at->parent) {
    for (int group = 0; group < layout_.group_count(); ++group) {
      const bool is_full = layout_.groups()[group].kind == GroupKind::Full;
      if (is_full || at->block >= node.keep->first_block[group]) store(*tiers_.disk, *at, group);
    }
  }
}

bool LowerTiers::has(const Block& block, int group) const {
  if (block.slot(group) != kNoSlot) return true;
  const TierKey own = key(block.hash, group);
  return (tiers_.host && tiers_.host->contains(own)) || (tiers_.disk && tiers_.disk->contains(own));
}

bool LowerTiers::load(const Block& block, int group, SlotId into) {
  const TierKey own = key(block.hash, group);
  bytes_.resize(layout_.groups()[group].slot_bytes());
  for (Tier* tier : {tiers_.host.get(), tiers_.disk.get()}) {
    if (!tier || !tier->load(own, bytes_)) continue;
    pool_.write(into, bytes_);
    return true;
  }
  return false;
}

// Whether `last` and the windows before it are all there. The full groups of `before` are.
bool LowerTiers::completes(std::span<const Block> before, const Block& last, int length) const {
  for (int group = 0; group < layout_.group_count(); ++group) {
    if (!has(last, group)) return false;
    if (layout_.groups()[group].kind != GroupKind::Window) continue;
    for (size_t block = layout_.stale_blocks(group, length); block < before.size(); ++block) {
      if (!has(before[block], group)) return false;
    }
  }
  return true;
}

LowerTiers::Hit LowerTiers::find(const PrefixNode& root, Tokens tokens, int to_beat) const {
  const int size = layout_.block_tokens();
  std::vector<Block> path;
  const auto next = [&](int length) {
    const Block parent = path.empty() ? Block{root.hash, &root} : path.back();
    const Tokens own = tokens.first(length).subspan(path.size() * size);
    return Block{extend_hash(parent.hash, own),
                 parent.node ? PrefixTree::child(*parent.node, own) : nullptr};
  };
  const auto has_full_groups = [&](const Block& block) {
    for (int group = 0; group < layout_.group_count(); ++group) {
      if (layout_.groups()[group].kind == GroupKind::Full && !has(block, group)) return false;
    }
    return true;
  };

  int length = size;
  for (; length <= std::ssize(tokens); length += size) {
    const Block block = next(length);
    if (!has_full_groups(block)) break;
    path.push_back(block);
  }
  const int matched = layout_.has(GroupKind::Full) ? length - size : 0;
  for (length = std::min<int>(length, tokens.size()); length > to_beat; --length) {
    if (length % size != 0 && !layout_.options().partial_reuse) continue;
    path.resize((length - 1) / size);
    const Block last = next(length);
    if (!completes(path, last, length)) continue;
    path.push_back(last);
    return {length, matched, std::move(path)};
  }
  return {.matched = matched};
}

}  // namespace weft
