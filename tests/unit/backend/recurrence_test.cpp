#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "unit/backend/conformance.h"

namespace weft {
namespace {

constexpr float kEpsilon = 1e-3f;
constexpr RecurrentShape kShape{2, 4, 24, 80, 4};

int channels(const RecurrentShape& shape) {
  return 2 * shape.key_heads * shape.key_size + shape.value_heads * shape.value_size;
}
int out_width(const RecurrentShape& shape) { return shape.value_heads * shape.value_size; }

struct DeltaLayer {
  RecurrentShape shape;
  bool tiled_heads = false;
  Floats convolution = Random(2).floats(channels(shape) * shape.taps);
  Floats rates = Random(3).floats(shape.value_heads, -0.3f, -0.01f);
  Floats bias = Random(4).floats(shape.value_heads);
  Floats norm = Random(5).floats(shape.value_size, 0.5, 1.5);
};

// One sequence's inputs.
struct Inputs {
  int count;
  Floats qkv, gate, decay, strength;
};

Inputs random_tokens(Random& random, const RecurrentShape& shape, int count) {
  Inputs tokens{count};
  tokens.qkv = random.floats(count * channels(shape), -2, 2);
  tokens.gate = random.floats(count * out_width(shape), -2, 2);
  tokens.decay = random.floats(count * shape.value_heads, -3, 3);
  tokens.strength = random.floats(count * shape.value_heads, -3, 3);
  return tokens;
}

std::vector<double> convolved(const DeltaLayer& layer, const Inputs& tokens, int token) {
  const RecurrentShape& shape = layer.shape;
  std::vector<double> x(channels(shape));
  for (int i = 0; i < std::ssize(x); ++i) {
    for (int back = 0; back < shape.taps && back <= token; ++back) {
      x[i] += double{layer.convolution[(i + 1) * shape.taps - 1 - back]} *
              tokens.qkv[(token - back) * x.size() + i];
    }
    x[i] *= sigmoid(x[i]);
  }
  for (int head = 0; head < 2 * shape.key_heads; ++head) {
    const std::span<double> part(&x[head * shape.key_size], shape.key_size);
    double length = std::sqrt(std::inner_product(part.begin(), part.end(), part.begin(), 1e-6));
    if (head < shape.key_heads) length *= std::sqrt(shape.key_size);
    for (double& value : part) value /= length;
  }
  return x;
}

std::vector<Bounded> delta_rule(const DeltaLayer& layer, const Inputs& tokens) {
  const auto [key_heads, heads, key_size, size, taps] = layer.shape;
  std::vector<double> state(heads * size * key_size);  // [head][column][key]
  std::vector<double> out;
  for (int token = 0; token < tokens.count; ++token) {
    const std::vector<double> x = convolved(layer, tokens, token);
    for (int head = 0; head < heads; ++head) {
      const int key_head = layer.tiled_heads ? head % key_heads : head * key_heads / heads;
      const double* q = &x[key_head * key_size];
      const double* k = &x[(key_heads + key_head) * key_size];
      const double* v = &x[2 * key_heads * key_size + head * size];
      const int at = token * heads + head;
      const double decay =
          std::pow(1 + std::exp(double{tokens.decay[at]} + layer.bias[head]), layer.rates[head]);
      Floats result(size);
      for (int column = 0; column < size; ++column) {
        double* s = &state[(head * size + column) * key_size];
        for (int i = 0; i < key_size; ++i) s[i] *= decay;
        const double error = v[column] - std::inner_product(s, s + key_size, k, 0.0);
        for (int i = 0; i < key_size; ++i) s[i] += k[i] * error * sigmoid(tokens.strength[at]);
        result[column] = static_cast<float>(std::inner_product(s, s + key_size, q, 0.0));
      }
      for (const double value : normalised(result, layer.norm, kEpsilon)) {
        out.push_back(gated({}, tokens.gate[out.size()], value));
      }
    }
  }
  return roughly(out, 2e-5);
}

constexpr int kZeros = -1;

// Some tokens of a sequence. States are named by small numbers.
struct Chunk {
  const Inputs* tokens;
  int first;
  int rows;
  int state;
  std::vector<std::pair<int, int>> saves;  // After how many rows, and where.
};

// One layer on a device, with states whose every bit is set until they are written.
class Recurrent {
 public:
  Recurrent(const BackendCase& backend, const DeltaLayer& layer, int threads = 2)
      : device_(backend, {.threads = threads}),
        layer_(layer),
        state_bytes_(device_->state_bytes(layer.shape)),
        stride_(round_up(state_bytes_, kPageAlignment) + kPageAlignment),
        pool_(device_.allocate(pages_.size() * stride_)) {
    for (size_t i = 0; i < pages_.size(); ++i) {
      pages_[i] = {kNoPage, page_at(i * stride_)};
      device_->write_page(*pool_, pages_[i][1], std::vector(stride_, std::byte{0xff}));
    }
  }

