// locate_probe locate|pull|tokenizer MODEL [CANCEL_AFTER_BYTES]
// Prints a line for each report of progress, then the path. Exits with 1 on an Error, and with 3
// when its own exception comes back out of a cancelled download.
#include <cstdio>
#include <string>

#include "base/log.h"
#include "formats/locate.h"
#include "weft/error.h"

namespace {
struct Cancelled {};
}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string_view verb = argv[1];
  const uint64_t cancel_after = argc > 3 ? std::strtoull(argv[3], nullptr, 10) : UINT64_MAX;
  const auto progress = [&](std::string_view file, uint64_t done, uint64_t total) {
    std::printf("%lu %lu %s\n", done, total, std::string(file).c_str());
    std::fflush(stdout);
    if (done >= cancel_after) throw Cancelled();
  };
  const auto locate = verb == "pull"        ? weft::pull_model
                      : verb == "tokenizer" ? weft::locate_tokenizer
                                            : weft::locate_model;
  weft::log::show_info();
  try {
    std::puts(locate(argv[2], progress).c_str());
  } catch (const weft::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  } catch (const Cancelled&) {
    return 3;
  }
}
