#pragma once

#include <string_view>

// Lines on stderr. WEFT_LOG (debug, info, warn or off) overrides the level.
namespace weft::log {

// Only warnings are shown until a program asks for more.
void show_info();

void debug(std::string_view message);
void info(std::string_view message);
void warn(std::string_view message);

}  // namespace weft::log
