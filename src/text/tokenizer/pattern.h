#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace weft {

// What a normalizer or pre-tokenizer looks for: fixed text, or a regular expression in
// Oniguruma's dialect, which PCRE2 runs. Threads may share one.
class Pattern {
 public:
  static Pattern literal(std::string_view text);

  // Refuses syntax to which the two libraries give different meanings.
  static Pattern regex(std::string_view expression);

  // Visits the matches in valid UTF-8 from left to right. `visit` may itself use patterns.
  void for_each_match(std::string_view text,
                      const std::function<void(size_t begin, size_t end)>& visit) const;

 private:
  struct Compiled;

  std::string source_;
  std::shared_ptr<const Compiled> compiled_;  // Null for fixed text.
};

}  // namespace weft
