// A step of an open sequence: growing, block tables, and committing.

#include "cache/kv_cache.h"

#include <algorithm>
#include <climits>

#include "base/arithmetic.h"
#include "base/error.h"

namespace weft {
namespace {

// Of the pool: what guesses may take from prompts that are expected to come again.
constexpr double kSpareShare = 0.25;
constexpr double kDraftShare = 0.125;

int count_within(double bytes, size_t each) {
  return each == 0 ? INT_MAX : static_cast<int>(std::min<double>(bytes / each, INT_MAX));
}

}  // namespace

KvCache::KvCache(CacheLayout layout, size_t bytes, PageMemory& memory, TierSet tiers)
    : layout_(std::move(layout)),
      pool_(layout_, bytes, memory),
      tiers_(layout_, pool_, std::move(tiers)),
      tree_(layout_, pool_,
            [this](const PrefixNode& node, int group) { tiers_.evicted(node, group); }),
      most_spares_(count_within(kSpareShare * bytes, layout_.keep_bytes())),
      most_drafts_(count_within(kDraftShare * bytes, layout_.state_bytes())) {}

bool KvCache::make_room(const SlotCounts& slots, int new_spares) {
  if (!pool_.fits(pool_.pinned(), slots)) return false;
  while (!pool_.fits(pool_.used(), slots)) WEFT_ASSERT(tree_.evict(most_spares_ - new_spares));
  return true;
}

void KvCache::evict_all() {
  while (tree_.evict(0)) continue;
}

// The places in (from, to] at which windows and states are kept, in order.
void KvCache::list_keeps(const CachedSequence& sequence, int from, int to,
                         std::vector<ForkPoint>& keeps) const {
  keeps.clear();
  if (!sequence.node_) return;
  for (const ForkPoint& fork : sequence.forks_) {
    // Full groups serve a fork anywhere.
    if (fork.likelihood == Likelihood::Spare && layout_.is_all_full()) continue;
    if (fork.position > from && fork.position <= to) keeps.push_back(fork);
  }
  const int stride = layout_.options().stride;
  for (int position = round_up(from + 1, stride); position <= to; position += stride) {
    keeps.push_back({position, Likelihood::Spare});
  }
  std::ranges::sort(keeps, {}, &ForkPoint::position);
}

// For a block that is new in this step.
bool KvCache::is_scratch(int group, int block, int capacity) const {
  const CacheOptions& options = layout_.options();
  if (!options.scratch || layout_.groups()[group].lent) return false;
  if (block >= layout_.releasable_blocks(group, capacity - options.max_rewind)) return false;
  return std::ranges::none_of(growth_.keeps, [&](const ForkPoint& keep) {
    return block >= layout_.releasable_blocks(group, keep.position) &&
           block < layout_.blocks(keep.position);
  });
}

// The state at the history can be written over once no rewind and no other holder needs it.
bool KvCache::overwrites_state(const CachedSequence& sequence, int group, int certain) const {
  const SlotId state = sequence.groups_[group].slots.front();
  return certain > sequence.capacity_ && state != kNoSlot && pool_.has_one_holder(state);
}

// Leaves the last `most` of the step's spare keeps, and returns how many that is.
int KvCache::limit_spares(int most) {
  std::vector<ForkPoint>& keeps = growth_.keeps;
  int count = 0;
  for (auto keep = keeps.end(); keep != keeps.begin();) {
    if ((--keep)->likelihood == Likelihood::Spare && ++count > most) keep = keeps.erase(keep);
  }
  return std::min(count, most);
}

void KvCache::plan_growth(const CachedSequence& sequence, int capacity, int certain) {
  std::vector<int>& positions = growth_.state_positions;
  positions.clear();
  for (const ForkPoint& keep : growth_.keeps) {
    const bool is_new = positions.empty() || positions.back() != keep.position;
    if (is_new && keep.position < certain) positions.push_back(keep.position);
  }
  for (int at = std::max(certain, sequence.capacity_ + 1); at <= capacity; ++at) {
    positions.push_back(at);
  }

  growth_.slots.assign(layout_.group_count(), 0);
  for (int group = 0; group < layout_.group_count(); ++group) {
    int& slots = growth_.slots[group];
    if (kind(group) == GroupKind::State) {
      slots = std::ssize(positions) - (overwrites_state(sequence, group, certain) ? 1 : 0);
      continue;
    }
    int scratch = 0;
    for (int block = layout_.blocks(sequence.capacity_); block < layout_.blocks(capacity);
         ++block) {
      ++(is_scratch(group, block, capacity) ? scratch : slots);
    }
    slots += ceil_div(scratch, std::ssize(layout_.groups()[group].layers));
  }
}

void KvCache::take_growth(CachedSequence& sequence, int capacity, int certain) {
  for (int group = 0; group < layout_.group_count(); ++group) {
    CachedSequence::Held& held = sequence.groups_[group];
    if (kind(group) == GroupKind::State) {
      const bool overwrites = overwrites_state(sequence, group, certain);
      for (const int position : growth_.state_positions) {
        const bool in_place = overwrites && position == certain;
        held.slots.push_back(in_place ? pool_.pin(held.slots.front()) : pool_.allocate(group));
      }
      continue;
    }
    const size_t layers = layout_.groups()[group].layers.size();
    for (int block = layout_.blocks(sequence.capacity_); block < layout_.blocks(capacity);
         ++block) {
      const bool scratch = is_scratch(group, block, capacity);
      held.slots.push_back(scratch ? kNoSlot : pool_.allocate(group));
      if (!scratch) continue;
      if (held.scratch_blocks.size() % layers == 0) {
        held.scratch_slots.push_back(pool_.allocate(group));
      }
      held.scratch_blocks.push_back(block);
    }
  }
  std::ranges::copy(growth_.state_positions, std::back_inserter(sequence.state_positions_));
  sequence.first_new_ = std::exchange(sequence.capacity_, capacity);
}

bool KvCache::grow(CachedSequence& sequence, int capacity, int rewindable) {
  const int certain = capacity - rewindable;
  WEFT_ASSERT(capacity > sequence.capacity_);
  WEFT_ASSERT(sequence.capacity_ == sequence.history_ || certain <= sequence.history_);
  list_keeps(sequence, sequence.capacity_, capacity, growth_.keeps);
  plan_growth(sequence, capacity, certain);
  const auto fits_with = [&](int most_spares) {
    const int spares = limit_spares(most_spares);
    plan_growth(sequence, capacity, certain);
    return make_room(growth_.slots, spares);
  };
  if (!pool_.fits(pool_.used(), growth_.slots) && !fits_with(most_spares_) && !fits_with(0)) {
    return false;
  }
  take_growth(sequence, capacity, certain);
  return true;
}

const PageTables& KvCache::tables(CachedSequence& sequence) const {
  PageTables& tables = sequence.tables_;
  const size_t layers = layout_.layers();
  const int blocks = layout_.blocks(sequence.capacity_);
  if (std::exchange(sequence.moves_, pool_.moves()) != pool_.moves()) sequence.fresh_blocks_ = 0;
  const int first_block = std::exchange(sequence.fresh_blocks_, blocks);
  tables.blocks.resize(first_block * layers);
  tables.blocks.resize(blocks * layers, kNoPage);

  const auto first_state = std::ranges::find(sequence.state_positions_, sequence.first_new_);
  tables.state_positions.clear();
  if (layout_.has(GroupKind::State)) {
    tables.state_positions.assign(first_state, sequence.state_positions_.end());
  }
  tables.states.assign(tables.state_positions.size() * layers, kNoPage);

  for (int group = 0; group < layout_.group_count(); ++group) {
    const CachedSequence::Held& held = sequence.groups_[group];
    const std::vector<int>& members = layout_.groups()[group].layers;
    const auto fill = [&](PageId* row, size_t first_slot) {
      for (size_t at = first_slot; at < held.slots.size(); ++at, row += layers) {
        if (held.slots[at] == kNoSlot) continue;
        const std::span<const PageId> pages = pool_.pages(held.slots[at]);
        for (size_t i = 0; i < members.size(); ++i) row[members[i]] = pages[i];
      }
    };
    if (kind(group) == GroupKind::State) {
      fill(tables.states.data(), first_state - sequence.state_positions_.begin());
    } else {
      fill(tables.blocks.data() + first_block * layers, first_block);
    }
    for (size_t i = 0; i < held.scratch_blocks.size(); ++i) {
      const PageId page = pool_.pages(held.scratch_slots[i / members.size()])[i % members.size()];
      for (const int layer : members) tables.blocks[held.scratch_blocks[i] * layers + layer] = page;
    }
  }
  return tables;
}

// A sequence's slots, with its state as it is after `position` tokens.
PrefixTree::Source KvCache::source(const CachedSequence& sequence, int position) const {
  return [this, &sequence, position](int group, int block) {
    const std::vector<SlotId>& slots = sequence.groups_[group].slots;
    if (kind(group) != GroupKind::State) return slots[block];
    const std::vector<int>& positions = sequence.state_positions_;
    const auto found = std::ranges::find(positions, position);
    return found == positions.end() ? kNoSlot : slots[found - positions.begin()];
  };
}

// Puts the whole blocks below `length` in the tree.
void KvCache::publish(CachedSequence& sequence, Tokens tokens, int length) {
  const int size = layout_.block_tokens();
  while (sequence.node_ && sequence.node_->end + size <= length) {
    PrefixNode& parent = *sequence.node_;
    PrefixNode& node = tree_.extend(parent, tokens.subspan(parent.end, size), source(sequence, 0));
    // Where another sequence got there first, its bits are the same, so one copy will do.
    for (int group = 0; group < layout_.group_count(); ++group) {
      if (kind(group) != GroupKind::Full) continue;
      SlotId& own = sequence.groups_[group].slots[node.block];
      if (own == node.shares[group].slot) continue;
      pool_.unpin(std::exchange(own, pool_.pin(node.shares[group].slot)));
      sequence.fresh_blocks_ = std::min(sequence.fresh_blocks_, node.block);
    }
    PrefixTree::use(node);
    sequence.node_ = &node;
    tree_.leave(parent);
  }
}

// The blocks below the point must be published.
void KvCache::keep(CachedSequence& sequence, Tokens tokens, ForkPoint point) {
  if (!sequence.node_) return;
  if (!layout_.options().partial_reuse) point.position -= point.position % layout_.block_tokens();
  if (point.position == 0) return;
  const PrefixTree::Source own = source(sequence, point.position);
  PrefixNode* node = sequence.node_;
  while (node->end > point.position) node = node->parent;
  // A part of a block shares its slots with the sequence, which only adds to them.
  if (node->end < point.position) {
    node = &tree_.extend(*node, tokens.first(point.position).subspan(node->end), own);
  }
  if (!tree_.keep(*node, point.likelihood, own)) return;
  // A long chat has too many spare forks to write each one out.
  const bool is_stride = point.position % layout_.options().stride == 0;
  if (point.likelihood == Likelihood::Expected || is_stride) tiers_.kept(*node);
}

void KvCache::commit(CachedSequence& sequence, Tokens tokens, int history) {
  WEFT_ASSERT(history >= sequence.history_ && history <= sequence.capacity_);
  publish(sequence, tokens, history);
  list_keeps(sequence, sequence.history_, history, growth_.keeps);
  for (const ForkPoint& point : growth_.keeps) keep(sequence, tokens, point);
  sequence.history_ = history;
  sequence.capacity_ = history;
  sequence.first_new_ = history;
  release_unneeded(sequence);
}

// Release follows the history and never the capacity, so a rewind finds its window whole.
void KvCache::release_unneeded(CachedSequence& sequence) {
  const int blocks = layout_.blocks(sequence.history_);
  const PrefixTree::Source own = source(sequence, sequence.history_);
  int fresh = std::min(sequence.fresh_blocks_, blocks);
  for (int group = 0; group < layout_.group_count(); ++group) {
    CachedSequence::Held& held = sequence.groups_[group];
    if (kind(group) == GroupKind::State) {
      const SlotId state = pool_.pin(own(group, 0));
      WEFT_ASSERT(state != kNoSlot || sequence.history_ == 0);
      for (const SlotId slot : held.slots) pool_.unpin(slot);
      held.slots.assign(1, state);
      continue;
    }
    for (; std::ssize(held.slots) > blocks; held.slots.pop_back()) pool_.unpin(held.slots.back());
    for (; held.released < layout_.releasable_blocks(group, sequence.history_); ++held.released) {
      pool_.unpin(std::exchange(held.slots[held.released], kNoSlot));
      fresh = std::min(fresh, held.released);
    }
    for (const SlotId slot : held.scratch_slots) pool_.unpin(slot);
    if (!held.scratch_blocks.empty()) fresh = std::min(fresh, held.scratch_blocks.front());
    held.scratch_slots.clear();
    held.scratch_blocks.clear();
  }
  sequence.state_positions_.assign(1, sequence.history_);
  sequence.fresh_blocks_ = fresh;
}

}  // namespace weft
