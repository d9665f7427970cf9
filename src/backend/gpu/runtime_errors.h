#pragma once

#include <cstddef>
#include <string_view>

// For the `.cu` files, which stay clear of the formatting library.
namespace weft::gpu {

[[noreturn]] void fail_to_find_device(std::string_view reason);
[[noreturn]] void fail_on_device(std::string_view doing, std::string_view reason);
[[noreturn]] void fail_to_allocate(std::string_view device, size_t bytes, size_t free_bytes);
[[noreturn]] void fail_for_warp_width(int width);

}  // namespace weft::gpu
