// Shuffles and votes.
#include <bit>

#include "emulator/machine.h"

namespace weft::gpu::emulator {
namespace {

constexpr uint64_t kUndefined = 0x7fff7fff7fff7fff;

struct Exchange {
  uint64_t value;
  int source = 0;
  uint64_t result = 0;
};

Exchange& at(void* const* parts, int lane) { return *static_cast<Exchange*>(parts[lane]); }

template <class Visit>
void for_lanes(uint64_t mask, const Visit& visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

uint64_t lanes_with(uint64_t value, uint64_t mask, void* const* parts) {
  uint64_t lanes = 0;
  for_lanes(mask, [&](int lane) { lanes |= uint64_t{at(parts, lane).value == value} << lane; });
  return lanes;
}

}  // namespace

uint64_t shuffle(uint64_t mask, uint64_t value, int source) {
  Exchange own{value, source};
  meet("a shuffle", mask, &own, [](uint64_t lanes, void* const* parts) {
    for_lanes(lanes, [&](int lane) {
      const unsigned from = at(parts, lane).source;
      at(parts, lane).result = from < 64 && lanes >> from & 1 ? at(parts, from).value : kUndefined;
    });
  });
  return own.result;
}

uint64_t ballot(uint64_t mask, bool vote) {
  Exchange own{vote};
  meet("a vote", mask, &own, [](uint64_t lanes, void* const* parts) {
    const uint64_t votes = lanes_with(1, lanes, parts);
    for_lanes(lanes, [&](int lane) { at(parts, lane).result = votes; });
  });
  return own.result;
}

uint64_t match(uint64_t mask, uint64_t value) {
  Exchange own{value};
  meet("a match", mask, &own, [](uint64_t lanes, void* const* parts) {
    for_lanes(lanes, [&](int lane) {
      at(parts, lane).result = lanes_with(at(parts, lane).value, lanes, parts);
    });
  });
  return own.result;
}

void sync_warp(uint64_t mask) {
  meet("__syncwarp", mask, nullptr, [](uint64_t, void* const*) {});
}

}  // namespace weft::gpu::emulator
