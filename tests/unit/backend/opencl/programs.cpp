// Prints, as JSON, the programs that an Intel GPU would build: opencl_programs dg2|pvc|tgllp

#include <iostream>
#include <nlohmann/json.hpp>

#include "backend/gpu/matrix/pack.h"
#include "backend/opencl/attention_tiles.h"
#include "backend/opencl/product_kernels.h"

namespace weft::opencl {
namespace {

class Listing {
 public:
  explicit Listing(const Target& target) : target_(target) {}

  void add_attention(int head, const std::string& cache, gpu::CacheType type, gpu::Half half) {
    Target target = target_;
    target.attention_half = half;
    const PageShape pages{head, type, kPageTokens};
    const std::string shape = std::to_string(head) + " " + cache;
    for (const auto& [name, phase] :
         {std::pair{"prefill ", gpu::Phase::Prefill}, {"decode ", gpu::Phase::Decode}}) {
      const AttentionTile tile = attention_tile(target, head, phase, false);
      add(name + shape, attention_program(target, pages, tile, false));
      all[name + shape].update({{"keys", tile.keys()},
                                {"queries", tile.queries()},
                                {"items", tile.items()},
                                {"local_bytes", tile.local_bytes(head)}});
      add(name + shape + " capped", attention_program(target, pages, tile, true));
    }
    add("store " + shape, store_program(target, pages));
  }

  void add_products(DType type) {
    const gpu::PackedFormat format = gpu::packed_shape({.type = type}).format;
    const std::string name(info(type).name);
    for (const auto& [size, tokens] :
         {std::pair{" few", 8}, {" some", 32}, {" many", most_group_tokens(target_)}}) {
      const ProductKernel kernel = product_kernel(target_, format, tokens, type == DType::F32);
      add("product " + name + size, kernel.program);
      add("prepare " + name + size,
          preparation_program(target_, {.form = kernel.input,
                                        .half = gpu::half_for(format.codes),
                                        .plane_bits = gpu::low_plane_bits(format.codes)}));
    }
    add("embed " + name, embedding_program(target_, format));
  }

  void add(const std::string& name, const Program& program) {
    all[name] = {{"source", program.source()}, {"options", program.options}};
  }

  nlohmann::json all;

 private:
  Target target_;
};

nlohmann::json programs_for(std::string_view gpu) {
  const Target target{.path = gpu == "tgllp" ? Path::Dot : Path::Dpas,
                      .lanes = gpu == "pvc" ? 16 : 8,
                      .local_bytes = size_t{gpu == "pvc" ? 128u : 64u} << 10};
  Listing listing(target);
  for (const int head : {64, 80, 96, 128, 256, 512}) {
    listing.add_attention(head, "f16", gpu::CacheType::F16, gpu::Half::F16);
    listing.add_attention(head, "bf16", gpu::CacheType::F16, gpu::Half::BF16);
    listing.add_attention(head, "int8", gpu::CacheType::Int8, gpu::Half::F16);
  }
  for (int type = 0; type < kDTypeCount; ++type) listing.add_products(DType(type));
  for (const char* name : {"merge.cl", "rows.cl", "sampling.cl"}) listing.add(name, {name, target});
  listing.add("routing.cl", Program("routing.cl", target).define("EXPERTS", 128));
  listing.add("recurrence.cl", Program("recurrence.cl", target)
                                   .define("LANES", target.lanes)
                                   .define("KEY_HEADS", 16)
                                   .define("KEY_SIZE", 128)
                                   .define("KEY_STRIDE", 128)
                                   .define("VALUE_HEADS", 32)
                                   .define("VALUE_SIZE", 128)
                                   .define("TAPS", 4));
  return listing.all;
}

}  // namespace
}  // namespace weft::opencl

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 2) return 2;
  std::cout << weft::opencl::programs_for(argv[1]) << '\n';
}
