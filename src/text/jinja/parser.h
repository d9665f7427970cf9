#pragma once

#include <memory>
#include <string_view>

namespace weft::jinja {

struct Program;

// Fails with the line of the first mistake. An unknown filter or test is an error only when it is
// reached. Threads may share the result.
std::shared_ptr<const Program> parse(std::string_view source);

}  // namespace weft::jinja
