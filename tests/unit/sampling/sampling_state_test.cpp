#include "sampling/sampling_state.h"

#include <cmath>
#include <tuple>

#include "support/expect_error.h"

namespace weft {
namespace {

constexpr int kVocabulary = 10;

SamplingState state_of(const SamplingParams& params, const GenerationDefaults& defaults = {},
                       const std::vector<TokenId>& prompt = {}) {
  return {params, defaults, kVocabulary, prompt};
}

auto filters_of(const SamplingState& state) {
  const SampleRow row = state.row(0);
  return std::tuple(row.temperature, row.top_k, row.top_p, row.min_p);
}

// By token: the repetition penalty and the bias.
using Edits = std::map<TokenId, std::pair<float, float>>;

Edits edits_of(const SamplingState& state) {
  Edits edits;
  for (const LogitEdit& edit : state.row(0).edits) {
    EXPECT_TRUE(edits.try_emplace(edit.token, edit.repetition, edit.bias).second) << "twice";
  }
  return edits;
}

const GenerationDefaults kMakers{
    .temperature = 0.7f, .top_k = 20, .top_p = 0.8f, .min_p = 0.1f, .repetition_penalty = 1.5f};

TEST(SamplingState, WithNothingSetItIsGreedyAndEditsNothing) {
  for (SamplingState state : {SamplingState(), state_of({}, {}, {1, 2})}) {
    state.record(3);
    EXPECT_EQ(filters_of(state), std::tuple(0.0f, 0, 1.0f, 0.0f));
    EXPECT_EQ(edits_of(state), Edits());
    EXPECT_LT(state.row(0).logprobs, 0);
    EXPECT_LT(state.row(0).forced, 0);
  }
}

TEST(SamplingState, WhatIsUnsetComesFromTheModel) {
  EXPECT_EQ(filters_of(state_of({}, kMakers)), std::tuple(0.7f, 20, 0.8f, 0.1f));
  EXPECT_EQ(filters_of(state_of({.top_p = 0.5f}, kMakers)), std::tuple(0.7f, 20, 0.5f, 0.1f));
  EXPECT_EQ(edits_of(state_of({}, kMakers, {4})), (Edits{{4, {1.5f, 0}}}));
}

TEST(SamplingState, NeutralValuesSwitchTheModelsSettingsOff) {
  const SamplingState state =
      state_of({.temperature = 0, .top_k = 0, .top_p = 1, .min_p = 0, .repetition_penalty = 1},
               kMakers, {4});
  EXPECT_EQ(filters_of(state), std::tuple(0.0f, 0, 1.0f, 0.0f));
  EXPECT_EQ(edits_of(state), Edits());
}

TEST(SamplingState, AFilterTurnsSamplingOnUnlessGreedyIsAskedFor) {
  for (SamplingParams params :
       {SamplingParams{.top_k = 5}, SamplingParams{.top_p = 0.5f}, SamplingParams{.min_p = 0.5f}}) {
    EXPECT_EQ(state_of(params).row(0).temperature, 1);
    params.temperature = 0;
    EXPECT_EQ(state_of(params).row(0).temperature, 0);
  }
}

TEST(SamplingState, ARowCarriesTheSeedThePositionAndTheLogprobCount) {
  const SampleRow row = state_of({.seed = 0, .logprobs = 0}).row(77);
  EXPECT_EQ(std::tuple(row.seed, row.position, row.logprobs), std::tuple(0u, 77, 0));
  EXPECT_EQ(state_of({.seed = UINT64_MAX}).row(0).seed, UINT64_MAX);
  EXPECT_NE(state_of({}).row(0).seed, state_of({}).row(0).seed);
}

TEST(SamplingState, RepetitionIsPenalisedOnceForPromptAndReplyAlike) {
  SamplingState state = state_of({.repetition_penalty = 2}, {}, {1, 2, 1});
  for (const TokenId token : {2, 3, 3}) state.record(token);
  EXPECT_EQ(edits_of(state), (Edits{{1, {2, 0}}, {2, {2, 0}}, {3, {2, 0}}}));
}

TEST(SamplingState, PresenceCountsOnceAndFrequencyEachTimeButOnlyInTheReply) {
  SamplingState state = state_of(
      {.repetition_penalty = 2, .presence_penalty = 8, .frequency_penalty = 0.5f}, {}, {1, 2, 2});
  for (const TokenId token : {2, 3, 3, 3}) state.record(token);
  EXPECT_EQ(edits_of(state), (Edits{{1, {2, 0}}, {2, {2, -8.5f}}, {3, {2, -9.5f}}}));
}

TEST(SamplingState, ABiasAddsToThePenaltiesAndABanHolds) {
  SamplingState state =
      state_of({.frequency_penalty = -1, .logit_bias = {{0, 5}, {4, 3}, {9, -INFINITY}}});
  for (const TokenId token : {4, 4, 9}) state.record(token);
  EXPECT_EQ(edits_of(state), (Edits{{0, {1, 5}}, {4, {1, 5}}, {9, {1, -INFINITY}}}));
}

TEST(SamplingState, ACopyKeepsItsOwnPenalties) {
  const SamplingState original = state_of({.presence_penalty = 1, .logit_bias = {{2, 3}}});
  SamplingState copy = original;
  copy.record(2);
  EXPECT_EQ(edits_of(original), (Edits{{2, {1, 3}}}));
  EXPECT_EQ(edits_of(copy), (Edits{{2, {1, 2}}}));
}

TEST(SamplingState, ABadSettingIsAnErrorThatNamesItAndItsValue) {
  const std::pair<SamplingParams, const char*> cases[] = {
      {{.temperature = -1}, "temperature is -1"},
      {{.temperature = NAN}, "temperature is nan"},
      {{.temperature = INFINITY}, "temperature is inf"},
      {{.top_k = -2}, "top_k is -2"},
      {{.top_p = 1.5f}, "top_p is 1.5"},
      {{.min_p = -0.5f}, "min_p is -0.5"},
      {{.repetition_penalty = 0}, "repetition_penalty is 0"},
      {{.presence_penalty = NAN}, "presence_penalty is nan"},
      {{.frequency_penalty = 101}, "frequency_penalty is 101"},
      {{.logit_bias = {{-1, 0}}}, "token in logit_bias is -1"},
      {{.logit_bias = {{kVocabulary, 0}}}, "token in logit_bias is 10"},
      {{.logit_bias = {{1, INFINITY}}}, "bias in logit_bias is inf"},
      {{.logit_bias = {{1, NAN}}}, "bias in logit_bias is nan"},
      {{.logprobs = -1}, "logprobs is -1"},
      {{.logprobs = 101}, "logprobs is 101"},
  };
  for (const auto& test : cases)
    EXPECT_THAT([&] { state_of(test.first); }, fails_with(test.second));
}

}  // namespace
}  // namespace weft
