#include <gmock/gmock.h>

#include "sampling/draft_length.h"
#include "sampling/ngram_guesser.h"
#include "sampling/sampling_state.h"
#include "support/random.h"

namespace weft {
namespace {

using testing::ElementsAre;

std::vector<TokenId> guess(std::string_view text, int count, int longest_match = 16) {
  NGramGuesser guesser(longest_match);
  guesser.guess(std::vector<TokenId>(text.begin(), text.end()), count);
  if (guesser.chances()[0] == 0) return {};
  return {guesser.tokens().begin(), guesser.tokens().end()};
}

TEST(NGramGuesser, CopiesWhatFollowedTheLongestMatchAndOfThoseTheLatest) {
  EXPECT_THAT(guess("abc12 xbc34 abc", 2), ElementsAre('1', '2'));
  EXPECT_THAT(guess("abc12 xbc34 abc", 2, 2), ElementsAre('3', '4'));
  EXPECT_THAT(guess("xabab", 5), ElementsAre('a', 'b', 'a', 'b', 'a'));
  EXPECT_THAT(guess("abc", 2), ElementsAre());
  EXPECT_THAT(guess("a", 2), ElementsAre());
}

TEST(NGramGuesser, LearnsHowOftenItIsRightWithoutAnyDraftBeingVerified) {
  Random random(1);
  NGramGuesser guesser(16);
  std::vector<TokenId> text;
  double total = 0;
  for (int i = 0; i < 2000; ++i) {
    text.push_back(random.between(0, 3));
    guesser.guess(text, 1);
    if (i >= 1000) total += guesser.chances()[0];
  }
  EXPECT_NEAR(total / 1000, 0.25, 0.05);
}

TEST(WorthwhileDrafts, AreThoseThatRaiseTheTokensForTheTime) {
  const std::vector<double> even(8, 0.5);
  // One to four drafts give 1.5, 1.75, 1.875 and 1.9375 tokens.
  EXPECT_EQ(worthwhile_drafts(even, 0.21), 1);
  EXPECT_EQ(worthwhile_drafts(even, 0.08), 3);
  EXPECT_EQ(worthwhile_drafts(even, 0.5), 0);
  EXPECT_EQ(worthwhile_drafts(std::vector(8, 1.0), 0.9), 8);
}

TEST(SamplingState, ARowAfterDraftsHasTheEditsThatRecordingThemGives) {
  const std::vector<TokenId> prompt = {1, 2};
  SamplingState state(
      {.repetition_penalty = 1.5f, .presence_penalty = 0.3f, .frequency_penalty = 0.1f}, {}, 10,
      prompt);
  state.record(3);
  const std::vector<TokenId> drafts = {1, 3, 4, 4, 1};
  std::vector<LogitEdit> storage;
  const SampleRow assumed = state.row(9, drafts, storage);
  for (const TokenId token : drafts) state.record(token);
  EXPECT_TRUE(std::ranges::equal(assumed.edits, state.row(9).edits, [](auto left, auto right) {
    return left.token == right.token && left.repetition == right.repetition &&
           left.bias == right.bias;
  }));
}

}  // namespace
}  // namespace weft
