#include "formats/gguf.h"

#include <cstring>
#include <random>

#include "support/expect_error.h"
#include "support/temp_folder.h"

namespace weft {
namespace {

using testing::ElementsAre;
using testing::Optional;

// The numbers of the GGUF specification.
enum Kind : uint32_t { I8 = 1, U16, U32 = 4, I32, F32, Bool, String, Array, U64, F64 = 12 };
enum GgmlType : uint32_t { kF32 = 0, kF16 = 1, kQ8_0 = 8, kQ4_K = 12, kIQ2_XXS = 16 };

template <class T>
std::string raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string text(const std::string& value) { return raw<uint64_t>(value.size()) + value; }

std::string key(const std::string& name, uint32_t kind, const std::string& value) {
  return text(name) + raw(kind) + value;
}

std::string array_key(const std::string& name, Kind kind, uint64_t count, const std::string& all) {
  return key(name, Array, raw(kind) + raw(count) + all);
}

// `extents` are innermost first, as in the file.
std::string tensor(const std::string& name, const std::vector<uint64_t>& extents,
                   uint32_t type = kF32, uint64_t offset = 0) {
  std::string entry = text(name) + raw<uint32_t>(extents.size());
  for (const uint64_t extent : extents) entry += raw(extent);
  return entry + raw(type) + raw(offset);
}

struct Gguf {
  std::vector<std::string> keys;
  std::vector<std::string> tensors;
  std::string data = std::string(64, 'd');
  size_t alignment = 32;
  uint32_t version = 3;

  std::string bytes() const {
    std::string file = "GGUF" + raw(version);
    file += raw<uint64_t>(tensors.size()) + raw<uint64_t>(keys.size());
    for (const std::string& entry : keys) file += entry;
    for (const std::string& entry : tensors) file += entry;
    while (file.size() % alignment != 0) file += '\0';
    return file + data;
  }
};

Gguf sample() {
  return {.keys = {key("general.alignment", U32, raw<uint32_t>(32)),
                   key("small", I8, raw<int8_t>(-3)), key("ratio", F32, raw(0.5f)),
                   key("flag", Bool, "\1"), key("name", String, text("tiny")),
                   array_key("words", String, 2, text("a") + text("")),
                   array_key("ids", I32, 2, raw<int32_t>(-1) + raw<int32_t>(7)),
                   array_key("scores", F64, 1, raw(0.25))},
          .tensors = {tensor("matrix", {4, 2}), tensor("blocks", {32, 2}, kQ8_0, 32)},
          .data = std::string(32, 'm') + std::string(68, 'b')};
}

Gguf part(uint16_t index, uint16_t count, int32_t tensors_in_all = 2) {
  return {.keys = {key("split.no", U16, raw(index)), key("split.count", U16, raw(count)),
                   key("split.tensors.count", I32, raw(tensors_in_all))},
          .tensors = {tensor("t" + std::to_string(index), {1})},
          .data = std::string(4, static_cast<char>('a' + index))};
}

std::string bytes_of(const TensorView& view) {
  return {reinterpret_cast<const char*>(view.bytes.data()), view.bytes.size()};
}

class GgufTest : public testing::Test {
 protected:
  GgufFile open(const std::string& bytes) { return GgufFile(folder.write("m.gguf", bytes)); }

  auto opening(const std::string& bytes) {
    return [this, bytes] { open(bytes); };
  }
  auto opening(const Gguf& gguf) { return opening(gguf.bytes()); }
  auto opening_file(const char* name) {
    return [this, name] { const GgufFile file(folder.path() / name); };
  }

