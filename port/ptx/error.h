#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <utility>

namespace weft::port::ptx {

// PTX that is malformed or has no equivalent. It never leaves this library.
struct Error : std::runtime_error {
  Error(size_t at, const std::string& message, std::string advice)
      : std::runtime_error(message), offset(at), remedy(std::move(advice)) {}

  size_t offset;
  std::string remedy;
};

}  // namespace weft::port::ptx
