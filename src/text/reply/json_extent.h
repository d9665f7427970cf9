#pragma once

#include <cstddef>

#include "text/reply/symbols.h"

namespace weft {

// Finds where a JSON value ends, without checking it. A marker inside a string is text.
class JsonExtent {
 public:
  // False if the symbol is no part of the value.
  bool take(const Symbol& symbol) {
    if (in_string_) {
      in_string_ = escaped_ || !symbol.is('"');
      escaped_ = !escaped_ && symbol.is('\\');
      is_closed_ = !in_string_ && depth_ == 0;
      return true;
    }
    if (symbol.is_marker || (depth_ == 0 && symbol.is_one_of(",]} \t\r\n"))) return false;
    in_string_ = symbol.is('"');
    if (symbol.is_one_of("[{")) ++depth_;
    if (symbol.is_one_of("]}")) is_closed_ = --depth_ == 0;
    return true;
  }

  // Whether a string, array or object has ended. Other values end only where take refuses.
  bool is_closed() const { return is_closed_; }

 private:
  size_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
  bool is_closed_ = false;
};

}  // namespace weft
