#include "formats/safetensors.h"

#include <random>

#include "support/expect_error.h"
#include "support/temp_folder.h"

namespace weft {
namespace {

using testing::ElementsAre;

std::string file_of(const std::string& header, const std::string& data) {
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
}

std::string one_tensor(const std::string& shape, const std::string& offsets,
                       const std::string& dtype = R"("F32")", const std::string& name = "t") {
  return file_of("{\"" + name + R"(": {"dtype": )" + dtype + R"(, "shape": )" + shape +
                     R"(, "data_offsets": )" + offsets + "}}",
                 "12345678");
}

std::string shard_with(const std::string& name) {
  return one_tensor("[2]", "[0, 8]", R"("F32")", name);
}

std::string two_tensors() {
  return file_of(R"({"__metadata__":{"format":"pt"},)"
                 R"("matrix":{"dtype":"BF16","shape":[2,3],"data_offsets":[4,16]},)"
                 R"("scalar":{"dtype":"F32","shape":[],"data_offsets":[0,4]}}   )",
                 "ssssmmmmmmmmmmmm");
}

std::string stored_bytes(const TensorView& view) {
  return {reinterpret_cast<const char*>(view.bytes.data()), view.bytes.size()};
}

class SafetensorsTest : public testing::Test {
 protected:
  SafetensorsFolder open(const std::string& bytes) {
    return SafetensorsFolder(folder.write("model.safetensors", bytes).parent_path());
  }
  auto opening(const std::string& bytes) {
    return [this, bytes] { open(bytes); };
  }

  SafetensorsFolder open_index(const std::string& weight_map) {
    folder.write("model.safetensors.index.json", R"({"weight_map": )" + weight_map + "}");
    return SafetensorsFolder(folder.path());
  }
  auto opening_index(const std::string& weight_map) {
    return [this, weight_map] { open_index(weight_map); };
  }

