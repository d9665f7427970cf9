#include <cstdio>

#include "base/error.h"
#include "tables.h"

int main(int argc, char** argv) try {
  using namespace weft::bench;
  if (argc > 1 && std::string_view(argv[1]) == "--help") {
    std::fputs(kUsage, stdout);
    return 0;
  }
  const Options options = parse_options({argv + 1, argv + argc});
  // It also keeps the driver awake between the back ends that the tables make.
  const auto backend = weft::make_backend({.name = options.backend});
  Report report(options, backend->description());
  const bool same_tokens = measure_whole_models(options, report);
  measure_attention(options, report);
  measure_products(options, report);
  measure_experts(options, report);
  if (!same_tokens) weft::fail("a graph chose other tokens than eager launches did");
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_bench: %s\n", error.what());
  return 1;
}
