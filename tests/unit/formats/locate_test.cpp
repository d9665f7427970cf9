#include "formats/locate.h"

#include "support/expect_error.h"
#include "support/temp_folder.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

// Runs in an empty folder, offline, so a name that is taken for a repository says HF_HUB_OFFLINE.
class LocateTest : public testing::Test {
 protected:
  LocateTest() {
    setenv("HF_HUB_OFFLINE", "1", 1);
    setenv("HF_HUB_CACHE", (folder.path() / "cache").c_str(), 1);
    fs::current_path(folder.path());
  }
  ~LocateTest() override {
    std::error_code ignored;
    fs::current_path(start, ignored);
  }

  void make(std::initializer_list<const char*> names) {
    for (const char* name : names) folder.write(name, "contents");
  }
  static auto locating(const char* model) {
    return [model] { locate_model(model); };
  }

  fs::path start = fs::current_path();
  TempFolder folder;
};

TEST_F(LocateTest, ALocalPathWinsOverARepositoryOfThatName) {
  make({"acme/tiny/config.json", "acme/tiny.gguf"});
  EXPECT_EQ(locate_model("acme/tiny"), "acme/tiny");
  EXPECT_EQ(pull_model("acme/tiny"), "acme/tiny");
  EXPECT_EQ(locate_model("acme/tiny.gguf"), "acme/tiny.gguf");
}

TEST_F(LocateTest, AFileOfAFolderModelGivesTheFolder) {
  make({"m/config.json", "m/model-00001-of-00002.safetensors", "config.json"});
  EXPECT_EQ(locate_model("m/config.json"), "m");
  EXPECT_EQ(locate_model("m/model-00001-of-00002.safetensors"), "m");
  EXPECT_EQ(locate_model("config.json"), ".");
}

TEST_F(LocateTest, ALinkInASnapshotGivesTheSnapshotNotTheBlobs) {
  make({"blobs/abc", "snapshot/config.json"});
  fs::create_symlink("../blobs/abc", "snapshot/model.safetensors");
  EXPECT_EQ(locate_model("snapshot/model.safetensors"), "snapshot");
}

TEST_F(LocateTest, AFolderWithOneGgufModelGivesItsFirstFile) {
  make({"m/a-00001-of-00002.gguf", "m/a-00002-of-00002.gguf", "m/mmproj-F16.gguf"});
  EXPECT_EQ(locate_model("m"), "m/a-00001-of-00002.gguf");
}

TEST_F(LocateTest, AConfigOutranksAGgufFileOnlyWithItsWeights) {
  make({"m/config.json", "m/a.gguf"});
  EXPECT_EQ(locate_model("m"), "m/a.gguf");
  make({"m/model.safetensors"});
  EXPECT_EQ(locate_model("m"), "m");
}

TEST_F(LocateTest, AFolderWithSeveralGgufModelsTakesATag) {
  make({"m/a-Q8_0.gguf", "m/a-F16.gguf"});
  EXPECT_THAT(locating("m"), fails_with("m:TAG", "F16, Q8_0"));
  EXPECT_EQ(locate_model("m:q8_0"), "m/a-Q8_0.gguf");
}

TEST_F(LocateTest, AFolderWithOnlyATokenizerIsNoModel) {
  make({"m/tokenizer.json"});
  EXPECT_EQ(locate_tokenizer("m"), "m");
  EXPECT_THAT(locating("m"), fails_with("m holds neither config.json nor a .gguf"));
}

TEST_F(LocateTest, WhatCannotBeARepositoryIsReportedAsAMissingPath) {
  for (const char* model :
       {"tiny", "./tiny", "../tiny", "~/tiny", "/nowhere/tiny", "a/b/c", "a/", "models/tiny.gguf",
        "m/config.json", "a/..", "a--b/c", "a/b?c", ":Q8_0"}) {
    EXPECT_THAT(locating(model), fails_with(std::string("cannot open ") + model, "No such file"));
  }
}

TEST_F(LocateTest, OwnerAndNameGoToTheHub) {
  for (const char* model : {"acme/tiny-1.5B_v2", "acme/tiny:Q4_K_M", "acme/tiny:sub/a.gguf"}) {
    EXPECT_THAT(locating(model), fails_with("not a local path", "HF_HUB_OFFLINE"));
  }
}

TEST_F(LocateTest, OtherSpellingsSayWhatToWrite) {
  EXPECT_THAT(locating(""), fails_with("no model given"));
  EXPECT_THAT(locating("acme/tiny:"), fails_with("such as Q4_K_M"));
  EXPECT_THAT(locating("https://huggingface.co/acme/tiny"), fails_with("URL", "owner/name"));
}

}  // namespace
}  // namespace weft
