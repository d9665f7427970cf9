#pragma once

#include <stdexcept>

namespace weft {

// Bad input: a model, a setting or a request. what() is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace weft
