#include "formats/gguf.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "formats/weight_file.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using Value = GgufFile::Value;
using Metadata = std::map<std::string_view, Value>;

enum ValueType : uint32_t { U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64 };
constexpr size_t kValueBytes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
constexpr uint32_t kMaxDimensions = 4;

constexpr std::pair<uint32_t, DType> kTensorTypes[] = {
    {0, DType::F32},     {1, DType::F16},     {2, DType::Q4_0},  {3, DType::Q4_1},
    {6, DType::Q5_0},    {7, DType::Q5_1},    {8, DType::Q8_0},  {10, DType::Q2_K},
    {11, DType::Q3_K},   {12, DType::Q4_K},   {13, DType::Q5_K}, {14, DType::Q6_K},
    {20, DType::IQ4_NL}, {23, DType::IQ4_XS}, {30, DType::BF16}, {39, DType::MXFP4},
};

// Reads from the front of some bytes. `field` names what is being read, for errors.
struct Cursor {
  const fs::path& path;
  std::span<const std::byte> rest;
  std::string field = "the header";

  std::span<const std::byte> take(uint64_t count, size_t bytes_each = 1) {
    if (count > rest.size() / bytes_each) fail_cut_off(path, field);
    const auto taken = rest.first(count * bytes_each);
    rest = rest.subspan(taken.size());
    return taken;
  }

  template <class T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  int64_t read_unsigned_as_signed() {
    const auto value = read<uint64_t>();
    if (value > INT64_MAX) fail("{}: {} is {}, which is too large", path.string(), field, value);
    return static_cast<int64_t>(value);
  }

  std::string_view read_string() {
    const auto bytes = take(read<uint64_t>());
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
};

Value read_value(Cursor& in) {
  Value value{.type = in.read<uint32_t>()};
  if (value.type == Array) {
    value = {.type = in.read<uint32_t>(), .is_array = true, .count = in.read<uint64_t>()};
  }
  if (value.type == Array || value.type > F64) {
    fail("{}: {} has the unknown value type {}", in.path.string(), in.field, value.type);
  }
  const std::byte* begin = in.rest.data();
  if (value.type == String) {
    for (uint64_t i = 0; i < value.count; ++i) in.read_string();
  } else {
    in.take(value.count, kValueBytes[value.type]);
  }
  value.bytes = {begin, in.rest.data()};
  return value;
}

// One element as a T, or nothing if its type is not of that kind.
template <class T>
std::optional<T> read_element(Cursor& in, uint32_t type) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    if (type == String) return in.read_string();
  } else if constexpr (std::is_same_v<T, bool>) {
    if (type == Bool) return in.read<uint8_t>() != 0;
  } else if constexpr (std::is_same_v<T, double>) {
    if (type == F32) return in.read<float>();
    if (type == F64) return in.read<double>();
    if (type == U64) return static_cast<double>(in.read<uint64_t>());
    return read_element<int64_t>(in, type);
  } else {
    switch (type) {
      case U8: return in.read<uint8_t>();
      case I8: return in.read<int8_t>();
      case U16: return in.read<uint16_t>();
      case I16: return in.read<int16_t>();
      case U32: return in.read<uint32_t>();
      case I32: return in.read<int32_t>();
      case U64: return in.read_unsigned_as_signed();
      case I64: return in.read<int64_t>();
      default: break;
    }
  }
  return std::nullopt;
}

template <class T>
std::optional<std::vector<T>> find_all(const fs::path& path, const Metadata& metadata,
                                       std::string_view key, bool as_array, const char* kind) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) return std::nullopt;
  const Value& value = found->second;
  if (value.is_array != as_array) fail("{}: '{}' must be {}", path.string(), key, kind);
  Cursor in{path, value.bytes, fmt::format("'{}'", key)};
  std::vector<T> elements;
  elements.reserve(value.count);
  for (uint64_t i = 0; i < value.count; ++i) {
    const std::optional<T> element = read_element<T>(in, value.type);
    if (!element) fail("{}: '{}' must be {}", path.string(), key, kind);
    elements.push_back(*element);
  }
  return elements;
}

