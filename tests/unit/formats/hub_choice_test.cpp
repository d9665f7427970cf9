#include "formats/hub/choice.h"

#include "support/expect_error.h"

namespace weft::hub {
namespace {

using testing::ElementsAre;

std::string pick(const FileNames& names, std::string_view tag) {
  return choose_model("a/b", names, tag).entry;
}

auto picking(const FileNames& names, std::string_view tag) {
  return [names, tag] { pick(names, tag); };
}

TEST(HubChoice, ATagIsFoundInEachStyleOfNameAndInAnyCase) {
  for (const char* name :
       {"Llama-3.2-1B-Q4_K_M.gguf", "llama-2-7b.Q4_K_M.gguf", "qwen2.5-q4_k_m.gguf",
        "model_Q4_K_M.gguf", "Q4_K_M.gguf", "Q4_K_M/model.gguf", "m.i1-Q4_K_M.gguf",
        "m-Q4_K_M-imatrix.gguf", "m-bf16-Q4_K_M.gguf", "Qwen3-UD-Q4_K_M.gguf"}) {
    EXPECT_EQ(pick({name, "other-Q8_0.gguf"}, "q4_K_m"), name);
  }
}

TEST(HubChoice, PartOfATagMatchesNothingAndTheChoicesAreListed) {
  const FileNames names = {"m-Q4_K_M.gguf", "m-BF16.gguf", "m-IQ4_XS.gguf", "mmproj-F16.gguf"};
  for (const char* tag : {"Q4_K", "K_M", "Q4", "F16", "Q4_XS"}) {
    EXPECT_THAT(picking(names, tag), fails_with(tag, "it has BF16, IQ4_XS, Q4_K_M"));
  }
}

TEST(HubChoice, AnExactTagWinsOverALongerOne) {
  const FileNames names = {"m-Q2_K.gguf", "m-Q2_K_L.gguf", "m-UD-Q2_K.gguf"};
  EXPECT_EQ(pick(names, "Q2_K"), "m-Q2_K.gguf");
  EXPECT_EQ(pick(names, "ud-q2_k"), "m-UD-Q2_K.gguf");
}

TEST(HubChoice, CompanionFilesAreNeverTheModel) {
  const FileNames names = {"m-Q8_0.gguf",     "mmproj-Q8_0.gguf", "m.mmproj-Q8_0.gguf",
                           "mtp-m-Q8_0.gguf", "imatrix.gguf",     "._m-Q8_0.gguf"};
  EXPECT_EQ(pick(names, "Q8_0"), "m-Q8_0.gguf");
  EXPECT_EQ(pick(names, ""), "m-Q8_0.gguf");
  EXPECT_THAT(picking(names, "mmproj-Q8_0.gguf"), fails_with("has no"));
}

TEST(HubChoice, ASplitModelNeedsAllItsPartsUnlessItAlsoComesWhole) {
  FileNames names = {"Q8_0/m-Q8_0-00002-of-00002.gguf"};
  EXPECT_THAT(picking(names, "Q8_0"), fails_with("missing part 1 of 2"));
  names.insert("Q8_0/m-Q8_0-00001-of-00002.gguf");
  EXPECT_THAT(choose_model("a/b", names, "Q8_0").required,
              ElementsAre("Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"));
  names.insert("Q8_0/m-Q8_0.gguf");
  EXPECT_THAT(choose_model("a/b", names, "Q8_0").required, ElementsAre("Q8_0/m-Q8_0.gguf"));
}

TEST(HubChoice, ModelsThatShareATagAreToldApartByFileName) {
  const FileNames names = {"1b-Q8_0.gguf", "sub/3b-Q8_0.gguf"};
  EXPECT_THAT(picking(names, "Q8_0"), fails_with("several", "1b-Q8_0.gguf, sub/3b-Q8_0.gguf"));
  EXPECT_EQ(pick(names, "1b-Q8_0.gguf"), "1b-Q8_0.gguf");
  EXPECT_EQ(pick(names, "sub/3b-Q8_0.gguf"), "sub/3b-Q8_0.gguf");
  EXPECT_EQ(pick(names, "3B-q8_0"), "sub/3b-Q8_0.gguf");
}

TEST(HubChoice, WithNoTagItTakesTheDefaultOrTheOnlyModel) {
  EXPECT_EQ(pick({"m-Q2_K.gguf", "m-Q4_K_M.gguf", "config.json"}, ""), "m-Q4_K_M.gguf");
  EXPECT_EQ(pick({"model.gguf", "README.md"}, ""), "model.gguf");
  EXPECT_THAT(picking({"m-Q8_0.gguf", "odd.gguf"}, ""), fails_with("a/b:TAG", "Q8_0, odd.gguf"));
}

TEST(HubChoice, SafetensorsWinUnlessThereIsATag) {
  const FileNames names = {"config.json", "tokenizer.json", "model.safetensors", "m-Q4_K_M.gguf"};
  EXPECT_EQ(pick(names, ""), "");
  EXPECT_EQ(pick(names, "Q4_K_M"), "m-Q4_K_M.gguf");
}

TEST(HubChoice, ARepositoryThatWouldNotLoadIsRefusedWithTheReason) {
  EXPECT_THAT(picking({"config.json", "pytorch_model.bin"}, ""), fails_with("model.safetensors"));
  EXPECT_THAT(picking({"model.safetensors", "tokenizer.json"}, ""), fails_with("no config.json"));
  EXPECT_THAT(picking({"model.safetensors", "config.json"}, ""), fails_with("no tokenizer.json"));
  EXPECT_THAT(picking({"model.safetensors"}, "Q8_0"), fails_with("no GGUF model", "Q8_0"));
}

TEST(HubChoice, ATokenizerComesFromAGgufFileOnlyIfItMust) {
  EXPECT_EQ(choose_tokenizer("a/b", {"m.gguf"}, "").entry, "m.gguf");
  EXPECT_THAT(choose_tokenizer("a/b", {"m.gguf", "tokenizer.json"}, "").required,
              ElementsAre("tokenizer.json"));
}

}  // namespace
}  // namespace weft::hub
