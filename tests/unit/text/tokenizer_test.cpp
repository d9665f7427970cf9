#include "text/tokenizer.h"

#include <gmock/gmock.h>

#include <thread>

#include "support/expect_error.h"
#include "text/utf8.h"
#include "tokenizer_files.h"

namespace weft {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;
using Tokens = std::vector<TokenId>;

std::string split_on(std::string_view regex) {
  return fmt::format(R"({{"type": "Split", "pattern": {{"Regex": "{}"}}, "behavior": "Isolated"}})",
                     regex);
}

TEST(Tokenizer, MergesByRankAndThenFromTheLeft) {
  const Tokenizer tokenizer = tiny_tokenizer();
  EXPECT_THAT(tokenizer.encode("aab ab"), ElementsAre(kSpace, kLetterA, kAb, kSpaceAb));
  EXPECT_THAT(tokenizer.encode("aaa"), ElementsAre(kSpace, kAa, kLetterA));
}

TEST(Tokenizer, ReadsHalfACharacterAsAReplacementCharacter) {
  EXPECT_THAT(tiny_tokenizer().encode("ab\xe2\x82"), ElementsAre(kSpaceAb, 0xef, 0xbf, 0xbd));
}

TEST(Tokenizer, AddsOneBosWhetherOrNotTheTextHasOne) {
  const Tokenizer tokenizer = tiny_tokenizer();
  EXPECT_TRUE(tokenizer.adds_bos());
  EXPECT_THAT(tokenizer.encode("ab", {.add_special_tokens = true}), ElementsAre(kBos, kSpaceAb));
  EXPECT_THAT(tokenizer.encode("<s>ab", {.add_special_tokens = true}), ElementsAre(kBos, kAb));
  EXPECT_THAT(tokenizer.encode("", {.add_special_tokens = true}), ElementsAre(kBos));
  EXPECT_THAT(tokenizer.encode_marked({.text = "<s>ab"}, {}).tokens, ElementsAre(kBos, kAb));
  EXPECT_THAT(tokenizer.encode_marked({.text = "ab"}, {}).tokens, ElementsAre(kSpaceAb));
}

TEST(Tokenizer, ARawPromptMayHoldControlTokensUnlessToldOtherwise) {
  const Tokenizer tokenizer = tiny_tokenizer();
  EXPECT_THAT(tokenizer.encode("<think></s>"), ElementsAre(kThink, kEos));
  EXPECT_THAT(tokenizer.encode("<think></s>", {.parse_control_tokens = false}),
              ElementsAre(kThink, '<', '/', 's', '>'));
}

TEST(Tokenizer, OneUntrustedByteKeepsAControlTokenText) {
  const Tokenizer tokenizer = tiny_tokenizer();
  for (size_t byte = 3; byte < 7; ++byte) {
    EXPECT_THAT(tokenizer.encode_marked({"<s></s></s>", {{byte, byte + 1}}}, {}).tokens,
                ElementsAre(kBos, '<', '/', 's', '>', kEos));
  }
}

TEST(Tokenizer, UntrustedTextStillMergesWithItsNeighboursAndHoldsPlainAddedTokens) {
  EXPECT_THAT(tiny_tokenizer().encode_marked({"<s>ab<think></s>", {{4, 12}}}, {}).tokens,
              ElementsAre(kBos, kAb, kThink, kEos));
}

TEST(Tokenizer, UntrustedTextCannotBecomeAControlTokenByNormalizing) {
  const Tokenizer tokenizer =
      tiny_tokenizer({{"normalizer", R"({"type": "NFC"})"},
                      {"added_tokens",
                       R"([{"id": 262, "content": "<é>", "special": true, "normalized": true}])"}});
  EXPECT_THAT(tokenizer.encode_marked({.text = "<e\u0301>"}, {}).tokens, ElementsAre(262));
  EXPECT_THAT(tokenizer.encode_marked({"<e\u0301>", {{2, 4}}}, {}).tokens, Not(Contains(262)));
}

TEST(Tokenizer, UntrustedTextCannotBecomeAControlTokenByMerging) {
  for (const char* ignore_merges : {"false", "true"}) {
    const Tokenizer tokenizer =
        tiny_tokenizer({{"model", tiny_model({{"ignore_merges", ignore_merges}})},
                        {"pre_tokenizer", "null"},
                        {"post_processor", "null"},
                        {"added_tokens", R"([{"id": 259, "content": "ab", "special": true}])"}});
    EXPECT_THAT(tokenizer.encode_marked({"ab", {{0, 2}}}, {}).tokens,
                ElementsAre(kLetterA, kLetterB));
  }
}

TEST(Tokenizer, MarksCountTheTokensThatEndAtOrBeforeThem) {
  const std::vector<size_t> marks = {0, 2, 4, 5, 8, 9, 11, 99};
  const auto encoding = tiny_tokenizer().encode_marked({.text = "ab ab</s>ab"}, marks);
  EXPECT_THAT(encoding.tokens, ElementsAre(kSpaceAb, kSpaceAb, kEos, kAb));
  EXPECT_THAT(encoding.mark_offsets, ElementsAre(0, 1, 1, 2, 2, 3, 4, 4));
}

TEST(Tokenizer, RefusesAChatThatIsNotUtf8) {
  EXPECT_THAT([] { tiny_tokenizer().encode_marked({.text = "a\xf0"}, {}); }, fails_with("UTF-8"));
}

TEST(Tokenizer, AnIdOutsideTheVocabularyHasNoText) {
  const Tokenizer tokenizer = tiny_tokenizer();
  EXPECT_EQ(tokenizer.size(), kTinySize);
  for (const TokenId id : Tokens{-1, kTinySize, INT32_MAX}) {
    EXPECT_THAT(tokenizer.piece(id), IsEmpty());
    EXPECT_FALSE(tokenizer.is_control(id));
    EXPECT_EQ(tokenizer.decode(Tokens{id, kSpaceAb, id, kEos}), "ab</s>");
  }
}

TEST(Tokenizer, FindsATokenByItsSpellingAndGivesItsBytes) {
  const Tokenizer tokenizer = tiny_tokenizer();
  EXPECT_EQ(tokenizer.find("▁ab"), kSpaceAb);
  EXPECT_EQ(tokenizer.find(" ab"), std::nullopt);
  EXPECT_EQ(tokenizer.piece(kSpaceAb), " ab");
  EXPECT_EQ(tokenizer.piece(0xe2), "\xe2");
}

TEST(Tokenizer, TakesAVeryLongWord) {
  const Tokenizer tokenizer = tiny_tokenizer({{"pre_tokenizer", split_on("(?:a|b)+")}});
  EXPECT_EQ(tokenizer.encode(std::string(200'000, 'a')), Tokens(100'000, kAa));
}

TEST(Tokenizer, GivesUpOnAPatternThatBacktracksWithoutEnd) {
  const Tokenizer tokenizer = tiny_tokenizer({{"pre_tokenizer", split_on("(a|aa)+$")}});
  EXPECT_THAT([&] { tokenizer.encode(std::string(200, 'a') + "b"); }, fails_with("gave up"));
}

TEST(Tokenizer, ServesSeveralThreadsAtOnce) {
  const Tokenizer tokenizer = tiny_tokenizer({{"pre_tokenizer", split_on("a+b?")}});
  std::vector<std::jthread> threads(4);
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&, pairs = i + 1] {
      std::string text;
      for (int word = 0; word < 20'000; ++word) text += std::string(2 * pairs, 'a') + "-";
      EXPECT_EQ(tokenizer.encode(text).size(), 20'000 * (pairs + 1));
    });
  }
}

TEST(TokenizerFiles, TheConfigsNameBosAndEosAndMayAddTokens) {
  const Tokenizer tokenizer =
      load_files({{"tokenizer.json", tiny_tokenizer_json({{"post_processor", "null"}})},
                  {"tokenizer_config.json", R"({"model_max_length": 1000000000000000019884624838656,
          "bos_token": null, "eos_token": {"content": "<end>"},
          "added_tokens_decoder": {"270": {"content": "<end>"}}})"},
                  {"special_tokens_map.json", R"({"bos_token": "<s>", "eos_token": "</s>"})"}});
  EXPECT_EQ(tokenizer.bos(), kBos);
  EXPECT_FALSE(tokenizer.adds_bos());
  EXPECT_THAT(tokenizer.end_tokens(), ElementsAre(270));
  EXPECT_TRUE(tokenizer.is_control(270));
  EXPECT_THAT(tokenizer.encode("<end>", {.add_special_tokens = true}), ElementsAre(270));
  EXPECT_THAT(tokenizer.piece(269), IsEmpty());
}

