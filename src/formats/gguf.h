#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "formats/tensor_view.h"

namespace weft {

// A GGUF model, version 2 or 3. Given any part of a split model, it opens them all. Views and
// strings point into the mapping and live as long as this object.
class GgufFile {
 public:
  explicit GgufFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  const TensorMap& tensors() const { return tensors_; }

  bool is_array(std::string_view key) const;

  // Each gives nothing for an absent key, and an error naming the key for one of another type.
  std::optional<int64_t> integer(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;
  std::optional<bool> boolean(std::string_view key) const;
  std::optional<std::string_view> string(std::string_view key) const;
  std::optional<std::vector<int64_t>> integers(std::string_view key) const;
  std::optional<std::vector<double>> numbers(std::string_view key) const;
  std::optional<std::vector<bool>> booleans(std::string_view key) const;
  std::optional<std::vector<std::string_view>> strings(std::string_view key) const;

  // A metadata value, still encoded: arrays hold whole vocabularies, and most are never read.
  struct Value {
    uint32_t type = 0;  // Of the elements, for an array.
    bool is_array = false;
    uint64_t count = 1;
    std::span<const std::byte> bytes;
  };

 private:
  void read_part(const std::filesystem::path& part);

  std::filesystem::path path_;
  std::vector<MappedFile> parts_;
  std::map<std::string_view, Value> metadata_;
  TensorMap tensors_;
};

// A file's name as the part of a split model that it is: "STEM-00002-of-00003.gguf". Any other
// name is its own only part.
struct SplitName {
  std::string stem;
  std::string suffix;  // What follows the stem.
  bool is_split = false;
  int count = 1;

  std::string part(int number) const;  // Counted from 1.
};

SplitName parse_split_name(std::string_view name);

}  // namespace weft
