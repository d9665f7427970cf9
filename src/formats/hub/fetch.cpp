#include "formats/hub/fetch.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"

namespace weft::hub {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kReportInterval{50};

std::optional<uint64_t> size_of(const fs::path& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  return error ? std::nullopt : std::optional(size);
}

// Passes on one file's progress at a pace fit for a terminal. `done == total` comes once, last.
class Reporter {
 public:
  Reporter(const ProgressCallback& progress, const RepoFile& file)
      : progress_(progress), file_(file) {}

  void update(uint64_t done) {
    if (!progress_ || file_.size == 0 || Clock::now() < next_) return;
    has_reported_ = true;
    progress_(file_.path, std::min(done, file_.size - 1), file_.size);
    next_ = Clock::now() + kReportInterval;
  }

  void finish() const {
    if (has_reported_) progress_(file_.path, file_.size, file_.size);
  }

 private:
  const ProgressCallback& progress_;
  const RepoFile& file_;
  Clock::time_point next_;
  bool has_reported_ = false;
};

bool has_right_hash(const fs::path& path, const RepoFile& file, const ProgressCallback& progress) {
  if (size_of(path) != file.size) return false;
  Checksum checksum(file);
  Reporter reporter(progress, file);
  checksum.add_file(path, [&] { reporter.update(checksum.size()); });
  reporter.finish();
  return checksum.matches();
}

}  // namespace

bool is_ready(const RepoCache& cache, const std::string& commit, const RepoFile& file) {
  if (const auto size = size_of(cache.snapshot(commit) / file.path)) {
    const bool is_weights = file.path.ends_with(".safetensors") || file.path.ends_with(".gguf");
    if (*size == file.size || (!is_weights && *size > 0)) return true;
  }
  if (size_of(cache.blob(file)) != file.size) return false;
  cache.link(commit, file);
  return true;
}

void Fetcher::fetch(const RepoFile& file) const {
  const fs::path place = cache.snapshot(commit) / file.path;
  const bool was_present = size_of(place).has_value();
  const bool looks_right = is_ready(cache, commit, file);
  if (looks_right && (!rehash_cached || has_right_hash(place, file, progress))) return;
  const bool is_damaged = was_present || looks_right;
  if (is_damaged) {
    log::warn(fmt::format("the cached {} differs from the hub's; replacing it", file.path));
  }

  Reporter reporter(progress, file);
  const fs::path shared_partial = cache.blob(file).native() + ".incomplete";
  bool has_waited = false;
  const BlobLock lock(cache.lock_file(file), [&] {
    if (!std::exchange(has_waited, true)) {
      log::info(fmt::format("waiting for another download of {}", file.path));
    }
    reporter.update(size_of(shared_partial).value_or(0));
  });
  if (!is_damaged && is_ready(cache, commit, file)) {
    reporter.finish();
    return;
  }

  PartialBlob partial(lock.is_held() ? shared_partial : private_name(cache.blob(file)), file,
                      [&] { reporter.update(0); });
  const auto attempt = [&] {
    client.download(commit, file, partial, [&] { reporter.update(partial.size()); });
    if (partial.finish(cache.blob(file))) return true;
    partial.clear();
    return false;
  };
  // The first attempt may have built on a corrupt leftover.
  for (int attempts = 1; !attempt(); ++attempts) {
    if (attempts == 2) {
      fail(
          "{} arrived twice with another size or hash than the hub lists; check HF_ENDPOINT and "
          "proxies",
          file.path);
    }
    log::info(fmt::format("{} failed its check; downloading it again", file.path));
  }
  cache.link(commit, file);
  reporter.finish();
}

}  // namespace weft::hub
