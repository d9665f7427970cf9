// Compares a model's logits across all schedules, and prints each fault.
//   schedules_probe MODEL CACHE_DTYPE PROMPT_LENGTH...

#include <iostream>

#include "base/error.h"
#include "support/gpu_schedules.h"

int main(int argc, char** argv) try {
  if (argc < 4) weft::fail("usage: schedules_probe MODEL CACHE_DTYPE PROMPT_LENGTH...");
  std::vector<int> lengths;
  for (int i = 3; i < argc; ++i) lengths.push_back(std::stoi(argv[i]));
  const weft::Config config{.model = argv[1], .threads = 1, .kv_cache = {.dtype = argv[2]}};
  for (const std::string& fault : weft::schedules::compare_all(config, lengths)) {
    std::cout << fault << '\n';
  }
  for (const std::string& fault : weft::schedules::compare_on_pretend_gpu(config, lengths[0])) {
    std::cout << fault << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
