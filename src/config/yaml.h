#pragma once

#include <string>
#include <vector>

namespace weft {

// A YAML value as plain data, with aliases and merge keys resolved.
struct YamlNode {
  enum class Kind { Null, Scalar, List, Map };

  Kind kind = Kind::Null;
  int line = 1;                    // In a map, the key's.
  std::string key;                 // In a map, where it is unique.
  std::string text;                // Of a scalar, with or without quotes.
  std::vector<YamlNode> children;  // Of a list or a map, in the file's order.
};

// The file's one document, which is Null if it has none. Errors begin "path:line: ". Memory and
// depth are bounded, whatever the aliases do.
YamlNode read_yaml_file(const std::string& path);

}  // namespace weft
