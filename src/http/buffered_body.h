#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace weft::http {

using ByteCount = std::atomic<size_t>;

// A request's body, counted in a server's total for as long as it is held here.
class BufferedBody {
 public:
  explicit BufferedBody(std::shared_ptr<ByteCount> total) : total_(std::move(total)) {}
  BufferedBody(BufferedBody&& other) noexcept
      : total_(std::move(other.total_)), bytes_(std::exchange(other.bytes_, {})) {}
  ~BufferedBody() { take(); }

  size_t size() const { return bytes_.size(); }
  size_t total() const { return *total_; }

  void append(std::string_view bytes) {
    bytes_ += bytes;
    *total_ += bytes.size();
  }

  std::string take() {
    if (!bytes_.empty()) *total_ -= bytes_.size();
    return std::exchange(bytes_, {});
  }

 private:
  std::shared_ptr<ByteCount> total_;
  std::string bytes_;
};

}  // namespace weft::http
