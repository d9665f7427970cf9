#include "text/jinja/text.h"

#include <algorithm>

#include "text/jinja/characters.h"

namespace weft::jinja {

Text Text::slice(size_t begin, size_t end) const {
  if (begin >= end) return {};
  Text part = *this;
  part.begin_ += begin;
  part.size_ = end - begin;
  return part;
}

size_t Text::run_index(size_t offset) const {
  const std::vector<Run>& all = buffer_->runs;
  const auto is_before = [&](const Run& run) { return run.end <= begin_ + offset; };
  return std::partition_point(all.begin(), all.end(), is_before) - all.begin();
}

Origin Text::origin_at(size_t offset) const { return buffer_->runs[run_index(offset)].origin; }

Origin Text::combined_origin() const {
  Origin origin;
  for (const Run& run : runs()) origin = combine(origin, run.origin);
  return origin;
}

std::vector<Run> Text::runs() const {
  std::vector<Run> result;
  if (empty()) return result;
  for (size_t i = run_index(0); result.empty() || result.back().end < size_; ++i) {
    const Run& run = buffer_->runs[i];
    result.push_back({std::min(run.end - begin_, size_), run.origin});
  }
  Budget::spend(result.size());
  return result;
}

size_t Text::count_characters() const {
  if (empty() || buffer_->ascii) return size_;
  Budget::spend_on_bytes(size_);
  const std::string_view bytes = view();
  return size_ - std::count_if(bytes.begin(), bytes.end(), continues_character);
}

size_t Text::offset_of_character(size_t index) const {
  if (index >= size_) return size_;
  if (buffer_->ascii) return index;
  const std::string_view bytes = view();
  size_t offset = 0;
  for (; offset < size_; ++offset) {
    if (!continues_character(bytes[offset]) && index-- == 0) break;
  }
  Budget::spend_on_bytes(offset);
  return offset;
}

// Leaves this text at the end of a buffer that it may extend.
void Text::prepare_to_append(size_t bytes) {
  Budget::check_text_size(size_ + bytes);
  Budget::spend_on_bytes(bytes);
  const bool extensible = !empty() && begin_ == 0 && size_ == buffer_->bytes.size() &&
                          buffer_->lease.belongs_to_a_render();
  if (!extensible) {
    Budget::spend_on_bytes(size_ + sizeof(Buffer));
    auto fresh = std::make_shared<Buffer>();
    fresh->runs = runs();
    fresh->lease.grow(sizeof(Buffer) + size_ + fresh->runs.size() * sizeof(Run));
    fresh->bytes.reserve(size_ + bytes);
    fresh->bytes = view();
    fresh->ascii = empty() || buffer_->ascii;
    buffer_ = std::move(fresh);
    begin_ = 0;
  }
  buffer_->lease.grow(bytes);
}

void Text::add_run(size_t bytes, Origin origin) {
  std::vector<Run>& all = buffer_->runs;
  size_ += bytes;
  if (!all.empty() && all.back().origin == origin) {
    all.back().end = size_;
  } else {
    buffer_->lease.grow(sizeof(Run));
    all.push_back({size_, origin});
  }
}

void Text::append(std::string_view bytes, Origin origin) {
  if (bytes.empty()) return;
  prepare_to_append(bytes.size());
  const auto is_ascii = [](char byte) { return (byte & 0x80) == 0; };
  buffer_->ascii = buffer_->ascii && std::all_of(bytes.begin(), bytes.end(), is_ascii);
  buffer_->bytes += bytes;
  add_run(bytes.size(), origin);
}

void Text::append(const Text& other, int message) {
  if (other.empty()) return;
  const size_t count = other.size_;
  prepare_to_append(count);
  const Buffer& source = *other.buffer_;  // May be our own, so hold no iterators into it.
  buffer_->ascii = buffer_->ascii && source.ascii;
  buffer_->bytes.append(source.bytes, other.begin_, count);
  for (size_t i = other.run_index(0), done = 0; done < count; ++i) {
    Budget::spend(1);
    const Run run = source.runs[i];
    const size_t end = std::min<size_t>(run.end - other.begin_, count);
    add_run(end - done, combine(run.origin, {.message = message}));
    done = end;
  }
}

void Text::append_repeated(const Text& other, int64_t times) {
  if (other.empty() || times <= 0) return;
  Budget::check_text_size(std::min<uint64_t>(times, UINT32_MAX) * other.size());
  for (int64_t i = 0; i < times; ++i) append(other);
}

}  // namespace weft::jinja
