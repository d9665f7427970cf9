#include "formats/hub/listing.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"

namespace weft::hub {
namespace {

constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;
constexpr int kStoredFormat = 1;

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

bool stays_inside(const std::string& path) {
  const std::string framed = "/" + path + "/";
  const auto has = [&](auto part) { return framed.find(part) != std::string::npos; };
  return !has("//") && !has("/./") && !has("/../") && !has('\0');
}

// Null if `object` is no object or lacks the key.
const Json& member(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

void add_file(Listing& listing, const std::string& path, const Json& size, const Json& git_sha1,
              const Json& lfs_sha256, const Json& xet_hash, std::string_view origin) {
  if (!stays_inside(path)) fail("{} has the unsafe file name '{:.200}'", origin, path);
  if (!size.is_number_unsigned() || size.get<int64_t>() < 0) {
    fail("{} gives no valid size for {:.200}", origin, path);
  }
  RepoFile file{.path = path,
                .size = size.get<uint64_t>(),
                .git_sha1 = text_of(git_sha1),
                .lfs_sha256 = text_of(lfs_sha256),
                .xet_hash = text_of(xet_hash)};
  if (file.blob_name().starts_with("****")) {
    listing.hashes_withheld = true;
    return;
  }
  if (!is_hex(file.git_sha1, kSha1Digits) ||
      (!lfs_sha256.is_null() && !is_hex(file.lfs_sha256, kSha256Digits))) {
    fail("{} gives no valid hash for {:.200}", origin, path);
  }
  if (!is_hex(file.xet_hash, kSha256Digits)) file.xet_hash.clear();
  listing.files[path] = std::move(file);
}

}  // namespace

bool is_commit(std::string_view text) { return is_hex(text, kSha1Digits); }

std::string parse_commit(std::string_view json, std::string_view origin) {
  std::string commit = text_of(member(parse_json(json, origin), "sha"));
  if (!is_commit(commit)) fail("{} gives the invalid commit '{:.100}'", origin, commit);
  return commit;
}

void add_tree_page(Listing& listing, std::string_view json, std::string_view origin) {
  const Json page = parse_json(json, origin);
  if (!page.is_array()) fail("{} is not a list of files", origin);
  for (const Json& entry : page) {
    if (text_of(member(entry, "type")) != "file") continue;
    add_file(listing, text_of(member(entry, "path")), member(entry, "size"), member(entry, "oid"),
             member(member(entry, "lfs"), "oid"), member(entry, "xetHash"), origin);
  }
}

std::string to_stored_form(const Listing& listing) {
  std::string entries;
  for (const auto& [path, file] : listing.files) {
    entries += fmt::format(R"({}  {}: {{"size": {}, "blob_id": "{}")", entries.empty() ? "" : ",\n",
                           Json(path).dump(), file.size, file.git_sha1);
    if (!file.lfs_sha256.empty()) {
      entries += fmt::format(R"(, "lfs_sha256": "{}", "lfs_size": {})", file.lfs_sha256, file.size);
    }
    if (!file.xet_hash.empty()) entries += fmt::format(R"(, "xet_hash": "{}")", file.xet_hash);
    entries += '}';
  }
  return fmt::format("{{\"format_version\": {}, \"files\": {{\n{}\n}}}}\n", kStoredFormat, entries);
}

void add_stored_form(Listing& listing, std::string_view json, std::string_view origin) {
  const Json stored = parse_json(json, origin);
  const Json& files = member(stored, "files");
  if (member(stored, "format_version") != kStoredFormat || !files.is_object()) {
    fail("{} is in an unknown format", origin);
  }
  for (auto entry = files.begin(); entry != files.end(); ++entry) {
    add_file(listing, entry.key(), member(*entry, "size"), member(*entry, "blob_id"),
             member(*entry, "lfs_sha256"), member(*entry, "xet_hash"), origin);
  }
}

}  // namespace weft::hub