  // Each chunk's results.
  std::vector<Floats> step(const std::vector<Chunk>& chunks) {
    const RecurrentShape& shape = layer_.shape;
    std::vector<std::vector<StateSave>> saves(chunks.size());
    std::vector<StepSequence> sequences;
    int rows = 0;
    for (const Chunk& chunk : chunks) {
      std::vector<StateSave>& own = saves[sequences.size()];
      for (const auto& [after, state] : chunk.saves) own.push_back({after, pages_[state]});
      sequences.push_back({rows, chunk.rows, chunk.first, {}, {}, own});
      if (chunk.state != kZeros) sequences.back().state = pages_[chunk.state];
      rows += chunk.rows;
    }
    const auto load = [&](Floats Inputs::* input, int width) {
      Floats all;
      for (const Chunk& chunk : chunks) {
        const auto part = rows_of(chunk.tokens->*input, width, chunk.first, chunk.rows);
        all.insert(all.end(), part.begin(), part.end());
      }
      return device_.load(all);
    };
    const op::Recur op{.layer = 1,
                       .shape = shape,
                       .qkv = load(&Inputs::qkv, channels(shape)),
                       .gate = load(&Inputs::gate, out_width(shape)),
                       .decay = load(&Inputs::decay, shape.value_heads),
                       .strength = load(&Inputs::strength, shape.value_heads),
                       .convolution = device_.load(layer_.convolution),
                       .decay_rates = device_.load(layer_.rates),
                       .decay_bias = device_.load(layer_.bias),
                       .norm = {device_.load(layer_.norm), kEpsilon},
                       .pool = pool_,
                       .out = device_.nans(rows * out_width(shape)),
                       .tiled_heads = layer_.tiled_heads};
    device_.step({2, std::vector<TokenId>(rows), sequences}, op);
    const Floats out = device_.read(op.out, rows * out_width(shape));
    std::vector<Floats> results;
    for (const StepSequence& sequence : sequences) {
      const auto part = rows_of(out, out_width(shape), sequence.first_row, sequence.rows);
      results.emplace_back(part.begin(), part.end());
    }
    return results;
  }

  // The first `count` tokens, from zeros to state 0.
  Floats start(const Inputs& tokens, int count) {
    return step({{&tokens, 0, count, kZeros, {{count, 0}}}})[0];
  }

  std::vector<std::byte> state(int index) {
    std::vector<std::byte> bytes(stride_);
    device_->read_page(*pool_, pages_[index][1], bytes);
    EXPECT_TRUE(std::all_of(bytes.begin() + state_bytes_, bytes.end(), [](std::byte byte) {
      return byte == std::byte{0xff};
    })) << "written past the end of a state";
    return bytes;
  }

