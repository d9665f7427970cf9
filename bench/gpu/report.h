#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "base/json.h"
#include "timing.h"

namespace weft::bench {

// Prints each line as it is measured, and keeps the JSON file up to date with it.
class Report {
 public:
  Report(const Options& options, const std::string& device);

  // `facts` tell peer.py how to run the same case.
  void add(const std::string& table, const std::string& label, const Timing& timing,
           const Work& work, Json facts, const std::string& note = "");

 private:
  std::string path_;
  double bandwidth_;  // Bytes a second, or 0 if unknown.
  Json all_;
};

}  // namespace weft::bench
