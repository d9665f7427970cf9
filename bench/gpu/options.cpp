#include "options.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "base/error.h"
#include "shapes.h"

namespace weft::bench {

const char* const kUsage = R"(Times a back end on seeded random weights. Lists take commas.

gpu_bench [--backend cuda] [--json FILE] [--tiny] [OPTION VALUE]...

  --tables      decode, prefill, decode-attention, prefill-attention, products, experts
  --models      llama-3.2-1b, llama-3.1-8b; for experts, gpt-oss-20b, qwen3-30b-a3b
  --formats     BF16, Q8_0, Q4_0, Q4_K or any other
  --products    qkv, out, gate-up, down, logits
  --caches      f16, int8
  --head-sizes  for both attention tables
  --batches     sequences in decode and decode-attention
  --contexts    tokens that each of those already holds
  --prompts     tokens in prefill and prefill-attention
  --rows        for products and experts
  --steps       most timed steps for each line (10)
  --bandwidth   the data sheet's, in GB/s; known for common GPUs
  --tiny        shapes small enough for a CPU or the emulator
)";

namespace {

using Names = std::vector<std::string>;

Names split(const std::string& text) {
  Names items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

Names names_among(const std::string& flag, const std::string& text, const Names& known) {
  Names names = split(text);
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0) {
      fail("{} has '{}', but takes only: {}", flag, name, fmt::join(known, ", "));
    }
  }
  return names;
}

int count_of(const std::string& flag, const std::string& text) {
  int value = 0;
  const char* last = text.data() + text.size();
  if (std::from_chars(text.data(), last, value).ptr != last || value < 1 || value > 1 << 20) {
    fail("{} has '{}', but takes whole numbers from 1 to {}", flag, text, 1 << 20);
  }
  return value;
}

std::vector<int> counts_of(const std::string& flag, const std::string& text) {
  std::vector<int> values;
  for (const std::string& item : split(text)) values.push_back(count_of(flag, item));
  return values;
}

std::vector<DType> formats_of(const std::string& flag, const std::string& text) {
  Names known;
  for (const DTypeInfo& type : kDTypeInfo) known.emplace_back(type.name);
  std::vector<DType> types;
  for (const std::string& name : names_among(flag, text, known)) {
    types.push_back(static_cast<DType>(std::ranges::find(known, name) - known.begin()));
  }
  return types;
}

void set_option(Options& options, const std::string& flag, const std::string& value) {
  if (flag == "--backend") {
    options.backend = value;
  } else if (flag == "--json") {
    options.json = value;
  } else if (flag == "--tables") {
    options.tables = names_among(
        flag, value,
        {"decode", "prefill", "decode-attention", "prefill-attention", "products", "experts"});
  } else if (flag == "--models") {
    Names known;
    for (const DenseShape& shape : kDenseShapes) known.emplace_back(shape.name);
    for (const ExpertsShape& shape : kExpertsShapes) known.emplace_back(shape.name);
    options.models = names_among(flag, value, known);
  } else if (flag == "--formats") {
    options.formats = formats_of(flag, value);
  } else if (flag == "--products") {
    options.products = names_among(flag, value, {"qkv", "out", "gate-up", "down", "logits"});
  } else if (flag == "--caches") {
    options.caches = names_among(flag, value, {"f16", "int8"});
  } else if (flag == "--head-sizes") {
    names_among(flag, value, {"64", "80", "96", "128", "192", "256", "512"});
    options.head_sizes = counts_of(flag, value);
  } else if (flag == "--batches") {
    options.batches = counts_of(flag, value);
  } else if (flag == "--contexts") {
    options.contexts = counts_of(flag, value);
  } else if (flag == "--prompts") {
    options.prompts = counts_of(flag, value);
  } else if (flag == "--rows") {
    options.rows = counts_of(flag, value);
  } else if (flag == "--steps") {
    options.steps = count_of(flag, value);
  } else if (flag == "--bandwidth") {
    options.bandwidth = count_of(flag, value);
  } else {
    fail("unknown option '{}'; see --help", flag);
  }
}

}  // namespace

bool Options::wants(const std::string& table) const {
  return tables.empty() || std::ranges::count(tables, table) > 0;
}

Options parse_options(std::span<char*> words) {
  Options options;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string flag = words[i];
    if (flag == "--tiny") {
      options.tiny = true;
    } else {
      if (++i == words.size()) fail("{} needs a value; see --help", flag);
      set_option(options, flag, words[i]);
    }
  }
  return options;
}

}  // namespace weft::bench
