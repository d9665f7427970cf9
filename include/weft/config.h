#pragma once

#include <string>

#include "weft/types.h"

namespace weft {

struct Config {
  // A Hugging Face name, a folder, a .gguf file, or "owner/name:Q4_K_M".
  std::string model;
  std::string backend = "auto";
  int threads = 0;  // 0 is one for each usable core.
  // "float32" keeps activations and the cache in f32, for reference work.
  std::string dtype = "auto";
  std::string quantize;  // "q8_0", "q4_0" or "q4_k". Empty leaves the weights as published.
  // False runs straight from the mapped file, as also happens when the weights exceed memory.
  bool repack = true;

  int max_seq_len = 0;       // Prompt and reply. 0 is the model's own, or as much as memory holds.
  int max_batch_size = 64;   // Requests that run together.
  int max_num_tokens = 512;  // In one step. Longer prompts go in chunks.

  ProgressCallback on_download;
};

}  // namespace weft
