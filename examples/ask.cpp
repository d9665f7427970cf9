// Streams the answer to one question, or answers several in one batch:
//   ask HuggingFaceTB/SmolLM2-135M-Instruct "What is the capital of France?" "What is a loom?"

#include <weft/engine.h>

#include <iostream>
#include <map>

namespace {

weft::Request ask(const char* question) {
  return {.prompt = std::vector<weft::Message>{{"user", question}}, .sampling = {.max_tokens = 60}};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::cerr << "usage: ask MODEL QUESTION...\n";
    return 2;
  }
  weft::Engine engine({.model = argv[1]});

  if (argc == 3) {
    engine.generate(ask(argv[2]), [](const weft::Output& part) {
      std::cout << part.text << std::flush;
      return true;
    });
    std::cout << '\n';
    return 0;
  }

  std::map<weft::RequestId, std::string> answers;
  for (int i = 2; i < argc; ++i) engine.submit(ask(argv[i]));
  while (!engine.idle()) {
    for (const weft::Output& part : engine.step()) answers[part.id] += part.text + part.error;
  }
  for (const auto& [id, answer] : answers) std::cout << answer << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
