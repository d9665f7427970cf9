#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"

namespace weft::bench {

// An empty list leaves the choice to each table.
struct Options {
  std::string backend = "cuda";
  std::vector<std::string> tables;
  std::vector<std::string> models;
  std::vector<DType> formats;
  std::vector<std::string> products;
  std::vector<std::string> caches;
  std::vector<int> head_sizes;
  std::vector<int> batches;
  std::vector<int> contexts;
  std::vector<int> prompts;
  std::vector<int> rows;
  int steps = 10;
  int bandwidth = 0;  // GB/s
  std::string json;
  bool tiny = false;

  bool wants(const std::string& table) const;

  // What was asked for, or else the table's own choice for a GPU or for --tiny.
  template <class T>
  std::vector<T> choose(const std::vector<T>& given, const std::vector<T>& usual,
                        const std::vector<T>& if_tiny) const {
    if (!given.empty()) return given;
    return tiny ? if_tiny : usual;
  }
};

extern const char* const kUsage;

Options parse_options(std::span<char*> words);

}  // namespace weft::bench