template <class T>
std::optional<T> find_one(const fs::path& path, const Metadata& metadata, std::string_view key,
                          const char* kind) {
  const auto elements = find_all<T>(path, metadata, key, false, kind);
  return elements ? std::optional<T>(elements->front()) : std::nullopt;
}

struct TensorEntry {
  std::string_view name;
  std::vector<int64_t> shape;
  DType type = DType::F32;
  uint64_t offset = 0;
};

TensorEntry read_tensor_entry(Cursor& in) {
  in.field = "the list of tensors";
  TensorEntry entry{.name = in.read_string()};
  in.field = fmt::format("tensor '{:.100}'", entry.name);
  const auto dimensions = in.read<uint32_t>();
  if (dimensions > kMaxDimensions) {
    fail("{}: {} has {} dimensions; GGUF allows 4", in.path.string(), in.field, dimensions);
  }
  for (uint32_t i = 0; i < dimensions; ++i) {
    entry.shape.insert(entry.shape.begin(), in.read<int64_t>());
  }
  const auto type = in.read<uint32_t>();
  const auto* known = std::ranges::find(kTensorTypes, type, &std::pair<uint32_t, DType>::first);
  if (known == std::end(kTensorTypes)) {
    fail("{}: {} has GGML type {}, which Weft does not read; use a file such as Q4_K_M or Q8_0",
         in.path.string(), in.field, type);
  }
  entry.type = known->second;
  entry.offset = in.read<uint64_t>();
  return entry;
}

std::vector<fs::path> all_parts(const fs::path& path) {
  const SplitName name = parse_split_name(path.native());
  std::vector<fs::path> parts;
  for (int i = 1; i <= name.count; ++i) {
    parts.emplace_back(name.part(i));
    if (name.is_split && !is_present(parts.back())) {
      fail("part {} of {}, {}, is missing; download it", i, name.count, parts.back().string());
    }
  }
  return parts;
}

}  // namespace

SplitName parse_split_name(std::string_view name) {
  constexpr std::string_view kPattern = "-#####-of-#####.gguf";
  const auto fits = [](char c, char want) {
    return want == '#' ? c >= '0' && c <= '9' : c == want;
  };
  const size_t start = name.size() - std::min(name.size(), kPattern.size());
  if (const std::string suffix(name.substr(start)); std::ranges::equal(suffix, kPattern, fits)) {
    const int number = std::stoi(suffix.substr(1, 5));
    const int count = std::stoi(suffix.substr(10, 5));
    if (number >= 1 && number <= count) {
      return {std::string(name.substr(0, start)), suffix, true, count};
    }
  }
  const size_t end = name.size() - (name.ends_with(".gguf") ? 5 : 0);
  return {std::string(name.substr(0, end)), std::string(name.substr(end))};
}

std::string SplitName::part(int number) const {
  return is_split ? fmt::format("{}-{:05}-of-{:05}.gguf", stem, number, count) : stem + suffix;
}

GgufFile::GgufFile(const fs::path& path) : path_(path) {
  for (const fs::path& part : all_parts(path)) read_part(part);
  const int64_t expected = integer("split.count").value_or(0);
  if (expected > std::ssize(parts_)) {
    fail("{} is one of {} parts; keep them together, named like model-00001-of-{:05}.gguf",
         path.string(), expected, expected);
  }
  const int64_t tensors = integer("split.tensors.count").value_or(std::ssize(tensors_));
  if (parts_.size() > 1 && tensors != std::ssize(tensors_)) {
    fail("the parts of {} hold {} tensors, but 'split.tensors.count' is {}; download them again",
         path.string(), tensors_.size(), tensors);
  }
}

