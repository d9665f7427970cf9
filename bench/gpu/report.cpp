#include "report.h"

#include <cstdio>
#include <fstream>

#include "base/error.h"

namespace weft::bench {
namespace {

// In GB/s, by the name that the driver gives.
int data_sheet_bandwidth(const std::string& device) {
  constexpr std::pair<const char*, int> kKnown[] = {
      {"H100 80GB HBM3", 3350}, {"H100 PCIe", 2000},      {"H200", 4800},
      {"A100-SXM4-80GB", 2039}, {"A100-SXM4-40GB", 1555}, {"L40S", 864},
  };
  for (const auto& [name, bandwidth] : kKnown) {
    if (device.find(name) != std::string::npos) return bandwidth;
  }
  return 0;
}

}  // namespace

Report::Report(const Options& options, const std::string& device)
    : path_(options.json),
      bandwidth_(1e9 * (options.bandwidth > 0 ? options.bandwidth : data_sheet_bandwidth(device))),
      all_{{"device", device}, {"bandwidth", bandwidth_}, {"lines", Json::array()}} {
  fmt::print("{}\n", device);
  if (bandwidth_ > 0) {
    fmt::print("Shares are of {:.0f} GB/s. ", bandwidth_ / 1e9);
  } else {
    fmt::print("Give --bandwidth for shares of it. ");
  }
  fmt::print("Times are medians, and the spread is their whole range.\n");
  fmt::print("\n{:<58}{:>11}{:>7}{:>10}{:>8}{:>7}{:>9}\n", "", "us", "spread", "tokens/s", "GB/s",
             "share", "TFLOP/s");
}

void Report::add(const std::string& table, const std::string& label, const Timing& timing,
                 const Work& work, Json facts, const std::string& note) {
  const double seconds = timing.median;
  const double rate = work.bytes / seconds;
  fmt::print("{:<18}{:<40}{:>11.1f}{:>6.0f}%{:>10}{:>8.0f}{:>7}{:>9.1f}{}{}\n", table, label,
             seconds * 1e6, 100 * (timing.most - timing.least) / seconds,
             work.tokens > 0 ? fmt::format("{:.1f}", work.tokens / seconds) : "", rate / 1e9,
             bandwidth_ > 0 ? fmt::format("{:.1f}%", 100 * rate / bandwidth_) : "",
             work.flops / seconds / 1e12, note.empty() ? "" : "  ", note);
  std::fflush(stdout);

  if (path_.empty()) return;
  facts.update({{"table", table},
                {"label", label},
                {"seconds", seconds},
                {"least_seconds", timing.least},
                {"most_seconds", timing.most},
                {"tokens", work.tokens},
                {"bytes", work.bytes},
                {"flops", work.flops}});
  all_["lines"].push_back(std::move(facts));
  if (!(std::ofstream(path_) << all_ << std::flush)) fail("cannot write --json {}", path_);
}

}  // namespace weft::bench
