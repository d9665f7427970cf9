#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// Plain values as bytes, for another process of the same program.
namespace weft {

class Packer {
 public:
  template <class T>
  void put(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  // A string or a vector.
  template <class List>
  void put_list(const List& values) {
    put(static_cast<uint32_t>(values.size()));
    const auto bytes = std::as_bytes(std::span(values));
    bytes_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  T get() {
    T value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  template <class List>
  List get_list() {
    using Value = typename List::value_type;
    const std::string_view bytes = take(get<uint32_t>() * sizeof(Value));
    List values(bytes.size() / sizeof(Value), Value());
    if (!bytes.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  std::string_view rest() const { return rest_; }

 private:
  std::string_view take(size_t count) {
    if (count > rest_.size()) throw std::length_error("packed bytes end too soon");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace weft
