#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "config/check.h"
#include "config/foreign_keys.h"
#include "config/keys.h"
#include "config/nearest_key.h"
#include "config/values.h"

namespace weft {
namespace {

template <class Key>
const Key* find_key(std::span<const Key> keys, std::string_view section, std::string_view name) {
  for (const Key& key : keys) {
    if (key.section == section && key.name == name) return &key;
  }
  return nullptr;
}

bool is_null(const YamlNode& node) { return node.kind == YamlNode::Kind::Null; }

bool asks_for_nothing(const YamlNode& node, const ForeignKey& key) {
  constexpr std::string_view kNothing[] = {"", "false", "no", "off", "0"};
  if (node.kind != YamlNode::Kind::Scalar) return node.children.empty();
  return find_choice(node, kNothing) || find_choice(node, key.harmless);
}

class ConfigReader {
 public:
  ConfigReader(std::string path, Config config)
      : path_(std::move(path)), config_(std::move(config)) {}

  // Warnings wait until the whole file is known to be good, so that an error stands alone.
  Config read() && {
    const YamlNode root = read_yaml_file(path_);
    for (const YamlNode& entry : entries_of(root, "the file")) {
      if (std::ranges::count(kSections, entry.key) > 0) {
        read_section(entry);
      } else if (!entry.key.starts_with("x-")) {  // A place for anchors, as in Compose files.
        read_entry("", entry);
      }
    }
    for (const std::string& warning : warnings_) log::warn(warning);
    return std::move(config_);
  }

 private:
  struct Given {
    int line;
    std::string value;
  };

  const std::vector<YamlNode>& entries_of(const YamlNode& node, std::string_view name) const {
    if (node.kind != YamlNode::Kind::Map && !is_null(node)) {
      fail("{}:{}: {} must hold lines of 'key: value', or null, but holds {}", path_, node.line,
           name, shown(node));
    }
    return node.children;
  }

  void read_section(const YamlNode& section) {
    if (section.key == kGraphSection) config_.graphs.enabled = !is_null(section);
    if (section.key == kDraftSection && is_null(section)) {
      config_.speculative.kind = Speculation::Off;
    }
    for (const YamlNode& entry : entries_of(section, section.key)) read_entry(section.key, entry);
  }

  void read_entry(std::string_view section, const YamlNode& entry) {
    try {
      if (const ConfigKey* key = find_key(config_keys(), section, entry.key)) {
        set(*key, entry);
      } else if (const KeyAlias* alias = find_key(key_aliases(), section, entry.key)) {
        if (alias->retired) warn(entry, fmt::format("{} is now {}", alias->name, alias->real_name));
        set(*find_key(config_keys(), alias->real_section, alias->real_name), entry);
      } else if (const auto* foreign = find_key<ForeignKey>(foreign_, section, entry.key)) {
        pass_over(*foreign, entry);
      } else {
        throw_error(explain_unknown_key(section, entry.key));
      }
    } catch (const Error& error) {
      fail("{}:{}: {}", path_, entry.line, error.what());
    }
  }

  void set(const ConfigKey& key, const YamlNode& entry) {
    if (is_null(entry)) return;
    // Among defaults, only this line can be out of range. Contradictions wait for the flags.
    Config alone;
    key.read(entry, alone);
    check_ranges(alone);
    const std::string value = key.show(alone);
    const Given& first = given_.emplace(&key, Given{entry.line, value}).first->second;
    if (first.value != value) {
      fail("{} is {}, but line {} sets it to {} by another name; keep one", entry.key, value,
           first.line, first.value);
    }
    const std::string warning = key.read(entry, config_);
    if (!warning.empty()) warn(entry, warning);
  }

  void pass_over(const ForeignKey& key, const YamlNode& entry) {
    if (key.refusal.empty()) {
      if (!is_null(entry)) warn(entry, fmt::format("{} has no effect in Weft", key.name));
    } else if (!asks_for_nothing(entry, key)) {
      const bool is_scalar = entry.kind == YamlNode::Kind::Scalar;
      fail("{} is {}, but {}; remove it", key.name, is_scalar ? shown(entry) : "set", key.refusal);
    }
  }

  void warn(const YamlNode& entry, std::string_view message) {
    warnings_.push_back(fmt::format("{}:{}: {}", path_, entry.line, message));
  }

  std::string path_;
  Config config_;
  std::vector<ForeignKey> foreign_ = foreign_keys();
  std::map<const ConfigKey*, Given> given_;
  std::vector<std::string> warnings_;
};

}  // namespace

void read_config_file(const std::string& path, Config& config) {
  config = ConfigReader(path, config).read();
}

}  // namespace weft
