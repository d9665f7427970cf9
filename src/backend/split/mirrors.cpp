#include "backend/split/mirrors.h"

#include <algorithm>

namespace weft::split {

void Mirrors::add(const Buffer& buffer, size_t bytes) { mirrors_[&buffer] = {.bytes = bytes}; }

void Mirrors::add_constant(const Buffer& buffer, std::span<const float> values) {
  mirrors_[&buffer] = {.bytes = values.size_bytes(), .copy = cpu_.load_floats(values)};
}

const Buffer* Mirrors::constant(const Buffer* buffer) const {
  return buffer ? mirrors_.at(buffer).copy.get() : nullptr;
}

const Buffer* Mirrors::for_reading(const Buffer* buffer, size_t floats) {
  if (!buffer) return nullptr;
  Mirror& mirror = use(buffer);
  if (mirror.fresh < floats) {
    send(mirror);
    transfer(gpu_, *buffer, cpu_, *mirror.copy, floats);
    mirror.fresh = floats;
  }
  return mirror.copy.get();
}

Buffer* Mirrors::for_writing(Buffer* buffer, size_t floats, bool accumulate) {
  if (accumulate) for_reading(buffer, floats);
  Mirror& mirror = use(buffer);
  mirror.fresh = std::max(mirror.fresh, floats);
  mirror.behind = buffer;
  return mirror.copy.get();
}

void Mirrors::hand_to_gpu() {
  for (Mirror* mirror : in_use_) {
    send(*mirror);
    mirror->fresh = 0;
  }
  in_use_.clear();
}

Mirrors::Mirror& Mirrors::use(const Buffer* buffer) {
  Mirror& mirror = mirrors_.at(buffer);
  if (!mirror.copy) mirror.copy = cpu_.allocate(mirror.bytes);
  if (std::ranges::count(in_use_, &mirror) == 0) in_use_.push_back(&mirror);
  return mirror;
}

void Mirrors::send(Mirror& mirror) {
  if (mirror.behind) transfer(cpu_, *mirror.copy, gpu_, *mirror.behind, mirror.fresh);
  mirror.behind = nullptr;
}

void Mirrors::transfer(Backend& from, const Buffer& source, Backend& to, Buffer& target,
                       size_t floats) {
  if (floats == 0) return;
  if (staging_.size() < floats) staging_.resize(floats);
  const std::span<float> values(staging_.data(), floats);
  from.read(source, values);
  to.write(target, values);
}

}  // namespace weft::split
