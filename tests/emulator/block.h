#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "emulator/machine.h"

// Runs the threads of one block after another. Only one launch runs at a time in a process.
namespace weft::gpu::emulator {

struct Launch {
  const char* name;
  LaunchShape shape;
  int warp_width;
  MatrixUnits matrix_units;
  bool starts_early;  // Its first block may see no earlier result before `await_inputs`.
  std::function<void()> kernel;
};

// Throws Error on a fault.
void run(const Launch& launch);

// Work that a thread has started, in groups that it can wait for.
template <class T>
class Groups {
 public:
  void add(const T& item) { items_.push_back(item); }
  void commit() { ends_.push_back(items_.size()); }
  bool empty() const { return items_.empty(); }

  // All but the last `pending` groups.
  std::span<const T> due(size_t pending) const {
    return {items_.data(), ends_.size() > pending ? ends_[ends_.size() - pending - 1] : 0};
  }
  void drop_due(size_t pending) {
    if (ends_.size() <= pending) return;
    const size_t count = due(pending).size();
    items_.erase(items_.begin(), items_.begin() + count);
    ends_.erase(ends_.begin(), ends_.end() - pending);
    for (size_t& end : ends_) end -= count;
  }
  void clear() {
    items_.clear();
    ends_.clear();
  }

 private:
  std::vector<T> items_;
  std::vector<size_t> ends_;
};

struct Copy {
  void* to;
  const void* from;  // Null for zeros.
  int bytes;
  Phases* phases = nullptr;  // Of a bulk copy.
};

struct StartedProduct {
  Product product;
  uint64_t checksum;  // Of its operands in shared memory, in a warp's first lane.
};

struct Thread {
  bool awaited_inputs = false;
  bool began_products = false;
  Groups<Copy> copies;
  Groups<StartedProduct> products;
};

Thread& current_thread();

// Faults unless the device has these units.
void require(MatrixUnits units, const char* what);
[[noreturn]] void fault(const std::string& what);

// Until another thread calls wake(object).
void sleep_on(const void* object, const char* what);
void wake(const void* object);
bool has_sleepers(const void* object);

// Faults unless the bytes are aligned, and inside the block's shared memory if they are near it.
void check_shared(const void* pointer, size_t bytes, size_t alignment, const char* what);

// In copies.cpp. Bulk copies arrive only when no thread can run; false if none is left.
bool land_bulk_copy();
bool drop_bulk_copies();

}  // namespace weft::gpu::emulator
