#include <map>
#include <set>

#include "cache/tiers/host_tier.h"
#include "rig.h"
#include "support/random.h"

namespace weft {
namespace {

using Client = Rig::Client;

constexpr int kSeeds = 400;
constexpr int kMoves = 250;
constexpr int kLongest = 90;

std::vector<LayerNeeds> random_layers(Random& random) {
  const int narrow = random.between(1, 9);
  const int wide = random.between(10, 30);
  const LayerNeeds kinds[] = {
      full_layer(),       full_layer(512),         window_layer(narrow),
      window_layer(wide), window_layer(wide, 768), window_layer(narrow, 256, true),
      state_layer(1280)};
  std::vector<LayerNeeds> layers;
  for (int groups = random.between(1, 4); groups > 0; --groups) {
    const LayerNeeds& kind = kinds[random.between(0, std::ssize(kinds) - 1)];
    layers.insert(layers.end(), random.between(1, 3), kind);
  }
  layers.emplace_back();  // One that borrows, and so has no pages.
  random.shuffle(layers);
  return layers;
}

CacheOptions random_options(Random& random) {
  return {.block_tokens = random.between(2, 8),
          .max_rewind = random.between(0, 6),
          .reuse = random.between(0, 7) > 0,
          .partial_reuse = random.between(0, 3) > 0,
          .scratch = random.between(0, 3) > 0,
          .stride = random.between(8, 40)};
}

// Random use of a small cache, by clients that have much of their prompts in common.
class Fuzz {
 public:
  explicit Fuzz(int seed, std::map<std::string, int>& seen)
      : random_(seed), layers_(random_layers(random_)), seen_(seen) {
    const CacheLayout layout(layers_, random_options(random_));
    const size_t least = layout.bytes_for(layout.peak_slots(kLongest));
    TierSet tiers;
    if (seed % 3 == 0) tiers.host = make_host_tier(2 * least);
    if (seed % 4 == 0) tiers.disk = make_host_tier(4 * least);
    rig_.emplace(layers_, layout.options(), least * random_.between(2, 8) / 2, std::move(tiers));
  }

  void play() {
    for (int move = 0; move < kMoves && !testing::Test::HasFailure(); ++move) {
      const int choice = random_.between(0, 99);
      if (choice < 20 || rig_->clients().empty()) {
        admit(random_prompt(), random_.between(0, 5) == 0 ? "other" : "");
      } else if (choice < 70) {
        step();
      } else if (choice < 76) {
        draft_in_rounds(any_client());
      } else if (choice < 82) {
        fork(any_client());
      } else if (choice < 88) {
        preempt(any_client());
      } else if (choice < 99) {
        finish(any_client());
      } else {
        rig_->cache().evict_all();
      }
      check_pinned_pages();
    }
    seen_["pages moved"] += rig_->cache().pool().moves() > 0 ? 1 : 0;
    rig_->expect_no_leak();
  }

 private:
  const CacheOptions& options() const { return rig_->layout().options(); }

  Client& any_client() {
    std::list<Client>& clients = rig_->clients();
    return *std::next(clients.begin(), random_.between(0, std::ssize(clients) - 1));
  }

  void lengthen(std::vector<TokenId>& tokens, int length) {
    while (std::ssize(tokens) < length) tokens.push_back(random_.between(0, 2));
  }

  std::vector<TokenId> random_prompt() {
    std::vector<TokenId> tokens;
    if (!past_.empty() && random_.between(0, 4) > 0) {
      tokens = past_[random_.between(std::max<int>(0, past_.size() - 6), past_.size() - 1)];
      if (random_.between(0, 1) == 0) tokens.resize(random_.between(1, tokens.size()));
    }
    lengthen(tokens, std::min<int>(kLongest, tokens.size() + random_.between(1, 40)));
    return tokens;
  }

  void admit(const std::vector<TokenId>& tokens, const std::string& salt) {
    const int length = static_cast<int>(tokens.size());
    const std::vector<ForkPoint> forks = {{random_.between(0, length), Likelihood::Spare},
                                          {random_.between(0, length)},
                                          {length - 1}};
    const bool alone = rig_->clients().empty();
    const int promised = random_.between(length, kLongest);
    const Client* client = rig_->open(tokens, forks, salt, promised);
    ASSERT_TRUE(client || !alone) << "a sequence that fits was refused by an idle cache";
    ++seen_[client ? "admitted" : "refused"];
    if (!client) return;
    promises_[client] = promised;
    past_.push_back(tokens);
    const int hit = client->cache.history();
    if (hit > 0) ++seen_[hit % options().block_tokens == 0 ? "whole hit" : "partial hit"];
    EXPECT_TRUE(options().partial_reuse || hit % options().block_tokens == 0);
  }

  void fork(const Client& parent) {
    const int promised = random_.between(parent.cache.history(), kLongest);
    Client* child = rig_->fork(parent, promised);
    if (!child) return;
    promises_[child] = promised;
    child->tokens.resize(child->cache.history());
    lengthen(child->tokens, std::min(kLongest, child->cache.history() + 1));
    ++seen_["forked"];
  }

  // Perhaps in the middle of planning a step.
  void finish(Client& client) {
    lengthen(client.tokens, std::min(kLongest, client.cache.history() + 20));
    if (client.length() > client.cache.history() && random_.between(0, 1) == 0) {
      rig_->cache().grow(client.cache, client.length());
    }
    past_.push_back(client.tokens);
    rig_->close(client);
  }

