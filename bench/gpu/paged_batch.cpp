#include "paged_batch.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "random_weights.h"

namespace weft::bench {
namespace {

constexpr size_t kDistinctPages = 7;

// Only the back end knows a page's layout, so it writes them.
void store_random_pages(Backend& backend, const HeadShape& shape, std::span<const PageId> pages,
                        Buffer& pool) {
  const int rows = static_cast<int>(pages.size()) * kPageTokens;
  const int pairs = shape.head_size / 2;
  const size_t keys = size_t{1} * rows * shape.kv_heads * shape.head_size;
  const auto q = backend.load_floats(random_floats(keys / shape.kv_heads * shape.heads));
  const auto k = backend.load_floats(random_floats(keys));
  const auto v = backend.load_floats(random_floats(keys + 1));
  const auto frequencies = backend.load_floats(random_floats(pairs));
  const auto table = backend.allocate(sizeof(float) * rows * 2 * pairs);
  OwnedStep step = bare_step(rows);
  step.layers = 1;
  step.sequences[0].pages = pages;
  backend.begin_step(step.input(0));
  backend.run(op::RotaryTable{frequencies.get(), pairs, 1, table.get()});
  backend.run(op::RotateAndStore{.layer = 0,
                                 .shape = shape,
                                 .q = q.get(),
                                 .k = k.get(),
                                 .v = v.get(),
                                 .rotary_table = table.get(),
                                 .pairs = pairs,
                                 .pool = &pool});
  backend.wait(backend.end_step());
}

}  // namespace

OwnedStep bare_step(int rows) {
  return {.tokens = std::vector<TokenId>(rows), .sequences = {{.rows = rows}}};
}

FilledPool::FilledPool(Backend& backend, const HeadShape& shape, size_t pages) {
  const size_t page_bytes = round_up(backend.page_bytes(shape), kPageAlignment);
  buffer_ = backend.allocate(pages * page_bytes);
  for (size_t page = 0; page < pages; ++page) shuffled_.push_back(page_at(page * page_bytes));
  size_t filled = std::min(pages, kDistinctPages);
  store_random_pages(backend, shape, std::span(shuffled_).first(filled), *buffer_);
  for (; filled < pages; filled *= 2) {
    const size_t bytes = std::min(filled, pages - filled) * page_bytes;
    backend.copy_page(*buffer_, shuffled_[0], shuffled_[filled], bytes);
  }
  std::ranges::shuffle(shuffled_, seeded_generator());
}

size_t FilledPool::pages_for(int sequences, int tokens, int layers) {
  return size_t{1} * sequences * ceil_div(tokens, kPageTokens) * layers;
}

OwnedStep FilledPool::step(int sequences, int layers, int capacity, int first_position,
                           int rows) const {
  WEFT_ASSERT(pages_for(sequences, capacity, layers) <= shuffled_.size());
  OwnedStep step{.layers = layers, .tokens = std::vector<TokenId>(size_t{1} * sequences * rows)};
  for (int index = 0; index < sequences; ++index) {
    step.sequences.push_back(
        {.first_row = index * rows,
         .rows = rows,
         .first_position = first_position,
         .pages = std::span(shuffled_).subspan(pages_for(index, capacity, layers),
                                               pages_for(1, first_position + rows, layers))});
  }
  return step;
}

}  // namespace weft::bench
