#include "config/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "config/values.h"

namespace weft {
namespace {

constexpr size_t kLargestYamlFile = 1 << 20;
constexpr size_t kLargestYamlTree = 32 << 20;
constexpr size_t kDeepestYaml = 32;

size_t tree_bytes(const YamlNode& node) {
  size_t bytes = sizeof node + node.key.size() + node.text.size();
  for (const YamlNode& child : node.children) bytes += tree_bytes(child);
  return bytes;
}

// Builds from events, because yaml-cpp's own tree has no merge keys, takes a key twice, and lets
// an alias hold itself.
class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string path) : path_(std::move(path)) {}

  int last_line() const { return last_line_; }
  YamlNode take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma, the parser gives empty documents for ever.
    if (mark.pos == document_start_) refuse(mark.line + 1, "this is not valid YAML");
    document_start_ = mark.pos;
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(counted({.line = mark.line + 1}), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                const std::string& text) override {
    add(counted({.kind = Kind::Scalar, .line = mark.line + 1, .text = text}), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) refuse(mark.line + 1, "this alias is inside its own anchor");
    YamlNode copy = anchors_[anchor];
    copy.line = mark.line + 1;
    add(counted(std::move(copy)), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Kind::List, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Kind::Map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  using Kind = YamlNode::Kind;

  struct Open {
    YamlNode node;  // A map's children are keys and values in turn, until it closes.
    YAML::anchor_t anchor;
  };

  [[noreturn]] void refuse(int line, std::string_view problem) const {
    fail("{}:{}: {}", path_, line, problem);
  }

  YamlNode counted(YamlNode node) {
    last_line_ = std::max(last_line_, node.line);
    bytes_ += tree_bytes(node);
    if (bytes_ > kLargestYamlTree) refuse(node.line, "too many values, once aliases are expanded");
    return node;
  }

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() == kDeepestYaml) {
      refuse(mark.line + 1, fmt::format("values are nested more than {} deep", kDeepestYaml));
    }
    YamlNode node = counted({.kind = kind, .line = mark.line + 1});
    open_.push_back({std::move(node), anchor});
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    if (done.node.kind == Kind::Map) done.node.children = entries(done.node.children);
    add(std::move(done.node), done.anchor);
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = counted(node);
    if (!open_.empty()) {
      open_.back().node.children.push_back(std::move(node));
    } else if (root_.kind == Kind::Null) {
      root_ = std::move(node);
    } else if (node.kind != Kind::Null) {
      refuse(node.line, "a second document starts here; remove the --- or mend the indentation");
    }
  }

  std::vector<YamlNode> entries(std::vector<YamlNode>& keys_and_values) const {
    std::vector<YamlNode> own;
    std::vector<YamlNode> merged;
    std::map<std::string, int> lines;
    for (size_t i = 0; i + 1 < keys_and_values.size(); i += 2) {
      const YamlNode& key = keys_and_values[i];
      YamlNode& value = keys_and_values[i + 1];
      if (key.kind != Kind::Scalar) refuse(key.line, "a key must be a name, not " + shown(key));
      if (const auto [first, is_new] = lines.emplace(key.text, key.line); !is_new) {
        refuse(key.line, fmt::format("{} is already on line {}", shown(key), first->second));
      }
      value.key = key.text;
      value.line = key.line;
      if (key.text != "<<") {
        own.push_back(std::move(value));
      } else if (value.kind == Kind::List) {
        merged = std::move(value.children);
      } else {
        merged.push_back(std::move(value));
      }
    }
    // The map's own keys win, and then those of the earlier source.
    for (YamlNode& source : merged) {
      if (source.kind != Kind::Map) refuse(source.line, "<< merges keys, not " + shown(source));
      for (YamlNode& entry : source.children) {
        if (lines.emplace(entry.key, entry.line).second) own.push_back(std::move(entry));
      }
    }
    return own;
  }

  std::string path_;
  YamlNode root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  size_t bytes_ = 0;
  int document_start_ = -1;
  int last_line_ = 1;
};

std::string with_unix_line_ends(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!text.substr(i).starts_with("\r\n")) result += text[i] == '\r' ? '\n' : text[i];
  }
  return result;
}

// yaml-cpp reads some lines that are indented with tabs into the wrong section, and takes the
// no-break spaces of a web page for letters.
void refuse_false_spaces(const std::string& path, const std::string& text) {
  std::istringstream lines(text);
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    const size_t start = line.find_first_not_of(" \t");
    if (start == line.npos || line[start] == '#') continue;
    if (line[0] == '{') return;  // JSON, where indentation means nothing.
    if (line.find('\t') < start) fail("{}:{}: indent with spaces, not tabs", path, number);
    if (line.find("\u00a0") < line.find_first_of("#'\"")) {
      fail("{}:{}: this line has a no-break space; type an ordinary one", path, number);
    }
  }
}

}  // namespace

YamlNode read_yaml_file(const std::string& path) {
  std::error_code no_size;
  if (std::filesystem::file_size(path, no_size) > kLargestYamlFile && !no_size) {
    fail("{} is over 1 MiB, too large to be a file of settings", path);
  }
  const std::string text = with_unix_line_ends(read_text_file(path));
  if (text.find('\0') != text.npos) fail("{} is not text; save it as UTF-8", path);
  refuse_false_spaces(path, text);

  // yaml-cpp lets an open quote swallow the rest of a file, unless that ends in mid-line.
  std::istringstream stream(text + "\n#");
  TreeBuilder builder(path);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    // What was left open shows only at the end, far from the mistake.
    const bool at_end = std::cmp_greater_equal(error.mark.pos, text.size()) || error.mark.is_null();
    fail("{}:{}: this is not valid YAML ({}); check the indentation, colons and quotes", path,
         at_end ? builder.last_line() : error.mark.line + 1, error.msg);
  }
  return builder.take_root();
}

}  // namespace weft
