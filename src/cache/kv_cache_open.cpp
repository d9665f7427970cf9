// The start and end of a sequence: promises of room, hits, forks and the lower tiers.

#include <algorithm>

#include "base/error.h"
#include "cache/kv_cache.h"

namespace weft {
namespace {

// The nodes of a branch, by block.
std::vector<const PrefixNode*> branch_of(const PrefixNode& tip) {
  std::vector<const PrefixNode*> branch(tip.block + 1);
  for (const PrefixNode* node = &tip; node->block >= 0; node = node->parent) {
    branch[node->block] = node;
  }
  return branch;
}

PrefixTree::Source branch_source(const PrefixNode& tip) {
  return
      [branch = branch_of(tip)](int group, int block) { return branch[block]->shares[group].slot; };
}

}  // namespace

// The slots that a sequence may yet ask for on its way to the length that it was promised.
int KvCache::outstanding(const CachedSequence& sequence, int group) const {
  const int length = std::max(sequence.promised_, sequence.capacity_);
  const CachedSequence::Held& held = sequence.groups_[group];
  const auto live = std::span(held.slots).subspan(held.released);
  if (kind(group) != GroupKind::State && layout_.releasable_blocks(group, length) == 0) {
    return layout_.blocks(length) - std::ssize(live);
  }
  // A shared slot is not freed when this sequence moves past it.
  const int own = std::ranges::count_if(live, [&](SlotId slot) { return pool_.pins(slot) == 1; });
  return std::max(0, layout_.peak_slots(length)[group] - own);
}

bool KvCache::can_promise(int length, int shared_blocks, const PrefixTree::Source& shared) const {
  SlotCounts more = layout_.peak_slots(length);
  for (int group = 0; group < layout_.group_count(); ++group) {
    // Whoever else pins a windowed block may be counting on freeing it.
    if (kind(group) == GroupKind::Full) {
      for (int block = 0; block < shared_blocks; ++block) {
        if (pool_.pins(shared(group, block)) > 0) --more[group];
      }
    }
    for (const CachedSequence* other : open_) more[group] += outstanding(*other, group);
  }
  return pool_.fits(pool_.pinned(), more);
}

// Opens a sequence with no slots yet.
void KvCache::begin(CachedSequence& sequence, PrefixNode* node, int history) {
  WEFT_ASSERT(!sequence.is_open());
  sequence.history_ = history;
  sequence.capacity_ = history;
  sequence.first_new_ = history;
  sequence.state_positions_ = {history};
  for (int group = 0; group < layout_.group_count(); ++group) {
    const int slots = kind(group) == GroupKind::State ? 1 : layout_.blocks(history);
    sequence.groups_.push_back(
        {std::vector(slots, kNoSlot), layout_.releasable_blocks(group, history)});
  }
  sequence.node_ = node;
  if (node) PrefixTree::use(*node);
  open_.push_back(&sequence);
}

void KvCache::let_go(CachedSequence& sequence) {
  for (const CachedSequence::Held& held : sequence.groups_) {
    for (const SlotId slot : held.slots) pool_.unpin(slot);
  }
  if (sequence.node_) tree_.leave(*sequence.node_);
  std::erase(open_, &sequence);
  sequence = {};
}

// Opens a sequence on another's slots. It copies a last block that it will go on writing.
bool KvCache::share(CachedSequence& sequence, PrefixNode* node, int history,
                    const PrefixTree::Source& from) {
  begin(sequence, node, history);
  const int blocks = layout_.blocks(history);
  SlotCounts copies(layout_.group_count());
  for (int group = 0; group < layout_.group_count(); ++group) {
    CachedSequence::Held& held = sequence.groups_[group];
    if (kind(group) == GroupKind::State) {
      if (history > 0) held.slots[0] = pool_.pin(from(group, blocks - 1));
      continue;
    }
    for (int block = held.released; block < blocks; ++block) {
      held.slots[block] = pool_.pin(from(group, block));
    }
    copies[group] = history % layout_.block_tokens() != 0 ? 1 : 0;
  }
  if (!make_room(copies)) {
    let_go(sequence);
    return false;
  }
  for (int group = 0; group < layout_.group_count(); ++group) {
    if (copies[group] == 0) continue;
    SlotId& last = sequence.groups_[group].slots.back();
    pool_.unpin(std::exchange(last, pool_.clone(last)));
  }
  return true;
}

bool KvCache::share_match(CachedSequence& sequence, const PrefixTree::Match& match) {
  const bool whole = match.length % layout_.block_tokens() == 0;
  return share(sequence, whole ? match.node : match.node->parent, match.length,
               branch_source(*match.node));
}

bool KvCache::open(CachedSequence& sequence, const Prompt& prompt, int promised) {
  const CacheOptions& options = layout_.options();
  if (!options.reuse) {
    if (!can_promise(promised, 0, {})) return false;
    begin(sequence, nullptr, 0);
    sequence.promised_ = promised;
    return true;
  }

  PrefixNode& root = tree_.root(prompt.salt);
  PrefixTree::use(root);
  const auto find = [&](bool partial) { return tree_.find(root, prompt.reusable, partial); };
  PrefixTree::Match match = find(options.partial_reuse);
  const bool admitted =
      can_promise(promised, match.length / options.block_tokens, branch_source(*match.node));
  if (admitted) {
    // A failed load drops its entry, so this ends.
    while (!tiers_.empty()) {
      const LowerTiers::Hit hit = tiers_.find(root, prompt.reusable, match.length);
      const bool done = hit.length == 0 || restore(root, prompt.reusable, hit);
      if (hit.length > 0) match = find(options.partial_reuse);
      match.matched = std::max(match.matched, hit.matched);
      if (done) break;
    }
    // Whole blocks need no copy, and so no room.
    if (!share_match(sequence, match)) WEFT_ASSERT(share_match(sequence, find(false)));
  }
  tree_.leave(root);
  if (!admitted) return false;

  sequence.promised_ = promised;
  sequence.forks_.assign(prompt.forks.begin(), prompt.forks.end());
  const int hit = sequence.history_;
  // The tokens agreed but no window was there: this fork has now been seen.
  if (match.matched > hit + options.block_tokens) sequence.forks_.push_back({match.matched});
  for (ForkPoint& fork : sequence.forks_) {
    if (!options.partial_reuse) fork.position -= fork.position % options.block_tokens;
    if (fork.position < hit && fork.likelihood == Likelihood::Expected) {
      keep(sequence, prompt.reusable, fork);
    }
  }
  keep(sequence, prompt.reusable, {hit});
  return true;
}

// Brings a hit from the lower tiers into the tree. False if an entry turned out to be damaged.
bool KvCache::restore(PrefixNode& root, Tokens tokens, const LowerTiers::Hit& hit) {
  struct Missing {
    SlotId* slot;
    int group;
    int block;
  };
  CachedSequence carrier;
  begin(carrier, &root, hit.length);
  std::vector<Missing> missing;
  SlotCounts counts(layout_.group_count());
  const int last = static_cast<int>(hit.blocks.size()) - 1;
  for (int group = 0; group < layout_.group_count(); ++group) {
    CachedSequence::Held& held = carrier.groups_[group];
    const bool is_state = kind(group) == GroupKind::State;
    for (int block = is_state ? last : held.released; block <= last; ++block) {
      SlotId& slot = held.slots[is_state ? 0 : block];
      slot = pool_.pin(hit.blocks[block].slot(group));
      if (slot != kNoSlot || !tiers_.has(hit.blocks[block], group)) continue;
      missing.push_back({&slot, group, block});
      ++counts[group];
    }
  }

  // Evicting may remove the hit's nodes, so only its hashes are used from here on.
  const bool has_room = make_room(counts);
  const bool loaded = has_room && std::ranges::all_of(missing, [&](const Missing& one) {
                        *one.slot = pool_.allocate(one.group);
                        return tiers_.load(hit.blocks[one.block], one.group, *one.slot);
                      });
  if (loaded) {
    publish(carrier, tokens, hit.length);
    keep(carrier, tokens, {hit.length});
  }
  let_go(carrier);
  return loaded || !has_room;
}

bool KvCache::fork(CachedSequence& child, const CachedSequence& parent, int promised) {
  WEFT_ASSERT(parent.capacity_ == parent.history_);
  const int history = parent.history_;
  const PrefixTree::Source from = source(parent, history);
  if (!can_promise(promised, history / layout_.block_tokens(), from)) return false;
  if (!share(child, parent.node_, history, from)) return false;
  child.promised_ = promised;
  return true;
}

void KvCache::close(CachedSequence& sequence, Tokens tokens) {
  undo_grow(sequence);
  keep(sequence, tokens, {sequence.history_});
  let_go(sequence);
}

}  // namespace weft