void GgufFile::read_part(const fs::path& part) {
  const std::span<const std::byte> file = parts_.emplace_back(map_weight_file(part)).bytes();
  Cursor in{part, file};
  if (std::memcmp(in.take(4).data(), "GGUF", 4) != 0) {
    fail("{} is not a GGUF file; give a .gguf file or a model's folder", part.string());
  }
  const auto version = in.read<uint32_t>();
  if (version != 2 && version != 3) {
    fail("{} has GGUF version {}; Weft reads 2 and 3, little-endian", part.string(), version);
  }
  const auto tensor_count = in.read<uint64_t>();
  const auto key_count = in.read<uint64_t>();

  Metadata metadata;
  for (uint64_t i = 0; i < key_count; ++i) {
    in.field = "the metadata";
    const std::string_view key = in.read_string();
    in.field = fmt::format("key '{:.100}'", key);
    if (!metadata.emplace(key, read_value(in)).second) {
      fail("{}: {} appears twice", part.string(), in.field);
    }
  }
  const auto index = find_one<int64_t>(part, metadata, "split.no", "an integer");
  if (index && *index != std::ssize(parts_) - 1 && parse_split_name(part.native()).is_split) {
    fail("{} is part {} by its 'split.no'; give the parts their published names", part.string(),
         static_cast<uint64_t>(*index) + 1);
  }
  std::vector<TensorEntry> entries;
  while (entries.size() < tensor_count) entries.push_back(read_tensor_entry(in));

  const int64_t alignment =
      find_one<int64_t>(part, metadata, "general.alignment", "an integer").value_or(32);
  if (alignment <= 0 || !std::has_single_bit(static_cast<uint64_t>(alignment))) {
    fail("{}: 'general.alignment' is {}, not a power of two", part.string(), alignment);
  }
  const size_t padding = -(file.size() - in.rest.size()) & (alignment - 1);
  const auto data = in.rest.subspan(std::min(padding, in.rest.size()));
  for (TensorEntry& entry : entries) {
    TensorView view =
        make_tensor_view(part, entry.name, entry.type, std::move(entry.shape), data, entry.offset);
    if (entry.offset % alignment != 0) {
      fail("{} is damaged: tensor '{}' has offset {}, no multiple of the alignment, {}",
           part.string(), entry.name, entry.offset, alignment);
    }
    if (!tensors_.emplace(entry.name, std::move(view)).second) {
      fail("{}: tensor '{}' appears twice", part.string(), entry.name);
    }
  }
  metadata_.merge(metadata);  // The first part's values win.
}

bool GgufFile::is_array(std::string_view key) const {
  const auto found = metadata_.find(key);
  return found != metadata_.end() && found->second.is_array;
}

std::optional<int64_t> GgufFile::integer(std::string_view key) const {
  return find_one<int64_t>(path_, metadata_, key, "an integer");
}

std::optional<double> GgufFile::number(std::string_view key) const {
  return find_one<double>(path_, metadata_, key, "a number");
}

std::optional<bool> GgufFile::boolean(std::string_view key) const {
  return find_one<bool>(path_, metadata_, key, "a boolean");
}

std::optional<std::string_view> GgufFile::string(std::string_view key) const {
  return find_one<std::string_view>(path_, metadata_, key, "a string");
}

std::optional<std::vector<int64_t>> GgufFile::integers(std::string_view key) const {
  return find_all<int64_t>(path_, metadata_, key, true, "an array of integers");
}

std::optional<std::vector<double>> GgufFile::numbers(std::string_view key) const {
  return find_all<double>(path_, metadata_, key, true, "an array of numbers");
}

std::optional<std::vector<bool>> GgufFile::booleans(std::string_view key) const {
  return find_all<bool>(path_, metadata_, key, true, "an array of booleans");
}

std::optional<std::vector<std::string_view>> GgufFile::strings(std::string_view key) const {
  return find_all<std::string_view>(path_, metadata_, key, true, "an array of strings");
}

}  // namespace weft
