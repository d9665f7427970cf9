#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "grammar/grammar_limits.h"

// Runs one function in a process of its own, where it can neither crash this one nor outstay its
// limits. The process is a new run of this program and not a fork: a fork would inherit locks that
// other threads hold, and make every write to the KV cache copy a page.
namespace weft {

using HelperWork = std::string (*)(std::string_view input);

// In a helper, does the work and exits. Otherwise, lets run_helper be called.
void become_helper_if_asked(int argc, char** argv, HelperWork work);

// What the work returns for `input`. Throws Error if it throws, crashes, passes a limit or is
// abandoned; the process is gone by then.
std::string run_helper(std::string_view input, const GrammarLimits& limits,
                       const std::function<bool()>& is_abandoned);

}  // namespace weft
