#pragma once

#include "ptx/lower.h"

namespace weft::port::ptx {

// A line has the constraints, a tab, and the text with \n for a line's end.
inline AsmStatement read_statement(const std::string& line) {
  const size_t tab = line.find('\t');
  AsmStatement statement{.text = line.substr(tab + 1)};
  for (size_t at = 0; (at = statement.text.find("\\n", at)) != std::string::npos;) {
    statement.text.replace(at, 2, "\n");
  }
  for (const std::string& constraint : split(line.substr(0, tab), ' ')) {
    statement.operands.push_back({constraint, "x"});
  }
  return statement;
}

}  // namespace weft::port::ptx