TEST(TokenizerFiles, AnErrorNamesTheFileAndWhatIsWrongInIt) {
  const struct {
    std::string key;
    std::string value;
    std::string named;
  } cases[] = {
      {"model", "null", "no 'model'"},
      {"model", R"({"type": "Unigram"})", "'Unigram'"},
      {"model", tiny_model({{"vocab", "[]"}}), "'model.vocab'"},
      {"model", tiny_model({{"vocab", R"({"a": "1"})"}}), "'vocab.a'"},
      {"model", tiny_model({{"vocab", R"({"a": -1})"}}), "id -1"},
      {"model", tiny_model({{"vocab", R"({"a": 4000000000})"}}), "id 4000000000"},
      {"model", tiny_model({{"vocab", R"({"a": 0, "b": 0})"}}), "share the id 0"},
      {"model", tiny_model({{"merges", R"(["ab"])"}}), "merge 'ab'"},
      {"model", tiny_model({{"merges", R"([["a"]])"}}), "not two"},
      {"model", tiny_model({{"merges", R"(["b b"])"}}), "token 'bb'"},
      {"model", tiny_model({{"unk_token", R"("<unk>")"}}), "'<unk>'"},
      {"model", tiny_model({{"end_of_word_suffix", R"("</w>")"}}), "'</w>'"},
      {"model", tiny_model({{"dropout", "0.1"}}), "dropout"},
      {"added_tokens", R"([{"id": 262}])", "no 'content'"},
      {"added_tokens", "[]", "id 262"},
      {"normalizer", R"({"type": "Lowercase"})", "'Lowercase'"},
      {"pre_tokenizer", R"({"type": "Whitespace"})", "'Whitespace'"},
      {"pre_tokenizer", R"({"type": "Metaspace", "replacement": ""})", "one character"},
      {"pre_tokenizer", split_on("(a"), "'(a' is not valid"},
      {"pre_tokenizer", split_on("[a-z&&b]"), "uses '&&'"},
      {"pre_tokenizer", split_on(R"(\\h+)"), R"(uses '\h')"},
      {"pre_tokenizer", split_on("a{1,3}+"), "uses '}+'"},
      {"post_processor", R"({"type": "BertProcessing"})", "'BertProcessing'"},
      {"decoder", R"({"type": "WordPiece"})", "'WordPiece'"},
      {"decoder", R"({"type": "Strip", "content": " ", "start": 1, "stop": 0})", "its place"},
  };
  for (const auto& bad : cases) {
    const auto load = [&] { tiny_tokenizer({{bad.key, bad.value}}); };
    EXPECT_THAT(load, fails_with("tokenizer.json", bad.named));
  }
}

