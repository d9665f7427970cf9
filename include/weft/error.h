#pragma once

#include <stdexcept>

// Marks what libweft exports.
#define WEFT_API __attribute__((visibility("default")))

namespace weft {

// Bad input: a model, a setting or a request. what() is one line that names the cause.
class WEFT_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace weft
