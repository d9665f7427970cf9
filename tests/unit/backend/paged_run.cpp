#include "unit/backend/paged_run.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace weft::paged {
namespace {

constexpr int kLayers = 3;
constexpr int kNanLayer = 0;
constexpr int kLayer = 1;
constexpr int kSharingLayer = 2;  // It has no pages.

void append(Floats& to, const Floats& from, int width, int first, int rows) {
  to.insert(to.end(), from.begin() + first * width, from.begin() + (first + rows) * width);
}

}  // namespace

Stream random_stream(Random& random, const Setting& setting, int past, int rows) {
  Stream stream{past, rows};
  stream.q = random.floats(rows * setting.q_width());
  stream.k = random.floats((past + rows) * setting.kv_width());
  stream.v = setting.values_are_keys ? stream.k : random.floats(stream.k.size());
  if (setting.gated) stream.gate = random.floats(stream.q.size(), -6, 6);
  return stream;
}

PagedRun::PagedRun(const BackendCase& backend, const Setting& setting,
                   const std::vector<Stream>& streams, int threads)
    : device_(backend,
              {.threads = threads, .float32 = setting.float32, .int8_cache = setting.int8}),
      setting_(setting),
      streams_(streams),
      results_(streams.size(),
               {.has_rounded_operands = backend.rounds_operands() && !setting.float32,
                .is_bf16 = backend.attends_in_bf16}),
      page_bytes_(device_->page_bytes(setting.shape) * (setting.block_tokens / kPageTokens)) {
  EXPECT_EQ(page_bytes_ % kPageAlignment, 0);
  size_t page_count = 1;
  for (const Stream& stream : streams) {
    const int blocks = ceil_div(stream.past + stream.rows, setting.block_tokens);
    tables_.emplace_back(blocks * kLayers, kNoPage);
    page_count += 2 * blocks;
  }
  // Pages need not start at multiples of their size.
  pool_ = device_.allocate(kPageAlignment + page_count * page_bytes_);
  std::vector<PageId> pages(page_count);
  for (size_t i = 0; i < page_count; ++i) {
    pages[i] = page_at(kPageAlignment + i * page_bytes_);
    poison(pages[i]);
  }
  Random(threads).shuffle(pages);
  for (std::vector<PageId>& table : tables_) {
    for (size_t i = 0; i < table.size(); ++i) {
      if (i % kLayers == kSharingLayer) continue;
      table[i] = pages.back();
      pages.pop_back();
    }
  }
  spare_page_ = pages[0];
}

std::vector<Result> PagedRun::run(int chunk) {
  std::vector<Part> parts;
  for (size_t i = 0; i < streams_.size(); ++i) {
    if (streams_[i].past > 0) parts.push_back({i, 0, streams_[i].past});
  }
  if (!parts.empty()) step(parts, false);
  for (int done = 0;; done += chunk) {
    parts.clear();
    for (size_t i = 0; i < streams_.size(); ++i) {
      const int rows = std::min(chunk, streams_[i].rows - done);
      if (rows > 0) parts.push_back({i, streams_[i].past + done, rows});
    }
    if (parts.empty()) return results_;
    step(parts, true);
  }
}

void PagedRun::poison(PageId page) {
  device_->write_page(*pool_, page, std::vector(page_bytes_, std::byte{0xff}));
}

void PagedRun::move_pages() {
  std::vector<std::byte> bytes(page_bytes_);
  for (std::vector<PageId>& table : tables_) {
    for (size_t i = kLayer; i < table.size(); i += kLayers) {
      if (table[i] == kNoPage) continue;
      if (i / kLayers % 2 == 0) {
        device_->copy_page(*pool_, table[i], spare_page_, page_bytes_);
      } else {
        device_->read_page(*pool_, table[i], bytes);
        device_->write_page(*pool_, spare_page_, bytes);
      }
      std::swap(table[i], spare_page_);
      poison(spare_page_);
    }
  }
}

