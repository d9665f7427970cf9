#include "config/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>
#include <cstdlib>

#include "base/error.h"

namespace weft {
namespace {

constexpr size_t kLongestShown = 60;

[[noreturn]] void wrong_kind(const YamlNode& node, std::string_view wanted) {
  fail("{} is {}, but must be {}", node.key, shown(node), wanted);
}

// In lower case and without underscores.
std::string folded(std::string_view text) {
  std::string result;
  for (const unsigned char c : text) {
    if (c != '_') result += static_cast<char>(std::tolower(c));
  }
  return result;
}

std::optional<double> parse_decimal(std::string_view text) {
  const std::string digits = folded(text.substr(text.starts_with('+') ? 1 : 0));
  const char* last = digits.data() + digits.size();
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), last, value);
  if (error != std::errc() || end != last || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::optional<int> parse_whole(std::string_view text) {
  const std::optional<double> value = parse_decimal(text);
  if (!value || *value != std::floor(*value) || std::abs(*value) > INT_MAX) return std::nullopt;
  return static_cast<int>(*value);
}

}  // namespace

std::string shown(std::string_view text) {
  std::string result = "'";
  for (const unsigned char c : text.substr(0, kLongestShown)) {
    result += c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", c);
  }
  return result + (text.size() > kLongestShown ? "...'" : "'");
}

std::string shown(const YamlNode& node) {
  if (node.kind == YamlNode::Kind::Scalar) return shown(node.text);
  if (node.kind == YamlNode::Kind::Null) return "null";
  return node.kind == YamlNode::Kind::List ? "a list" : "a section";
}

bool as_bool(const YamlNode& node) {
  constexpr std::string_view kFalseAndTrue[] = {"false", "true", "no", "yes",
                                                "off",   "on",   "0",  "1"};
  const std::optional<size_t> index = find_choice(node, kFalseAndTrue);
  if (!index) wrong_kind(node, "true or false");
  return *index % 2 == 1;
}

int as_int(const YamlNode& node) {
  const std::optional<int> value = parse_whole(node.text);
  if (!value) wrong_kind(node, "a whole number of up to nine digits");
  return *value;
}

double as_double(const YamlNode& node) {
  const std::optional<double> value = parse_decimal(node.text);
  if (!value) wrong_kind(node, "a number such as 0.5");
  return *value;
}

uint64_t as_bytes(const YamlNode& node) {
  const std::optional<uint64_t> value = parse_bytes(node.text);
  if (!value) wrong_kind(node, "a number of bytes, or a size such as 512M or 10G");
  return *value;
}

std::vector<int> as_ints(const YamlNode& node) {
  const bool is_list = node.kind == YamlNode::Kind::List;
  std::vector<int> values;
  for (const YamlNode& item : is_list ? std::span(node.children) : std::span(&node, 1)) {
    const std::optional<int> value = parse_whole(item.text);
    if (!value) {
      fail("{} holds {}, but must be a list of whole numbers, such as [8, 16]", node.key,
           shown(item));
    }
    values.push_back(*value);
  }
  return values;
}

std::string as_path(const YamlNode& node) {
  const auto is_control = [](unsigned char c) { return c < ' '; };
  if (node.kind != YamlNode::Kind::Scalar || std::ranges::any_of(node.text, is_control)) {
    wrong_kind(node, "a name on one line");
  }
  if (node.text.starts_with('$')) wrong_kind(node, "written out: only ~ is expanded");
  return expand_home(node.text);
}

std::optional<size_t> find_choice(const YamlNode& node, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, folded(node.text), folded);
  if (found == names.end()) return std::nullopt;
  return found - names.begin();
}

size_t as_choice(const YamlNode& node, std::span<const std::string_view> names) {
  const std::optional<size_t> index = find_choice(node, names);
  if (!index) {
    fail("{} is {}, but Weft has only {} and {}", node.key, shown(node),
         fmt::join(names.first(names.size() - 1), ", "), names.back());
  }
  return *index;
}

std::optional<uint64_t> parse_bytes(std::string_view text) {
  const size_t number_end = text.find_last_of("0123456789") + 1;
  const std::optional<double> number = parse_decimal(text.substr(0, number_end));
  std::string unit = folded(text.substr(number_end));
  unit.erase(0, unit.find_first_not_of(' '));
  if (unit.ends_with('b')) unit.pop_back();
  if (unit.size() == 2 && unit[1] == 'i') unit.pop_back();
  const size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit) + 1;
  if (!number || unit.size() > 1 || (power == 0 && !unit.empty())) return std::nullopt;
  if (power == 0 && *number != std::floor(*number)) return std::nullopt;
  const double bytes = std::ldexp(*number, 10 * static_cast<int>(power));
  if (bytes < 0 || bytes > 0x1p62) return std::nullopt;
  return static_cast<uint64_t>(bytes);
}

std::string expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const char* home = std::getenv("HOME");
  if (path != "~" && !path.starts_with("~/")) fail("cannot expand '{}'; write it in full", path);
  if (!home || !*home) fail("cannot expand '{}', as HOME is not set; write it in full", path);
  return home + path.substr(1);
}

}  // namespace weft
