#include "formats/hub/repository.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "formats/hub/cache.h"
#include "formats/hub/choice.h"
#include "formats/hub/client.h"
#include "formats/hub/fetch.h"
#include "formats/hub/settings.h"
#include "formats/safetensors.h"

namespace weft::hub {
namespace {

namespace fs = std::filesystem;

struct Wanted {
  std::string_view repo;
  std::string_view tag;
  Need need;

  Choice choose(const FileNames& names) const {
    return (need == Need::Tokenizer ? choose_tokenizer : choose_model)(repo, names, tag);
  }
};

// What the cache can offer with no help from the hub.
struct Cached {
  fs::path path;  // Empty if the model would not load.
  Choice choice;
  std::string shortfall;  // What is missing, or may be. Empty if the snapshot is complete.
};

// Names reach the user's terminal, so one that holds a control character is never a candidate.
FileNames names_in(const Listing& listing) {
  const auto is_control = [](unsigned char c) { return c < 0x20 || c == 0x7f; };
  FileNames names;
  for (const auto& [path, file] : listing.files) {
    if (std::ranges::none_of(path, is_control)) names.insert(path);
  }
  return names;
}

fs::path entry_of(const fs::path& snapshot, const Choice& choice) {
  return choice.entry.empty() ? snapshot : snapshot / choice.entry;
}

// With no stored listing, an absent file may not exist or may never have been fetched. This names
// the first such file whose absence would change the model's answers.
std::string file_in_doubt(const Wanted& wanted, const RepoCache& cache, const std::string& commit,
                          const FileNames& present, const Choice& choice) {
  if (!choice.entry.empty()) return wanted.tag.empty() ? "the default quantisation" : "";
  const auto is_settled = [&](const std::string& name) {
    return present.contains(name) || cache.is_known_absent(commit, name);
  };
  if (!is_settled("tokenizer_config.json")) return "tokenizer_config.json";
  if (wanted.need != Need::Tokenizer && !is_settled("generation_config.json")) {
    return "generation_config.json";
  }
  const bool has_inline_template =
      present.contains("tokenizer_config.json") &&
      read_file(cache.snapshot(commit) / "tokenizer_config.json").find("\"chat_template\"") !=
          std::string::npos;
  return has_inline_template || is_settled("chat_template.jinja") ? "" : "chat_template.jinja";
}

Cached inspect_snapshot(const Wanted& wanted, const RepoCache& cache, const std::string& commit) {
  const std::optional<Listing> listing = cache.stored_listing(commit);
  const FileNames names = listing ? names_in(*listing) : cache.files_in_snapshot(commit);
  const auto lacks = [&](const std::string& name) {
    return !names.contains(name) || (listing && !is_ready(cache, commit, listing->files.at(name)));
  };
  const auto lacking = [](const std::string& name) { return "the cache lacks " + name; };

  Cached cached{.choice = wanted.choose(names)};
  for (const std::string& name : cached.choice.required) {
    if (lacks(name)) return {.shortfall = lacking(name)};
  }
  if (cached.choice.needs_shards) {
    for (const std::string& name : safetensors_shards(cache.snapshot(commit))) {
      if (lacks(name)) return {.shortfall = lacking(name)};
    }
  }
  cached.path = entry_of(cache.snapshot(commit), cached.choice);
  for (const std::string& name : cached.choice.extras) {
    if (lacks(name)) cached.shortfall = lacking(name);
  }
  if (!listing) {
    const std::string name = file_in_doubt(wanted, cache, commit, names, cached.choice);
    if (!name.empty()) cached.shortfall = "the cache may lack " + name;
  }
  return cached;
}

Cached inspect_cache(const Wanted& wanted, const RepoCache& cache) {
  try {
    if (const auto commit = cache.main_commit()) return inspect_snapshot(wanted, cache, *commit);
    return {.shortfall = fmt::format("{} holds no snapshot", cache.folder().string())};
  } catch (const Error& error) {
    // The hub may know better: a tag can be newer than the cached listing.
    return {.shortfall = fmt::format("in the cache, {}", error.what())};
  }
}

fs::path use_cached(const Wanted& wanted, const Cached& cached, std::string_view why_not_hub) {
  if (!cached.shortfall.empty()) {
    log::warn(fmt::format("using {} as it is, though {} ({})", wanted.repo, cached.shortfall,
                          why_not_hub));
  }
  log_default(wanted.repo, cached.choice);
  return cached.path;
}

fs::path download(const Wanted& wanted, const RepoCache& cache, Client& client,
                  const Listing& listing, const ProgressCallback& progress) {
  const FileNames names = names_in(listing);
  const Choice choice = wanted.choose(names);
  log_default(wanted.repo, choice);
  cache.store_listing(listing);

  const Fetcher fetcher{.cache = cache,
                        .client = client,
                        .commit = listing.commit,
                        .progress = progress,
                        .rehash_cached = wanted.need == Need::NewestModel};
  for (const std::string& name : choice.extras) fetcher.fetch(listing.files.at(name));
  for (const std::string& name : choice.required) fetcher.fetch(listing.files.at(name));
  if (choice.needs_shards) {
    const FileNames shards = safetensors_shards(cache.snapshot(listing.commit));
    for (const std::string& name : shards) {
      if (!names.contains(name)) {
        fail("{} is missing the shard {}, which its index names", wanted.repo, name);
      }
    }
    for (const std::string& name : shards) fetcher.fetch(listing.files.at(name));
  }
  cache.set_main_commit(listing.commit);
  return entry_of(cache.snapshot(listing.commit), choice);
}

}  // namespace

fs::path obtain(std::string_view repo, std::string_view tag, Need need,
                const ProgressCallback& progress) {
  const Wanted wanted{repo, tag, need};
  const RepoCache cache(cache_folder(), repo);
  if (need == Need::NewestModel && is_offline()) {
    fail("cannot pull {} while HF_HUB_OFFLINE is set; unset it", repo);
  }
  const Cached cached = need == Need::NewestModel ? Cached() : inspect_cache(wanted, cache);
  const bool is_usable = !cached.path.empty();
  if (is_usable && (cached.shortfall.empty() || is_offline())) {
    return use_cached(wanted, cached, "HF_HUB_OFFLINE is set");
  }
  if (is_offline()) {
    fail("{} is not a local path, and HF_HUB_OFFLINE forbids a download: {}", repo,
         cached.shortfall);
  }

  Client client(repo);
  Listing listing;
  try {
    listing = client.newest_listing();
  } catch (const Error& error) {
    if (!is_usable) throw;
    return use_cached(wanted, cached, error.what());
  }
  return download(wanted, cache, client, listing, progress);
}

}  // namespace weft::hub