void PagedRun::give_up_pages_before_window(const Part& part) {
  if (setting_.window == 0) return;
  const int blocks = std::max(0, part.position + 1 - setting_.window) / setting_.block_tokens;
  std::fill_n(tables_[part.stream].begin(), blocks * kLayers, kNoPage);
}

// The shape of a page does not depend on the query heads, so this takes the fewest.
op::RotateAndStore PagedRun::store_nans(int rows) {
  const HeadShape shape{setting_.shape.kv_heads, setting_.shape.kv_heads, setting_.shape.head_size};
  const auto nans = [&] { return device_.nans(rows * setting_.kv_width()); };
  return {kNanLayer, shape, nans(), nans(), nans(), {}, {}, device_.nans(2 * rows), 1, pool_};
}

void PagedRun::step(const std::vector<Part>& parts, bool attend) {
  if (moves_pages_) move_pages();
  const int q_width = setting_.q_width();
  const int kv_width = setting_.kv_width();
  std::vector<StepSequence> sequences;
  Floats q, k, v, gate;
  int rows = 0;
  for (const Part& part : parts) {
    const Stream& stream = streams_[part.stream];
    give_up_pages_before_window(part);
    const int blocks = ceil_div(part.position + part.rows, setting_.block_tokens);
    sequences.push_back(
        {rows, part.rows, part.position, std::span(tables_[part.stream]).first(blocks * kLayers)});
    const int first_query = part.position - stream.past;
    if (attend) append(q, stream.q, q_width, first_query, part.rows);
    if (attend && setting_.gated) append(gate, stream.gate, q_width, first_query, part.rows);
    append(k, stream.k, kv_width, part.position, part.rows);
    if (!setting_.values_are_keys) append(v, stream.v, kv_width, part.position, part.rows);
    rows += part.rows;
  }
  q.resize(rows * q_width);

  const std::vector<TokenId> tokens(rows);
  const StepInput input{kLayers, tokens, sequences, {}, setting_.block_tokens};
  const op::RotaryTable table{device_.load(setting_.frequencies()), setting_.pairs, kRotaryScale,
                              device_.nans(rows * 2 * setting_.pairs)};
  const op::RotateAndStore store{
      .layer = kLayer,
      .shape = setting_.shape,
      .q = setting_.shares_pages ? device_.nans(q.size()) : device_.load(q),
      .k = device_.load(k),
      .v = device_.load(v),
      .q_norm = {device_.load(setting_.q_norm()), kEpsilon},
      .k_norm = {device_.load(setting_.k_norm()), kEpsilon},
      .rotary_table = table.out,
      .pairs = setting_.pairs,
      .pool = pool_,
      .v_norm = {device_.load(setting_.v_norm()), kEpsilon},
      .query_growth = setting_.growth};
  Floats out;
  if (attend) {
    op::RotateAndStore next = store_nans(rows);
    if (setting_.shares_pages) {
      next = store;
      next.layer = kSharingLayer;
      next.q = device_.load(q);
      next.k = nullptr;
      next.v = nullptr;
    }
    const op::Attend op{.layer = kLayer,
                        .shape = setting_.shape,
                        .q = setting_.shares_pages ? next.q : store.q,
                        .pool = pool_,
                        .scale = setting_.scale(),
                        .window = setting_.window,
                        .out = device_.nans(q.size()),
                        .soft_cap = setting_.soft_cap,
                        .sinks = device_.load(setting_.sinks),
                        .gate = device_.load(gate)};
    device_.step(input, table, store, next, op);
    q = device_.read(op.q, q.size());
    out = device_.read(op.out, q.size());
  } else {
    device_.step(input, table, store);
  }
  k = device_.read(store.k, k.size());

  for (size_t i = 0; i < parts.size(); ++i) {
    Result& result = results_[parts[i].stream];
    append(result.k, k, kv_width, sequences[i].first_row, parts[i].rows);
    if (!attend) continue;
    append(result.q, q, q_width, sequences[i].first_row, parts[i].rows);
    append(result.out, out, q_width, sequences[i].first_row, parts[i].rows);
  }
}

}  // namespace weft::paged
