#pragma once

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

#include "base/json.h"

namespace weft {

// The main of a probe that answers each line of JSON with another.
inline int answer_lines(Json (*answer)(const Json&)) try {
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);)
    std::cout << answer(parse_json(line, "the request")).dump() << '\n' << std::flush;
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

}  // namespace weft
