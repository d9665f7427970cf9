#include <fmt/core.h>

#include <map>
#include <set>

#include "ptx/lower.h"
#include "ptx/table.h"
#include "ptx/text.h"

namespace weft::port::ptx {
namespace {

constexpr const char* kIntroduction = R"(# Inline PTX in weft-port

weft-port migrates these {} opcodes to both SYCL and HIP. Any other opcode or modifier is an error.
`weft-port --ptx-coverage` prints this page from the table in port/ptx/table.cpp.

An instruction becomes a call into `<weft_port/ptx.h>`, with its modifiers as they were written:

```cpp
asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
weft_ptx::out(pair) = weft_ptx::cvt<"rn.f16x2.f32">(high, low);
```

## Behaviour

- Each operand is evaluated once, and the instruction decides its type. The constraints are `h`,
  `r`, `l`, `f`, `d` and `n`.
- Registers that are declared outside braces last to the end of the function. The carry flag lasts
  across functions too, in 1 KiB of shared memory. A branch and its label must share a statement.
- Rounding modes, `.ftz` and `.sat` are exact. `.approx` forms meet the specified bounds, but need
  not give the bits of an NVIDIA GPU.
- `cp.async` copies at once. Cache hints, prefetches, `nanosleep` and `griddepcontrol` do nothing.
- Instructions that take a lane mask, and the matrix instructions, trap unless a warp has 32 lanes.
  On SYCL the matrix instructions take 12 KiB of shared memory.
- `trap` fails the launch. On SYCL the thread runs on to its end.

## Instructions

Modifiers come in any order, and types in the order shown. `a/b` is a choice, and `[a]` is optional.

| In operands | Meaning |
|---|---|
| `=` | The destination. `=T/pred` may also write a predicate. |
| `T`, `U`, `V` | The instruction's first, second and third type. |
| `wide`, `half`, `quarter` | Twice, a half and a quarter of the width of `T`. |
| `{{2}}`, `{{v}}` | A vector of two, or of the length that a modifier gives. |
| `[a]`, `[global]` | An address in the instruction's space, or in global memory. |
| `const`, `label` | A constant or an `"n"` operand; a label. |
| `part`, `halves`, `bytes` | 32 bits with a selector such as `.b1`, `.h10` or `.b3210`. `-` allows a sign. |
| `?` | May be left out. `L2::cache_hint` adds a last operand, the policy. |

| Instruction | Modifiers | Operands | Warning |
|---|---|---|---|
)";

// A bar would end the table's cell.
std::string cell(const std::string& text) {
  return text.empty() ? "" : "`" + join(split(text, '|'), "/") + "`";
}

}  // namespace

std::string coverage_page() {
  std::set<std::string> opcodes;
  std::map<std::string, std::string> lines;
  for (const Row& row : rows()) {
    opcodes.insert(split(row.name, '.')[0]);
    lines[row.name] += fmt::format("| {} | {} | {} | {} |\n", cell(row.name), cell(row.modifiers),
                                   cell(row.operands), row.warning);
  }
  std::string page = fmt::format(kIntroduction, opcodes.size());
  for (const auto& [name, text] : lines) page += text;

  page += "\n## Special registers\n\n| Register | Warning |\n|---|---|\n";
  for (const SpecialRegister& special : special_registers()) {
    page += fmt::format("| {} | {} |\n", cell(special.name), special.warning);
  }
  page += "\n## Not migrated\n\n| Instruction | Reason | Remedy |\n|---|---|---|\n";
  for (const Refusal& refusal : refusals()) {
    page += fmt::format("| {} | {} | {} |\n", cell(refusal.words), refusal.reason, refusal.remedy);
  }
  return page;
}

}  // namespace weft::port::ptx
