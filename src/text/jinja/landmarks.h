#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "text/jinja/text.h"

// Finds where the parts of a rendered chat start, from the origins of its bytes.
namespace weft::jinja {

// `without` is the same chat rendered with no generation prompt.
size_t find_generation_prompt(const Text& text, std::string_view without);

// One offset for each role, non-decreasing and at most `end`. A message that has no part of its
// own, because the template drops it or moves it into another turn, gets the offset of the next.
std::vector<size_t> find_messages(const Text& text, std::span<const std::string> roles, size_t end);

}  // namespace weft::jinja
