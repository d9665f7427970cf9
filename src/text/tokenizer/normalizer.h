#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "text/tokenizer/pattern.h"
#include "text/tokenizer/traced_text.h"

namespace weft {

// Rewrites the text between added tokens before it is split into words.
class Normalizer {
 public:
  struct Nfc {};
  struct Prepend {
    std::string prefix;
  };
  struct Replace {
    Pattern pattern;
    std::string replacement;
  };
  using Step = std::variant<Nfc, Prepend, Replace>;

  void add(Step step);

  // Calls `use` with the result, unless that is empty.
  void apply(const TracedView& text, const std::function<void(const TracedView&)>& use) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace weft