TEST(TokenizerFiles, AMissingOrCutOffFileIsAnError) {
  const std::string json = tiny_tokenizer_json();
  const auto loading = [](const std::map<std::string, std::string>& files) {
    return [files] { load_files(files); };
  };
  EXPECT_THAT(loading({}), fails_with("tokenizer.json"));
  EXPECT_THAT(loading({{"tokenizer.model", ""}}), fails_with("save the tokenizer"));
  for (size_t size = 0; size < json.size(); size += 97) {
    EXPECT_THAT(loading({{"tokenizer.json", json.substr(0, size)}}), fails_with("not valid JSON"));
  }
  for (const char* config :
       {"", "[]", R"({"eos_token": "</s)", R"({"eos_token": {"a": {})", R"({"eos_token": 7})",
        R"({"eos_token": "<nowhere>"})", R"({"added_tokens_decoder": {"x": {}}})"}) {
    EXPECT_THAT(loading({{"tokenizer.json", json}, {"tokenizer_config.json", config}}),
                fails_with("tokenizer_config.json"));
  }
}

// The example of "U+FFFD Substitution of Maximal Subparts" in chapter 3 of the Unicode Standard.
TEST(Utf8, EachBrokenCharacterBecomesOneReplacement) {
  EXPECT_EQ(repair_utf8("\x61\xf1\x80\x80\xe1\x80\xc2\x62\x80\x63\x80\xbf\x64"),
            "a\ufffd\ufffd\ufffdb\ufffdc\ufffd\ufffdd");
}

TEST(Utf8, OverlongFormsSurrogatesAndValuesPastTheEndAreInvalid) {
  for (const char* text :
       {"\xc1\xbf", "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80"}) {
    EXPECT_FALSE(is_valid_utf8(text));
  }
  EXPECT_TRUE(is_valid_utf8("\u0080\u0800\ud7ff\U00010000\U0010ffff"));
}

}  // namespace
}  // namespace weft
