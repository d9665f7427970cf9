#include "profile_report.h"

#include <fmt/format.h>

#include "base/json.h"

namespace weft::cli {
namespace {

// The operations, then what lies between them, and last the sum.
std::vector<ProfiledOperation> profile_rows(const ProfileReport& report) {
  ProfiledOperation all{.name = "all", .seconds = report.seconds};
  double between = report.seconds;
  for (const ProfiledOperation& one : report.profile.operations) {
    between -= one.seconds;
    all.serial_seconds += one.serial_seconds;
    all.bytes += one.bytes;
    all.operations += one.operations;
    all.least_seconds += one.least_seconds;
  }
  all.serial_seconds += between;
  std::vector<ProfiledOperation> rows = report.profile.operations;
  rows.push_back({.name = "between operations", .seconds = between, .serial_seconds = between});
  rows.push_back(all);
  return rows;
}

}  // namespace

std::string ProfileReport::table(std::string_view phase) const {
  constexpr const char* kLine = "{:<32}{:>7}{:>7}{:>10}{:>8}{:>8}{:>7}{:>7}{:>12}\n";
  const auto percent = [](double share) { return fmt::format("{:.1f}%", 100 * share); };
  const auto whole = [](double value) { return value > 0 ? fmt::format("{:.0f}", value) : ""; };
  std::string text = fmt::format(kLine, phase, "calls", "tasks", "ms", "share", "serial", "GB/s",
                                 "Gop/s", "of ceiling");
  for (const ProfiledOperation& row : profile_rows(*this)) {
    text += fmt::format(kLine, row.name, whole(row.calls),
                        whole(row.calls > 0 ? 1.0 * row.tasks / row.calls : 0),
                        fmt::format("{:.2f}", 1e3 * row.seconds), percent(row.seconds / seconds),
                        percent(row.serial_seconds / seconds), whole(row.bytes / row.seconds / 1e9),
                        whole(row.operations / row.seconds / 1e9),
                        row.least_seconds > 0 ? percent(row.least_seconds / row.seconds) : "");
  }
  const Ceilings& most = profile.ceilings;
  return text + fmt::format("ceilings: {:.1f} GB/s; Gop/s: int8 {:.0f}, bf16 {:.0f}, f32 {:.0f}\n",
                            most.bytes_per_second / 1e9, most.int8_per_second / 1e9,
                            most.bf16_per_second / 1e9, most.f32_per_second / 1e9);
}

std::string ProfileReport::json() const {
  std::vector<std::string> rows;
  for (const ProfiledOperation& row : profile_rows(*this)) {
    rows.push_back(fmt::format(
        R"({{"name":{},"calls":{},"tasks":{},"seconds":{},"serial_seconds":{},"bytes":{},)"
        R"("operations":{},"least_seconds":{}}})",
        quote_json(row.name), row.calls, row.tasks, row.seconds, row.serial_seconds, row.bytes,
        row.operations, row.least_seconds));
  }
  const Ceilings& most = profile.ceilings;
  return fmt::format(
      R"({{"ceilings":{{"bytes_per_second":{},"int8_per_second":{},"bf16_per_second":{},)"
      R"("f32_per_second":{}}},"rows":[{}]}})",
      most.bytes_per_second, most.int8_per_second, most.bf16_per_second, most.f32_per_second,
      fmt::join(rows, ","));
}

}  // namespace weft::cli
