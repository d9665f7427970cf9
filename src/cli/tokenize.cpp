#include <fmt/format.h>

#include "formats/gguf.h"
#include "formats/locate.h"
#include "terminal.h"
#include "text/tokenizer.h"

namespace weft::cli {

void tokenize(const Config& config, const TokenizeOptions& options) {
  const std::string text = read_input(options.input);
  const std::filesystem::path path = locate_tokenizer(config.model, config.on_download);
  const Tokenizer tokenizer = std::filesystem::is_directory(path)
                                  ? Tokenizer::from_folder(path)
                                  : Tokenizer::from_gguf(GgufFile(path));
  const std::vector<TokenId> tokens =
      tokenizer.encode(text, {.add_special_tokens = !options.no_special});
  write_output(options.json ? fmt::format("{{\"tokens\":[{}],\"count\":{}}}\n",
                                          fmt::join(tokens, ","), tokens.size())
                            : fmt::format("{}\n", fmt::join(tokens, " ")));
}

}  // namespace weft::cli
