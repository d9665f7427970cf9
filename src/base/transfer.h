#pragma once

#include <sys/types.h>

#include <cerrno>
#include <span>
#include <system_error>

namespace weft {

inline std::error_code last_system_error() { return {errno, std::generic_category()}; }

// Repeats pread or pwrite until all of `bytes` has moved.
template <class Call, class Byte>
std::error_code transfer_fully(Call call, int file, std::span<Byte> bytes, off_t offset) {
  while (!bytes.empty()) {
    const ssize_t count = call(file, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return last_system_error();
    if (count == 0) return make_error_code(std::errc::bad_message);
    bytes = bytes.subspan(count);
    offset += count;
  }
  return {};
}

}  // namespace weft
