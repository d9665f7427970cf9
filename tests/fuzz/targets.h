#pragma once

#include <string_view>

// Each takes any bytes, and may throw Error. Any other exception, a failed assertion, a sanitizer's
// report or a hang is a fault. seeds.py shows the form of each input.
namespace weft::fuzz {

void gguf(std::string_view input);
void safetensors(std::string_view input);
void tokenizer(std::string_view input);
void jinja(std::string_view input);
void tool_calls(std::string_view input);
void configuration(std::string_view input);
void request(std::string_view input);
void ptx(std::string_view input);

// Cuts off the first part of an input that has several.
inline std::string_view take_part(std::string_view& input) {
  constexpr std::string_view kSeparator = "\n--8<--\n";
  const std::string_view part = input.substr(0, input.find(kSeparator));
  input.remove_prefix(std::min(input.size(), part.size() + kSeparator.size()));
  return part;
}

}  // namespace weft::fuzz
