#include "base/error.h"

#include <cstdio>
#include <cstdlib>

namespace weft {

void throw_error(const std::string& message) {
  std::string line;
  for (const char c : message) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '\n') {
      line += "\\n";
    } else if (byte < 0x20 || byte == 0x7f) {
      line += fmt::format("\\x{:02x}", byte);
    } else {
      line += c;
    }
  }
  throw Error(line);
}

void assertion_failed(const char* condition, const char* file, int line) {
  fmt::print(stderr, "weft: internal error at {}:{}: {}\n", file, line, condition);
  std::abort();
}

}  // namespace weft