  TempFolder folder;
};

TEST_F(SafetensorsTest, GivesEachTensorItsTypeShapeAndBytes) {
  const SafetensorsFolder model = open(two_tensors());
  ASSERT_EQ(model.tensors().size(), 2u);
  EXPECT_EQ(model.tensors().at("matrix").type, DType::BF16);
  EXPECT_THAT(model.tensors().at("matrix").shape, ElementsAre(2, 3));
  EXPECT_EQ(stored_bytes(model.tensors().at("matrix")), "mmmmmmmmmmmm");
  EXPECT_EQ(stored_bytes(model.tensors().at("scalar")), "ssss");
}

TEST_F(SafetensorsTest, AnEmptyOrOverflowingShapeIsAnErrorNamingTheTensor) {
  for (const char* shape : {"[1, 0]", "[4294967296, 4294967296]", "[4611686018427387906]",
                            "[18446744073709551615]", "[-2]", "[2.0]", "[1e30]", "2", "null"}) {
    EXPECT_THAT(opening(one_tensor(shape, "[0, 8]")),
                fails_with("model.safetensors", "'t'", "shape"))
        << shape;
  }
}

TEST_F(SafetensorsTest, BadOffsetsAreAnErrorNamingTheTensor) {
  for (const char* offsets : {"[4, 12]", "[18446744073709551612, 4]", "[9223372036854775807, 0]",
                              "[0, 4]", "[-8, 0]", "[0]", "[]", "[0, 8, 8]", R"("0,8")"}) {
    EXPECT_THAT(opening(one_tensor("[2]", offsets)),
                fails_with("model.safetensors", "'t'", "offset"))
        << offsets;
  }
}

TEST_F(SafetensorsTest, AnUnknownTypeIsNamedWithTheKnownOnes) {
  EXPECT_THAT(opening(one_tensor("[8]", "[0, 8]", R"("F8_E4M3")")), fails_with("F8_E4M3", "BF16"));
  EXPECT_THAT(opening(one_tensor("[8]", "[0, 8]", "7")), fails_with("'t'", "dtype"));
}

TEST_F(SafetensorsTest, AMalformedHeaderIsAnErrorNamingTheFile) {
  const std::string deep = R"({"t":)" + std::string(100'000, '[');
  for (const std::string& header : {std::string(R"({"t": 1})"), std::string("{\"\xff\": {}}"),
                                    std::string(R"({"t": )"), std::string("[]"), deep}) {
    EXPECT_THAT(opening(file_of(header, "data")), fails_with("model.safetensors"));
  }
  EXPECT_THAT(opening(std::string(8, '\xff') + "{}"), fails_with("header", "past the end"));
}

TEST_F(SafetensorsTest, AFileCutOffAtAnyLengthSaysToDownloadItAgain) {
  const std::string whole = two_tensors();
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THAT(opening(whole.substr(0, length)),
                fails_with("model.safetensors", "download it again"))
        << length;
  }
}

TEST_F(SafetensorsTest, AGitLfsPointerSaysToPullTheWeights) {
  EXPECT_THAT(opening("version https://git-lfs.github.com/spec/v1\noid sha256:5af5\nsize 9\n"),
              fails_with("model.safetensors", "git lfs pull"));
}

TEST_F(SafetensorsTest, AFolderWithNoWeightsNamesWhatItLookedFor) {
  EXPECT_THAT([&] { const SafetensorsFolder model(folder.path()); },
              fails_with("neither model.safetensors nor"));
}

TEST_F(SafetensorsTest, ReadsTheShardsThatTheIndexNamesAndNoOthers) {
  folder.write("1.safetensors", shard_with("a"));
  folder.write("2.safetensors", shard_with("b"));
  folder.write("consolidated.safetensors", shard_with("c"));
  const auto model = open_index(R"({"a": "1.safetensors", "b": "2.safetensors"})");
  EXPECT_THAT(model.tensors(), ElementsAre(testing::Key("a"), testing::Key("b")));
}

// Two rows of one block.
std::string blocks_file(const std::string& shape = "[2, 1, 16]") {
  return file_of(
      R"({"w_blocks": {"dtype": "U8", "data_offsets": [0, 32], "shape": )" + shape + "}}",
      std::string(32, 'b'));
}

TEST_F(SafetensorsTest, BlocksAndScalesFromTwoShardsAreOneMxfp4Tensor) {
  folder.write("2.safetensors", one_tensor("[2, 1]", "[0, 2]", R"("U8")", "w_scales"));
  for (const char* shape : {"[2, 1, 16]", "[2, 16]"}) {
    folder.write("1.safetensors", blocks_file(shape));
    const auto model = open_index(R"({"a": "1.safetensors", "b": "2.safetensors"})");
    ASSERT_THAT(model.tensors(), ElementsAre(testing::Key("w")));
    const TensorView& view = model.tensors().at("w");
    EXPECT_EQ(view.type, DType::MXFP4);
    EXPECT_THAT(view.shape, ElementsAre(2, 32));
    EXPECT_EQ(stored_bytes(view), std::string(32, 'b'));
    EXPECT_THAT(view.split_scales, ElementsAre(std::byte{'1'}, std::byte{'2'}));
  }
}

TEST_F(SafetensorsTest, BlocksWithoutScalesThatFitThemAreAnError) {
  folder.write("1.safetensors", blocks_file());
  const std::array<const char*, 4> cases[] = {
      {"[2, 2]", "[0, 4]", R"("U8")", "disagree in shape"},
      {"[1, 2]", "[0, 2]", R"("U8")", "disagree in shape"},
      {"[]", "[0, 1]", R"("U8")", "disagree in shape"},
      {"[2, 5]", "[0, 10]", R"("U8")", "cut off"},
      {"[2, 1]", "[0, 4]", R"("F16")", "'w_scales' is missing"},
  };
  for (const auto& [shape, offsets, dtype, words] : cases) {
    folder.write("2.safetensors", one_tensor(shape, offsets, dtype, "w_scales"));
    EXPECT_THAT(opening_index(R"({"a": "1.safetensors", "b": "2.safetensors"})"),
                fails_with(words));
  }
  EXPECT_THAT(opening(one_tensor("[8]", "[0, 8]", R"("U8")")), fails_with("'t'", "dtype"));
}

TEST_F(SafetensorsTest, AMissingShardIsNamed) {
  folder.write("1.safetensors", shard_with("a"));
  EXPECT_THAT(opening_index(R"({"a": "1.safetensors", "b": "2.safetensors"})"),
              fails_with("2.safetensors", "missing"));
}

TEST_F(SafetensorsTest, ATensorInTwoShardsIsAnError) {
  folder.write("1.safetensors", shard_with("a"));
  folder.write("2.safetensors", shard_with("a"));
  EXPECT_THAT(opening_index(R"({"a": "1.safetensors", "b": "2.safetensors"})"),
              fails_with("'a'", "another shard"));
}

TEST_F(SafetensorsTest, AShardMustBeAFileNameInTheFolder) {
  const std::string absolute = folder.write("1.safetensors", shard_with("a"));
  const std::string roundabout = "../" + folder.path().filename().string() + "/1.safetensors";
  for (const std::string& name : {absolute, roundabout, std::string(".."), std::string("."),
                                  std::string(), std::string(R"(1.safetensors\u0000x)")}) {
    EXPECT_THAT(opening_index(R"({"a": ")" + name + "\"}"), fails_with("not a file name")) << name;
  }
  EXPECT_THAT(opening_index(R"({"a": 1})"), fails_with("not a file name"));
}

TEST_F(SafetensorsTest, AnIndexThatNamesNoShardIsAnError) {
  for (const char* weight_map : {"{}", "[]", "null"}) {
    EXPECT_THAT(opening_index(weight_map), fails_with("index.json", "weight_map")) << weight_map;
  }
}

TEST_F(SafetensorsTest, ChangedBytesGiveAnErrorOrASoundFile) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  constexpr std::string_view kSyntax = R"(0123456789-e.,:"\[]{} )";
  constexpr int kRounds = 5000;
  int opened = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::string bytes = two_tensors();
    for (int edits = 1 + random() % 3; edits > 0; --edits) {
      const auto value =
          static_cast<char>(random() % 4 ? kSyntax[random() % kSyntax.size()] : random());
      bytes[random() % bytes.size()] = value;
    }
    try {
      const SafetensorsFolder model = open(bytes);
      for (const auto& [name, view] : model.tensors()) {
        size_t elements = 1;
        for (const int64_t extent : view.shape) elements *= extent;
        EXPECT_EQ(view.bytes.size(), byte_size(view.type, elements));
        EXPECT_NE(bytes.find(stored_bytes(view)), std::string::npos);
      }
      ++opened;
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr("model.safetensors"));
    }
  }
  EXPECT_GT(opened, 0);
  EXPECT_LT(opened, kRounds);
}

}  // namespace
}  // namespace weft
