#include "formats/locate.h"
#include "terminal.h"

namespace weft::cli {

void pull(const Config& config) {
  write_output(pull_model(config.model, config.on_download).string() + "\n");
}

}  // namespace weft::cli
