#include "base/error.h"
#include "fuzz/targets.h"
#include "ptx/lower.h"

namespace weft::fuzz {

// Each line is a statement of one function: its constraints, a tab, and its text.
void ptx(std::string_view input) {
  port::ptx::FunctionLowering function;
  for (const std::string& line : port::ptx::split(input, '\n')) {
    const size_t tab = line.find('\t');
    port::ptx::AsmStatement statement{.text = line.substr(tab + 1)};
    std::ranges::replace(statement.text, '\r', '\n');
    for (const std::string& constraint : port::ptx::split(line.substr(0, tab), ' ')) {
      statement.operands.push_back({constraint, "x"});
    }
    const port::ptx::Lowered lowered = function.lower(statement);
    for (const port::ptx::Problem& problem : lowered.problems) {
      WEFT_ASSERT(problem.offset <= statement.text.size());
      WEFT_ASSERT(!problem.is_error || lowered.code.empty());
    }
  }
}

}  // namespace weft::fuzz
