#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft {

// A piece of a reply. Kinds may come in any order.
struct ReplyPart {
  enum class Kind {
    Content,
    Reasoning,
    Call,       // Begins a call. The text is the tool's whole name.
    Arguments,  // Follows its Call at once. Those of one call join to a JSON object, unless the
                // reply was cut short or the model wrote bad JSON.
  };

  Kind kind = Kind::Content;
  std::string text;  // Never empty.

  bool operator==(const ReplyPart&) const = default;
};

// Joins text to the last part where it goes on from it.
inline void add_part(std::vector<ReplyPart>& parts, ReplyPart::Kind kind, std::string_view text) {
  if (text.empty()) return;
  if (kind == ReplyPart::Kind::Call || parts.empty() || parts.back().kind != kind) {
    parts.push_back({.kind = kind});
  }
  parts.back().text += text;
}

}  // namespace weft
