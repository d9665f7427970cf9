#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/vocabulary.h"

namespace weft {

// The bytes that each token stands for, worked out once. Any id may be asked for.
class TokenDecoder {
 public:
  TokenDecoder(const DecoderSpec& spec, const Vocabulary& vocabulary);

  std::string_view piece(TokenId id) const;
  std::string_view opening_piece(TokenId id) const;
  std::string decode(std::span<const TokenId> tokens) const;

 private:
  std::string pieces_;
  std::vector<uint32_t> offsets_;
  std::vector<bool> is_fallback_byte_;
  LeadingSpace leading_space_;
};

}  // namespace weft
