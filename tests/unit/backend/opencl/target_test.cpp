#include "backend/opencl/target.h"

#include <gmock/gmock.h>

#include "backend/opencl/attention_tiles.h"
#include "backend/opencl/product_kernels.h"
#include "support/expect_error.h"

namespace weft::opencl {
namespace {

DeviceFacts intel_gpu(std::vector<size_t> sub_groups, bool has_dpas) {
  return {.name = "Arc",
          .extensions =
              std::string("cl_intel_subgroups cl_intel_subgroups_short cl_intel_subgroups_char "
                          "cl_intel_unified_shared_memory") +
              (has_dpas ? " cl_intel_subgroup_matrix_multiply_accumulate" : ""),
          .sub_group_sizes = std::move(sub_groups),
          .max_items = 1024,
          .local_bytes = 64 << 10};
}

TEST(OpenClTarget, EachGenerationTakesItsOwnPath) {
  EXPECT_EQ(choose_target(intel_gpu({8, 16, 32}, true), {}).describe(),
            "OpenCL, DPAS, sub-groups of 8");
  EXPECT_EQ(choose_target(intel_gpu({16, 32}, true), {}).describe(),
            "OpenCL, DPAS, sub-groups of 16");
  EXPECT_EQ(choose_target(intel_gpu({8, 16, 32}, false), {}).describe(),
            "OpenCL, integer dot products, sub-groups of 8");
  EXPECT_EQ(choose_target(intel_gpu({}, false), {}).describe(), "OpenCL, plain kernels");
}

TEST(OpenClTarget, DpasIsNeverUsedAtAnotherWidthThanTheMatrixUnits) {
  const DeviceFacts arc = intel_gpu({8, 16, 32}, true);
  EXPECT_EQ(choose_target(arc, {.lanes = 16}).path, Path::Dot);
  EXPECT_THAT([&] { choose_target(arc, {Path::Dpas, 16}); },
              fails_with("Arc has no DPAS on sub-groups of 16"));
}

TEST(OpenClTarget, ADeviceThatCannotRunTheKernelsIsRefusedWithTheReason) {
  DeviceFacts facts = intel_gpu({16}, false);
  EXPECT_THAT([&] { choose_target(facts, {.lanes = 8}); }, fails_with("no sub-groups of 8"));
  facts.max_items = 32;
  EXPECT_THAT([&] { choose_target(facts, {}); }, fails_with("work-groups of 32"));
  facts.extensions = "cl_intel_unified_shared_memory_preview";
  EXPECT_THAT([&] { choose_target(facts, {}); }, fails_with("neither unified shared memory"));
}

TEST(OpenClTarget, EveryTileFitsTheSmallestDevice) {
  for (const Path path : {Path::Dpas, Path::Dot}) {
    for (const int lanes : {8, 16}) {
      const Target target{path, lanes, 64, 32 << 10};
      for (const bool is_exact : {false, true}) {
        for (int head = 16; head <= 512; head += 16) {
          for (const gpu::Phase phase : {gpu::Phase::Decode, gpu::Phase::Prefill}) {
            const AttentionTile tile = attention_tile(target, head, phase, is_exact);
            EXPECT_LE(tile.items(), 64);
            EXPECT_LE(tile.local_bytes(head), 32 << 10);
          }
        }
        for (const int tokens : {8, most_group_tokens(target)}) {
          EXPECT_LE(product_kernel(target, {gpu::Codes::Bits4}, tokens, is_exact).items, 64);
        }
      }
    }
  }
}

}  // namespace
}  // namespace weft::opencl
