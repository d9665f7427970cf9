#include "text/tokenizer/spec.h"

#include <algorithm>

#include "base/error.h"

namespace weft {

MergeSpec split_merge(std::string_view merge) {
  const size_t space = merge.find(' ', 1);
  if (space == std::string_view::npos) {
    fail("the merge '{}' is not two tokens with a space between them", merge);
  }
  return {merge.substr(0, space), merge.substr(space + 1)};
}

void make_control(TokenizerSpec& spec, TokenId id) {
  if (spec.tokens[id].kind == TokenKind::kUnused) return;
  spec.tokens[id].kind = TokenKind::kControl;
  if (std::ranges::count(spec.added_tokens, id, &AddedToken::id) == 0) {
    spec.added_tokens.push_back({.id = id});
  }
}

std::optional<TokenId> find_token(const TokenizerSpec& spec, std::string_view text) {
  for (size_t id = 0; id < spec.tokens.size(); ++id) {
    const TokenSpec& token = spec.tokens[id];
    if (token.text == text && token.kind != TokenKind::kUnused) return static_cast<TokenId>(id);
  }
  return std::nullopt;
}

}  // namespace weft
