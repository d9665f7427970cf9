// cp.async, bulk copies and mbarrier. A copy's target is NaN from its start until it arrives.
#include <algorithm>
#include <cstring>

#include "emulator/block.h"
#include "emulator/memory.h"

namespace weft::gpu::emulator {
namespace {

constexpr int kMaxAwaitedBytes = (1 << 20) - 1;

std::vector<Copy> bulk_copies;

void start(const Copy& copy, size_t alignment) {
  check_shared(copy.to, copy.bytes, alignment, "a copy's target");
  if (reinterpret_cast<uintptr_t>(copy.from) % alignment != 0) {
    fault("a copy's source is not aligned to " + std::to_string(alignment) + " bytes");
  }
  if (copy.from) *static_cast<const volatile char*>(copy.from);  // It may be read at once.
  poison(copy.to, copy.bytes);
}

void land(const Copy& copy) {
  if (copy.from) {
    std::memcpy(copy.to, copy.from, copy.bytes);
  } else {
    std::memset(copy.to, 0, copy.bytes);
  }
}

void end_phase_if_complete(Phases& phases) {
  if (phases.awaited_arrivals != 0 || phases.awaited_bytes != 0) return;
  phases.awaited_arrivals = phases.arrivals;
  phases.parity ^= 1;
  wake(&phases);
}

void check_initialised(const Phases& phases) {
  if (phases.arrivals == 0 || is_poison(&phases, sizeof(phases))) {
    fault("a Barrier is used before its init");
  }
}

}  // namespace

void copy_async(void* to, const void* from, int bytes, bool wanted) {
  require(MatrixUnits::Warp, "cp.async");
  if (wanted && !from) fault("a copy's source is null");
  const Copy copy{to, wanted ? from : nullptr, bytes};
  start(copy, bytes);
  current_thread().copies.add(copy);
}

void commit_copies() { current_thread().copies.commit(); }

void await_copies(int pending) {
  Groups<Copy>& copies = current_thread().copies;
  for (const Copy& copy : copies.due(pending)) land(copy);
  copies.drop_due(pending);
}

void init_phases(Phases& phases, int arrivals) {
  require(MatrixUnits::Warpgroup, "mbarrier");
  check_shared(&phases, sizeof(phases), sizeof(phases), "a Barrier");
  phases = {0, uint32_t(arrivals), uint32_t(arrivals), 0};
}

void arrive(Phases& phases, int expected_bytes) {
  check_initialised(phases);
  if (phases.awaited_arrivals == 0) fault("a Barrier has too many arrivals in one phase");
  phases.awaited_bytes += expected_bytes;
  if (phases.awaited_bytes > kMaxAwaitedBytes) fault("a Barrier expects too many bytes");
  --phases.awaited_arrivals;
  end_phase_if_complete(phases);
}

void await_phase(Phases& phases, int parity) {
  check_initialised(phases);
  while (phases.parity == parity) sleep_on(&phases, "Barrier::wait");
}

void copy_bulk(void* to, const void* from, int bytes, Phases& phases) {
  check_initialised(phases);
  if (bytes <= 0 || bytes % 16 != 0) fault("a bulk copy of " + std::to_string(bytes) + " bytes");
  if (!from) fault("a copy's source is null");
  const Copy copy{to, from, bytes, &phases};
  start(copy, 16);
  bulk_copies.push_back(copy);
}

bool land_bulk_copy() {
  const auto is_awaited = [](const Copy& copy) { return has_sleepers(copy.phases); };
  const auto found = std::ranges::find_if(bulk_copies, is_awaited);
  if (found == bulk_copies.end()) return false;
  const Copy copy = *found;
  bulk_copies.erase(found);
  land(copy);
  copy.phases->awaited_bytes -= copy.bytes;
  end_phase_if_complete(*copy.phases);
  return true;
}

bool drop_bulk_copies() {
  const bool had_some = !bulk_copies.empty();
  bulk_copies.clear();
  return had_some;
}

}  // namespace weft::gpu::emulator
