#pragma once

#include <span>

#include "cache/page.h"

namespace weft {

// The bytes behind the pages. Calls come between steps, and take effect in order.
class PageMemory {
 public:
  PageMemory() = default;
  PageMemory(const PageMemory&) = delete;
  virtual ~PageMemory() = default;

  virtual void copy(PageId from, PageId to, size_t bytes) = 0;
  virtual void read(PageId page, std::span<std::byte> bytes) = 0;
  virtual void write(PageId page, std::span<const std::byte> bytes) = 0;
  // Says that a page's contents will not be read again.
  virtual void discard(PageId /*page*/, size_t /*bytes*/) {}
};

}  // namespace weft