 private:
  Device device_;
  DeltaLayer layer_;
  std::array<std::array<PageId, 2>, 6> pages_{};  // The first layer is of another kind.
  size_t state_bytes_;
  size_t stride_;
  Buffer* pool_;
};

TEST_P(Conformance, TheGatedDeltaRuleIsRightForEveryShapeAndOrderOfHeads) {
  for (const DeltaLayer& layer :
       {DeltaLayer{kShape}, DeltaLayer{{2, 6, 16, 16, 2}, true}, DeltaLayer{{3, 3, 7, 48, 1}},
        DeltaLayer{{1, 2, 128, 128, 4}}, DeltaLayer{{1, 1, 200, 144, 5}}}) {
    SCOPED_TRACE(layer.shape.key_size);
    const Inputs tokens = random_tokens(random, layer.shape, 37);
    EXPECT_TRUE(within(Recurrent(GetParam(), layer).start(tokens, 37), delta_rule(layer, tokens)));
  }
}

TEST_P(Conformance, TheGatedDeltaRuleTakesInputsThatOverflowAnExponentialAndInputsOfZero) {
  const DeltaLayer layer{kShape};
  Inputs tokens = random_tokens(random, kShape, 12);
  std::fill_n(tokens.qkv.begin(), channels(kShape), 0.0f);
  for (int i = 8; i < std::ssize(tokens.decay); i += 5) {
    tokens.decay[i] = i % 2 == 0 ? 400 : -400;
    tokens.strength[i - 1] = tokens.decay[i];
  }
  EXPECT_TRUE(within(Recurrent(GetParam(), layer).start(tokens, 12), delta_rule(layer, tokens)));
}

TEST_P(Conformance, NeitherThreadsNorChunksNorNeighboursChangeABitOfARecurrentLayer) {
  constexpr int kCount = 23;
  const DeltaLayer layer{kShape};
  const Inputs tokens = random_tokens(random, kShape, kCount);
  Inputs broken = random_tokens(random, kShape, 5);
  std::ranges::fill(broken.qkv, NAN);
  Recurrent alone(GetParam(), layer, 1);
  const Floats expected = alone.start(tokens, kCount);

  for (const auto& [threads, chunk] : {std::pair{1, 1}, {2, 2}, {3, 7}, {5, kCount}}) {
    SCOPED_TRACE(testing::Message() << threads << " threads, chunks of " << chunk);
    Recurrent batched(GetParam(), layer, threads);
    for (int first = 0; first < kCount; first += chunk) {
      const int rows = std::min(chunk, kCount - first);
      const std::vector<Floats> out =
          batched.step({{&broken, 0, 5, kZeros, {{5, 0}}},
                        {&tokens, first, rows, first == 0 ? kZeros : 1, {{rows, 1}}},
                        {&broken, 0, 1, kZeros, {{1, 2}}}});
      EXPECT_TRUE(identical(out[1], rows_of(expected, out_width(kShape), first, rows)));
    }
    EXPECT_TRUE(batched.state(1) == alone.state(0));
  }
}

TEST_P(Conformance, EverySaveHoldsTheStateAfterItsRowsWhicheverOfThemOverwritesTheState) {
  constexpr int kBefore = 5;
  constexpr int kAfter[] = {1, 2, 6, 9};  // Some need inputs from before the chunk.
  const DeltaLayer layer{kShape};
  const Inputs tokens = random_tokens(random, kShape, kBefore + 9);
  Recurrent alone(GetParam(), layer);
  const Floats expected = alone.start(tokens, tokens.count);
  const auto state_after = [&](int count) {
    alone.start(tokens, count);
    return alone.state(0);
  };

  for (int overwriter = -1; overwriter < 4; ++overwriter) {
    SCOPED_TRACE(overwriter);
    Recurrent saving(GetParam(), layer);
    saving.start(tokens, kBefore);
    Chunk chunk{&tokens, kBefore, 9, 0};
    for (int i = 0; i < 4; ++i) chunk.saves.emplace_back(kAfter[i], i == overwriter ? 0 : i + 1);
    EXPECT_TRUE(
        identical(saving.step({chunk})[0], rows_of(expected, out_width(kShape), kBefore, 9)));
    for (const auto& [after, state] : chunk.saves) {
      EXPECT_TRUE(saving.state(state) == state_after(kBefore + after)) << after;
    }
    EXPECT_TRUE(overwriter >= 0 || saving.state(0) == state_after(kBefore));
  }
}

}  // namespace
}  // namespace weft
