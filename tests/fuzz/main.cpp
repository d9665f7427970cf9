// fuzzer TARGET [libFuzzer's flags] [FOLDER or FILE]...
// With WEFT_FUZZ_STRICT set, a refusal is a fault too. That proves that seeds are valid.

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <map>

#include "fuzz/targets.h"
#include "weft/error.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*test)(const uint8_t*, size_t));

namespace {

void (*chosen)(std::string_view);

int try_input(const uint8_t* bytes, size_t size) {
  try {
    chosen({reinterpret_cast<const char*>(bytes), size});
  } catch (const weft::Error&) {
    if (std::getenv("WEFT_FUZZ_STRICT")) throw;
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace weft::fuzz;
  const std::map<std::string_view, decltype(chosen)> targets = {{"gguf", gguf},
                                                                {"safetensors", safetensors},
                                                                {"tokenizer", tokenizer},
                                                                {"jinja", jinja},
                                                                {"tool_calls", tool_calls},
                                                                {"configuration", configuration},
                                                                {"request", request},
                                                                {"ptx", ptx}};
  const auto found = targets.find(argc > 1 ? argv[1] : "");
  if (found == targets.end()) {
    std::cerr << "the first argument must be a target in tests/fuzz/targets.h\n";
    return 2;
  }
  chosen = found->second;
  argv[1] = argv[0];
  --argc;
  ++argv;
  return LLVMFuzzerRunDriver(&argc, &argv, try_input);
}
