// Shows weft-port's PTX table and lowering without Clang. Fields are separated by tabs.
//
//   ptx_probe table   prints the rows, the special registers and the refusals
//   ptx_probe lower   reads an asm statement from each line: its constraints, and its text with \n
//                     for a line's end. It prints "ok" and each instruction's row and modifiers, or
//                     "error" and the first one's offset, message and remedy.
#include <iostream>

#include "ptx/lower.h"
#include "support/ptx_line.h"

namespace weft::port::ptx {
namespace {

void print_line(const Words& fields) { std::cout << join(fields, "\t") << '\n'; }

void print_table() {
  for (const Row& row : rows()) {
    print_line({"row", row.name, row.modifiers, row.operands, row.warning});
  }
  for (const SpecialRegister& special : special_registers()) {
    print_line({"register", special.name, special.warning});
  }
  for (const Refusal& refusal : refusals()) {
    print_line({"refusal", refusal.words, refusal.reason, refusal.remedy});
  }
}

Words describe(const Lowered& lowered) {
  for (const Problem& problem : lowered.problems) {
    if (!problem.is_error) continue;
    return {"error", std::to_string(problem.offset), problem.message, problem.remedy};
  }
  Words fields = {lowered.code.empty() ? "no code" : "ok"};
  for (const Match& form : lowered.forms) {
    fields.push_back(std::to_string(form.row - rows().data()) + " " + join(form.modifiers, " "));
  }
  return fields;
}

}  // namespace
}  // namespace weft::port::ptx

int main(int argc, char** argv) {
  using namespace weft::port::ptx;
  const std::string_view command = argc == 2 ? argv[1] : "";
  if (command == "table") {
    print_table();
  } else if (command == "lower") {
    for (std::string line; std::getline(std::cin, line);) {
      print_line(describe(FunctionLowering().lower(read_statement(line))));
    }
  } else {
    std::cerr << "usage: ptx_probe table|lower\n";
    return 2;
  }
}