  TempFolder folder;
};

TEST_F(GgufTest, ReadsEachKindOfValue) {
  const GgufFile file = open(sample().bytes());
  EXPECT_EQ(file.integer("small"), -3);
  EXPECT_EQ(file.number("small"), -3.0);
  EXPECT_EQ(file.number("ratio"), 0.5);
  EXPECT_EQ(file.boolean("flag"), true);
  EXPECT_EQ(file.string("name"), "tiny");
  EXPECT_THAT(file.strings("words"), Optional(ElementsAre("a", "")));
  EXPECT_THAT(file.integers("ids"), Optional(ElementsAre(-1, 7)));
  EXPECT_THAT(file.numbers("scores"), Optional(ElementsAre(0.25)));
  EXPECT_EQ(file.integer("absent"), std::nullopt);
}

TEST_F(GgufTest, GivesShapesOutermostFirstWithTheirBytes) {
  const GgufFile file = open(sample().bytes());
  EXPECT_THAT(file.tensors().at("matrix").shape, ElementsAre(2, 4));
  EXPECT_EQ(bytes_of(file.tensors().at("matrix")), std::string(32, 'm'));
  EXPECT_EQ(file.tensors().at("blocks").type, DType::Q8_0);
  EXPECT_EQ(bytes_of(file.tensors().at("blocks")), std::string(68, 'b'));
}

TEST_F(GgufTest, AValueOfAnotherTypeIsAnErrorNamingItsKey) {
  const GgufFile file = open(sample().bytes());
  EXPECT_THAT([&] { file.integer("ratio"); }, fails_with("m.gguf", "'ratio'", "an integer"));
  EXPECT_THAT([&] { file.string("words"); }, fails_with("'words'", "a string"));
  EXPECT_THAT([&] { file.integers("small"); }, fails_with("'small'", "an array"));
}

TEST_F(GgufTest, AKeyMayHoldOneValueOrAnArray) {
  const GgufFile file = open(
      Gguf{.keys = {key("one", Bool, "\1"), array_key("many", Bool, 2, raw<uint16_t>(1))}}.bytes());
  EXPECT_FALSE(file.is_array("one"));
  EXPECT_FALSE(file.is_array("absent"));
  EXPECT_TRUE(file.is_array("many"));
  EXPECT_EQ(file.booleans("many"), (std::vector{true, false}));
}

TEST_F(GgufTest, AHugeUnsignedValueDoesNotTurnNegative) {
  const GgufFile file = open(Gguf{.keys = {key("huge", U64, raw(UINT64_MAX))}}.bytes());
  EXPECT_THAT([&] { file.integer("huge"); }, fails_with("'huge'", "18446744073709551615"));
  EXPECT_EQ(file.number("huge"), 0x1p64);
}

TEST_F(GgufTest, TheAlignmentKeyPlacesTheData) {
  const GgufFile file = open(Gguf{.keys = {key("general.alignment", U32, raw<uint32_t>(256))},
                                  .tensors = {tensor("t", {1})},
                                  .data = "data",
                                  .alignment = 256}
                                 .bytes());
  EXPECT_EQ(bytes_of(file.tensors().at("t")), "data");
}

TEST_F(GgufTest, ABadAlignmentIsAnErrorNamingTheKey) {
  for (const std::string& alignment :
       {key("general.alignment", String, text("32")), key("general.alignment", F32, raw(32.0f)),
        array_key("general.alignment", U32, 0, ""), key("general.alignment", U32, raw<uint32_t>(0)),
        key("general.alignment", U32, raw<uint32_t>(24)),
        key("general.alignment", I32, raw<int32_t>(-32))}) {
    EXPECT_THAT(opening(Gguf{.keys = {alignment}}), fails_with("m.gguf", "general.alignment"));
  }
}

TEST_F(GgufTest, AnEmptyOrOverflowingShapeIsAnErrorNamingTheTensor) {
  const std::vector<uint64_t> shapes[] = {{1, 0},       {0, 1},
                                          {UINT64_MAX}, {1ull << 32, 1ull << 32},
                                          {1ull << 62}, {65536, 65536, 65536, 65536}};
  for (const auto& shape : shapes) {
    EXPECT_THAT(opening(Gguf{.tensors = {tensor("t", shape)}}),
                fails_with("m.gguf", "'t'", "shape"));
  }
  EXPECT_THAT(opening(Gguf{.tensors = {tensor("t", {1, 1, 1, 1, 1})}}), fails_with("5 dimensions"));
}

TEST_F(GgufTest, AnOffsetPastTheEndIsAnErrorNamingTheTensor) {
  EXPECT_NO_THROW(opening(Gguf{.tensors = {tensor("t", {8}, kF32, 32)}})());
  EXPECT_THAT(opening(Gguf{.tensors = {tensor("t", {9}, kF32, 32)}}),
              fails_with("'t'", "past the end"));
  for (const uint64_t offset : {uint64_t{64}, uint64_t{1} << 63, UINT64_MAX - 31}) {
    EXPECT_THAT(opening(Gguf{.tensors = {tensor("t", {8}, kF32, offset)}}),
                fails_with("m.gguf", "'t'", "offset", "past the end"));
  }
}

TEST_F(GgufTest, AnOffsetOffTheAlignmentIsDamage) {
  EXPECT_THAT(opening(Gguf{.tensors = {tensor("t", {2}, kF16, 3)}}),
              fails_with("m.gguf", "'t'", "offset 3", "alignment"));
}

TEST_F(GgufTest, CountsThatOverflowAreErrorsNamingTheField) {
  EXPECT_THAT(opening(Gguf{.keys = {array_key("k", U64, 1ull << 61, "")}}), fails_with("key 'k'"));
  EXPECT_THAT(opening(Gguf{.keys = {array_key("k", String, UINT64_MAX, "")}}),
              fails_with("key 'k'"));
  EXPECT_THAT(opening(Gguf{.keys = {key("k", String, raw(UINT64_MAX))}}), fails_with("key 'k'"));
  const std::string start = "GGUF" + raw<uint32_t>(3);
  EXPECT_THAT(opening(start + raw(UINT64_MAX) + raw<uint64_t>(0)), fails_with("list of tensors"));
  EXPECT_THAT(opening(start + raw<uint64_t>(0) + raw(UINT64_MAX)), fails_with("the metadata"));
}

TEST_F(GgufTest, WhatItCannotReadIsNamed) {
  EXPECT_THAT(opening(Gguf{.version = 1}), fails_with("version 1"));
  EXPECT_THAT(opening(Gguf{.keys = {key("k", 13, "")}}), fails_with("'k'", "type 13"));
  EXPECT_THAT(opening(Gguf{.keys = {array_key("k", Array, 1, "")}}), fails_with("'k'"));
  EXPECT_THAT(opening(Gguf{.tensors = {tensor("t", {256}, kIQ2_XXS)}}),
              fails_with("'t'", "type 16"));
  EXPECT_THAT(opening(Gguf{.tensors = {tensor("t", {576}, kQ4_K)}}),
              fails_with("'t'", "576", "256"));
}

TEST_F(GgufTest, ANameThatAppearsTwiceIsAnError) {
  EXPECT_THAT(opening(Gguf{.keys = {key("k", Bool, "\1"), key("k", Bool, "\1")}}),
              fails_with("'k' appears twice"));
  EXPECT_THAT(opening(Gguf{.tensors = {tensor("t", {1}), tensor("t", {1})}}),
              fails_with("'t' appears twice"));
}

TEST_F(GgufTest, AFileCutOffAtAnyLengthSaysToDownloadItAgain) {
  const std::string whole = sample().bytes();
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THAT(opening(whole.substr(0, length)), fails_with("m.gguf", "download it again"))
        << length;
  }
}

TEST_F(GgufTest, SomethingElseInPlaceOfTheWeightsIsNamed) {
  EXPECT_THAT(opening("version https://git-lfs.github.com/spec/v1\n"), fails_with("git lfs pull"));
  EXPECT_THAT(opening("<!doctype html>"), fails_with("web page"));
  EXPECT_THAT(opening("plain text"), fails_with("not a GGUF file"));
}

TEST_F(GgufTest, AnyPartOfASplitModelOpensThemAll) {
  const auto first = folder.write("m-00001-of-00002.gguf", part(0, 2).bytes());
  const auto second = folder.write("m-00002-of-00002.gguf", part(1, 2).bytes());
  for (const auto& path : {first, second}) {
    const GgufFile file(path);
    EXPECT_EQ(bytes_of(file.tensors().at("t0")), "aaaa");
    EXPECT_EQ(bytes_of(file.tensors().at("t1")), "bbbb");
    EXPECT_EQ(file.integer("split.no"), 0);
  }
}

TEST_F(GgufTest, AMissingPartIsNamed) {
  folder.write("m-00001-of-00002.gguf", part(0, 2).bytes());
  EXPECT_THAT(opening_file("m-00001-of-00002.gguf"),
              fails_with("m-00002-of-00002.gguf", "missing"));
}

TEST_F(GgufTest, ARenamedPartSaysThatItIsOne) {
  EXPECT_THAT(opening(part(0, 2)), fails_with("one of 2 parts"));
}

TEST_F(GgufTest, PartsInTheWrongOrderAreAnError) {
  folder.write("m-00001-of-00002.gguf", part(1, 2).bytes());
  folder.write("m-00002-of-00002.gguf", part(0, 2).bytes());
  EXPECT_THAT(opening_file("m-00001-of-00002.gguf"), fails_with("m-00001-of-00002.gguf", "part 2"));
}

TEST_F(GgufTest, PartsOfDifferentSplitsAreAnError) {
  folder.write("m-00001-of-00002.gguf", part(0, 2, 5).bytes());
  folder.write("m-00002-of-00002.gguf", part(1, 2).bytes());
  EXPECT_THAT(opening_file("m-00001-of-00002.gguf"), fails_with("2 tensors", "5"));
}

TEST_F(GgufTest, AnImpossiblePartNumberIsJustAName) {
  for (const char* name : {"m-00003-of-00002.gguf", "m-00000-of-00000.gguf"}) {
    EXPECT_EQ(GgufFile(folder.write(name, sample().bytes())).string("name"), "tiny");
  }
}

// Reads all that a file offers, so that the sanitizers see any view that leaves the mapping.
void read_everything(const GgufFile& file, size_t file_size) {
  for (const auto& [name, view] : file.tensors()) {
    size_t elements = 1;
    for (const int64_t extent : view.shape) elements *= extent;
    EXPECT_EQ(bytes_of(view).size(), byte_size(view.type, elements));
    EXPECT_LT(view.bytes.size(), file_size);
  }
  file.integer("small");
  file.number("ratio");
  file.boolean("flag");
  file.string("name");
  file.strings("words");
  file.integers("ids");
  file.numbers("scores");
}

TEST_F(GgufTest, ChangedBytesGiveAnErrorOrASoundFile) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  constexpr uint8_t kEdges[] = {0, 1, 8, 9, 0x7f, 0x80, 0xff};
  constexpr int kRounds = 5000;
  const std::string whole = sample().bytes();
  int opened = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::string bytes = whole;
    for (int edits = 1 + random() % 4; edits > 0; --edits) {
      const auto value = static_cast<char>(random() % 2 ? random() : kEdges[random() % 7]);
      const size_t at = random() % (bytes.size() - 8);
      std::memset(&bytes[at], value, random() % 8 == 0 ? 8 : 1);
    }
    try {
      read_everything(open(bytes), bytes.size());
      ++opened;
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr("m.gguf"));
    }
  }
  EXPECT_GT(opened, 0);
  EXPECT_LT(opened, kRounds);
}

}  // namespace
}  // namespace weft
