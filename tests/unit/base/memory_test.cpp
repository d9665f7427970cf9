#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "support/expect_error.h"
#include "support/sizes.h"

namespace weft {
namespace {

enum class PageState { Unmapped, Absent, Resident };

PageState state_of(std::byte* page) {
  unsigned char flags = 0;
  if (mincore(page, 1, &flags) != 0) return PageState::Unmapped;
  return flags & 1 ? PageState::Resident : PageState::Absent;
}

TEST(LazyMemory, IsZeroedAndWritableToItsEnd) {
  for (const size_t size : {size_t{1}, size_t{4097}, 8 * kMib + 1}) {
    const LazyMemory memory(size);
    ASSERT_EQ(memory.size(), size);
    EXPECT_EQ(std::count(memory.data(), memory.data() + size, std::byte{0}), ptrdiff_t(size));
    std::memset(memory.data(), 1, size);
  }
  EXPECT_EQ(LazyMemory(0).size(), 0u);
}

TEST(LazyMemory, TakesRoomOnlyWhereItIsTouchedAndStartsOnAHugePage) {
  const LazyMemory memory(64 * kMib);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(memory.data()) % (2 * kMib), 0u);
  memory.data()[0] = std::byte{1};
  EXPECT_EQ(state_of(memory.data()), PageState::Resident);
  EXPECT_EQ(state_of(memory.data() + 32 * kMib), PageState::Absent);
}

TEST(LazyMemory, BelongsToItsLastOwner) {
  std::byte* address = nullptr;
  {
    LazyMemory last;
    {
      LazyMemory first(100);
      address = first.data();
      LazyMemory second(std::move(first));
      last = std::move(second);
    }
    EXPECT_EQ(last.data(), address);
    EXPECT_NE(state_of(address), PageState::Unmapped);
  }
  EXPECT_EQ(state_of(address), PageState::Unmapped);
}

TEST(LazyMemory, EnsureKeepsWhatIsLargeEnoughAndGrowsWhatIsNot) {
  LazyMemory memory;
  std::byte* first = memory.ensure(5000);
  first[4999] = std::byte{7};
  EXPECT_EQ(memory.ensure(10), first);
  EXPECT_EQ(memory.ensure(5000)[4999], std::byte{7});
  std::memset(memory.ensure(50'000), 1, 50'000);
  EXPECT_GE(memory.size(), 50'000u);
}

TEST(LazyMemory, MoreThanTheAddressSpaceIsAnError) {
  EXPECT_THAT([] { return LazyMemory(size_t{1} << 62); }, fails_with("out of memory", "GiB"));
}

TEST(Arena, AllocationsAreAlignedAndKeepApartAcrossChunks) {
  constexpr size_t kSizes[] = {1, 63, 64, 65, 100 * kMib, 100 * kMib, 5, 200 * kMib, 1000};
  Arena arena;
  std::vector<std::span<std::byte>> blocks;
  for (const size_t size : kSizes) {
    const std::span block(arena.allocate(size), size);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block.data()) % 64, 0u);
    for (const std::span<std::byte> other : blocks) {
      EXPECT_TRUE(&block.back() < other.data() || &other.back() < block.data());
    }
    blocks.push_back(block);
    block.front() = block.back() = std::byte(blocks.size());
  }
  for (size_t i = 0; i < blocks.size(); ++i) EXPECT_EQ(blocks[i].back(), std::byte(i + 1));
}

TEST(FormatBytes, TakesTheLargestUnitThatFits) {
  EXPECT_EQ(format_bytes(132), "132 bytes");
  EXPECT_EQ(format_bytes(3072), "3 KiB");
  EXPECT_EQ(format_bytes(258 * kMib), "258 MiB");
  EXPECT_EQ(format_bytes(1434 * kMib), "1.4 GiB");
}

}  // namespace
}  // namespace weft