  void preempt(Client& client) {
    const Client paused{client.tokens, client.salt};
    rig_->close(client);
    admit(paused.tokens, paused.salt);
  }

  // Rejected tokens are replaced, so that what they wrote would show if it were ever read.
  void settle(Client& client, int rewindable) {
    const int history = client.cache.capacity() - random_.between(0, rewindable);
    if (history < client.cache.capacity()) {
      client.tokens.resize(history + 1);
      client.tokens.back() = (client.tokens.back() + 1) % 3;
      ++seen_["rewound"];
    }
    rig_->cache().commit(client.cache, client.tokens, history);
  }

  // While nobody has gone beyond its promise, everybody can add a token.
  void check_promises() {
    for (const Client& client : rig_->clients()) {
      if (client.cache.history() > promises_.at(&client)) return;
    }
    for (Client& client : rig_->clients()) {
      if (client.cache.history() == promises_.at(&client)) continue;
      EXPECT_TRUE(rig_->cache().grow(client.cache, client.cache.history() + 1));
    }
    for (Client& client : rig_->clients()) rig_->cache().undo_grow(client.cache);
  }

  void step() {
    if (random_.between(0, 3) == 0) check_promises();
    std::vector<Client*> batch;
    std::vector<int> drafts;
    for (Client& client : rig_->clients()) {
      const int room = kLongest - client.cache.history();
      const int rows = std::min(room, random_.between(0, random_.between(0, 1) == 0 ? 3 : 70));
      if (rows == 0) continue;
      const int rewindable = std::min(rows - 1, random_.between(0, options().max_rewind));
      lengthen(client.tokens, client.cache.history() + rows);
      if (!rig_->cache().grow(client.cache, client.cache.history() + rows, rewindable)) {
        ++seen_["no room"];
      } else if (random_.between(0, 9) == 0) {
        rig_->cache().tables(client.cache);
        rig_->cache().undo_grow(client.cache);
      } else {
        batch.push_back(&client);
        drafts.push_back(rewindable);
      }
    }
    ASSERT_EQ(rig_->run(batch), 0);
    for (size_t i = 0; i < batch.size(); ++i) settle(*batch[i], drafts[i]);
  }

  // As a draft model does: several steps, and then one commit.
  void draft_in_rounds(Client& client) {
    const int history = client.cache.history();
    const int rounds = std::min(options().max_rewind, kLongest - history);
    lengthen(client.tokens, history + rounds);
    for (int round = 1; round <= rounds; ++round) {
      if (!rig_->cache().grow(client.cache, history + round, round)) break;
      ASSERT_EQ(rig_->run({&client}), 0);
    }
    settle(client, client.cache.capacity() - history);
  }

  // Between steps a sequence holds its window, one block more for reuse, and nothing else.
  void check_pinned_pages() {
    const int size = options().block_tokens;
    for (int group = 0; group < rig_->layout().group_count(); ++group) {
      const LayerGroup& shape = rig_->layout().groups()[group];
      std::set<PageId> pages;
      for (Client& client : rig_->clients()) {
        const PageTables& tables = rig_->cache().tables(client.cache);
        const bool is_state = shape.kind == GroupKind::State;
        const std::vector<PageId>& table = is_state ? tables.states : tables.blocks;
        const int oldest_read = client.cache.history() + 1 - shape.window;
        for (int block = 0; block * layers_.size() < table.size(); ++block) {
          const PageId page = table[block * layers_.size() + shape.layers.back()];
          if (page != kNoPage) pages.insert(page);
          const int end = (block + (options().reuse ? 2 : 1)) * size;
          if (shape.window > 0 && end <= oldest_read) {
            ASSERT_EQ(page, kNoPage);
          }
        }
      }
      ASSERT_EQ(rig_->pinned(group), std::ssize(pages));
    }
  }

  Random random_;
  std::vector<LayerNeeds> layers_;
  std::optional<Rig> rig_;
  std::vector<std::vector<TokenId>> past_;
  std::map<const Client*, int> promises_;
  std::map<std::string, int>& seen_;
};

TEST(CacheProperty, RandomUseNeverReadsADeadPageBreaksAPromiseOrLeaks) {
  std::map<std::string, int> seen;
  for (int seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Fuzz(seed, seen).play();
  }
  for (const char* event : {"admitted", "refused", "whole hit", "partial hit", "forked", "rewound",
                            "no room", "pages moved"}) {
    EXPECT_GT(seen[event], 50) << event;
  }
}

TEST(CacheProperty, WithFullAttentionAndRoomTheHitIsTheLongestPrefixEverComputed) {
  Rig rig({full_layer(), full_layer(512)}, {.block_tokens = 4});
  Random random(1);
  std::vector<std::vector<TokenId>> past;
  for (int request = 0; request < 400; ++request) {
    std::vector<TokenId> tokens(random.between(1, 20));
    for (TokenId& token : tokens) token = random.between(0, 6) / 6;
    ptrdiff_t longest = 0;
    for (const std::vector<TokenId>& old : past) {
      longest = std::max(longest, std::ranges::mismatch(tokens, old).in1 - tokens.begin());
    }
    ASSERT_EQ(rig.serve(tokens), std::min(longest, std::ssize(tokens) - 1));
    past.push_back(tokens);
  }
  rig.expect_no_leak();
}

}  // namespace
}  // namespace weft
