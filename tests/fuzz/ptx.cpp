#include "base/error.h"
#include "fuzz/targets.h"
#include "support/ptx_line.h"

namespace weft::fuzz {

// Each line is a statement of one function.
void ptx(std::string_view input) {
  port::ptx::FunctionLowering function;
  for (const std::string& line : port::ptx::split(input, '\n')) {
    const port::ptx::AsmStatement statement = port::ptx::read_statement(line);
    const port::ptx::Lowered lowered = function.lower(statement);
    for (const port::ptx::Problem& problem : lowered.problems) {
      WEFT_ASSERT(problem.offset <= statement.text.size());
      WEFT_ASSERT(!problem.is_error || lowered.code.empty());
    }
  }
}

}  // namespace weft::fuzz
