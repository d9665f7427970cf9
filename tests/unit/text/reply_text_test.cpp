#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <utility>

#include "support/expect_error.h"
#include "text/reply/reply_parser.h"
#include "text/utf8.h"
#include "tokenizer_files.h"

namespace weft {
namespace {

using testing::ElementsAre;
using Strings = std::vector<std::string>;

// A parser with no format, which gives only content.
class TextStream {
 public:
  TextStream(const Tokenizer& tokenizer, const Strings& stops, bool is_reply)
      : parser_(tokenizer, rules(stops, is_reply)) {}

  std::string push(TokenId token) {
    parser_.push(token, parts_);
    return take();
  }

  std::string finish() {
    parser_.finish(parts_);
    return take();
  }

  bool stopped() const { return parser_.stopped(); }

 private:
  static ReplyRules rules(const Strings& stops, bool is_reply) {
    return {.start = is_reply ? ReplyStart::Fresh : ReplyStart::Continued, .stop = stops};
  }

  std::string take() { return parts_.empty() ? "" : std::exchange(parts_, {})[0].text; }

  ReplyParser parser_;
  std::vector<ReplyPart> parts_;
};

class ReplyTextTest : public testing::Test {
 protected:
  // What each token gives, and then what finish gives.
  Strings stream(const std::vector<TokenId>& tokens, const Strings& stops = {},
                 bool strip_leading_space = false) {
    TextStream output(tokenizer, stops, strip_leading_space);
    Strings pieces;
    pieces.reserve(tokens.size() + 1);
    for (const TokenId token : tokens) pieces.push_back(output.push(token));
    pieces.push_back(output.finish());
    stopped = output.stopped();
    return pieces;
  }

  const Tokenizer tokenizer = tiny_tokenizer();
  bool stopped = false;
};

TEST_F(ReplyTextTest, ACharacterSplitOverTokensComesOutWhole) {
  EXPECT_THAT(stream({0xf0, 0x9f, 0xa6, 0x99, kAb}), ElementsAre("", "", "", "🦙", "ab", ""));
}

TEST_F(ReplyTextTest, ABrokenCharacterIsReplacedAsSoonAsThatIsCertain) {
  EXPECT_THAT(stream({0xe2, 0x82, kAb, 0xff, 0xc3}),
              ElementsAre("", "", "\ufffdab", "\ufffd", "", "\ufffd"));
}

TEST_F(ReplyTextTest, NoPartOfAStopStringThatSpansTokensComesOut) {
  EXPECT_THAT(stream({kAb, kSpace, kAa, kAb}, {"b a"}), ElementsAre("a", "", "", "", ""));
  EXPECT_TRUE(stopped);
}

TEST_F(ReplyTextTest, TextThatOnlyBeganLikeAStopStringIsReleased) {
  EXPECT_THAT(stream({kAb, kSpace, kLetterB}, {"b a"}), ElementsAre("a", "", "b ", "b"));
  EXPECT_FALSE(stopped);
}

TEST_F(ReplyTextTest, ControlTokensAndPaddingGiveNoTextButOtherAddedTokensDo) {
  EXPECT_THAT(stream({kBos, kThink, kTinySize, kEos}), ElementsAre("", "<think>", "", "", ""));
}

TEST_F(ReplyTextTest, OnlyAReplyLosesItsFirstSpace) {
  EXPECT_THAT(stream({kBos, kSpaceAb, kSpaceAb}, {}, true), ElementsAre("", "ab", " ab", ""));
  EXPECT_THAT(stream({kSpace, kSpaceAb}, {}, true), ElementsAre("", " ab", ""));
  EXPECT_THAT(stream({kSpaceAb}, {}, false), ElementsAre(" ab", ""));
}

TEST_F(ReplyTextTest, RefusesAStopStringThatIsEmptyOrHalfACharacter) {
  EXPECT_THAT([&] { stream({}, {""}); }, fails_with("stop string is empty"));
  EXPECT_THAT([&] { stream({}, {"a\xc3"}); }, fails_with("UTF-8"));
}

struct Shown {
  std::string text;
  bool stopped = false;
};

// What should have been shown of these bytes, worked out afresh from all of them.
Shown naive_model(const std::string& bytes, const Strings& stops, bool finished) {
  std::string text = repair_utf8(bytes);
  // The last character is unfinished if one more byte could still be taken into it.
  const auto absorbs = [&](const char* byte) {
    return repair_utf8(bytes + byte) != text + "\ufffd";
  };
  if (!finished && (absorbs("\x80") || absorbs("\xa0"))) {
    text.resize(text.size() - kReplacementCharacter.size());
  }

  size_t cut = std::string::npos;
  for (const std::string& stop : stops) cut = std::min(cut, text.find(stop));
  if (cut != std::string::npos) return {text.substr(0, cut), true};

  for (size_t end = 0; !finished && end < text.size(); ++end) {
    for (const std::string& stop : stops) {
      if (stop.starts_with(text.substr(end))) return {text.substr(0, end), false};
    }
  }
  return {text, false};
}

TEST_F(ReplyTextTest, AfterEveryTokenItHasShownWhatANaiveModelWould) {
  const std::vector<std::pair<TokenId, std::string>> tokens = {
      {kLetterA, "a"}, {kLetterB, "b"}, {kAb, "ab"},    {kAa, "aa"},    {kSpaceAb, " ab"},
      {kSpace, " "},   {kEos, ""},      {0xc3, "\xc3"}, {0xa9, "\xa9"}, {0xe2, "\xe2"},
      {0x82, "\x82"},  {0xf0, "\xf0"},  {kTinySize, ""}};
  const Strings letters = {"a", "a", "a", "b", "b", " ", "é", "\u20a9", "\ufffd"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  int stops_met = 0;

  for (int trial = 0; trial < 20'000; ++trial) {
    Strings stops(random() % 4);
    for (std::string& stop : stops) {
      for (size_t n = 1 + random() % 6; n > 0; --n) stop += letters[random() % letters.size()];
    }
    const bool strips = random() % 2 == 0;
    const size_t token_choices = random() % 2 == 0 ? 4 : tokens.size();
    TextStream output(tokenizer, stops, strips);
    std::string bytes;
    std::string shown;
    Shown expected;

    for (int left = static_cast<int>(random() % 24); left >= 0; --left) {
      const auto& [token, token_bytes] = tokens[random() % token_choices];
      const bool finished = left == 0;
      const std::string piece = finished ? output.finish() : output.push(token);
      shown += piece;
      if (!finished) bytes += token_bytes;
      if (!expected.stopped) {
        expected = naive_model(bytes.substr(strips && bytes.starts_with(' ')), stops, finished);
      }
      ASSERT_TRUE(is_valid_utf8(piece)) << "trial " << trial;
      ASSERT_EQ(shown, expected.text) << "trial " << trial;
      ASSERT_EQ(output.stopped(), expected.stopped) << "trial " << trial;
    }
    stops_met += expected.stopped;
  }
  EXPECT_GT(stops_met, 2'000);
}

}  // namespace
}  // namespace weft
