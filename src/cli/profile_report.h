#pragma once

#include <string>
#include <string_view>

#include "backend/profile.h"

namespace weft::cli {

// The profile of one phase of a benchmark, which took `seconds` in all.
struct ProfileReport {
  Profile profile;
  double seconds = 0;

  std::string table(std::string_view phase) const;
  std::string json() const;
};

}  // namespace weft::cli
