#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

// Cuts a stream of text before its first stop string, of which no part ever comes out.
class StopFilter {
 public:
  // Throws Error for a stop string that is empty or is not whole characters.
  explicit StopFilter(const std::vector<std::string>& stop_strings);

  // The text that is now safe to show. Unless `may_stop`, stop strings that end in `characters`
  // are passed over.
  std::string push(std::string_view characters, bool may_stop);

  // What was held back. Text that follows is matched afresh.
  std::string flush();

  const std::optional<std::string>& met() const { return met_; }

 private:
  // Knuth-Morris-Pratt, so a long stop string costs no more for each byte than a short one.
  class Matcher {
   public:
    explicit Matcher(std::string stop);

    // Reads one more byte, and says whether the text now ends in the stop string.
    bool advance(char byte);
    void restart() { matched_ = 0; }
    // The length of the longest start of the stop string that the text ends in.
    size_t matched() const { return matched_; }
    const std::string& stop() const { return stop_; }

   private:
    size_t extend(size_t length, char byte) const;

    std::string stop_;
    std::vector<size_t> borders_;  // By length: the longest shorter start that is also an end.
    size_t matched_ = 0;
  };

  std::vector<Matcher> matchers_;
  std::string held_;  // It may begin a stop string.
  std::optional<std::string> met_;
};

}  // namespace weft
