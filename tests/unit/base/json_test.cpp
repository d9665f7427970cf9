#include "base/json.h"

#include <nlohmann/json.hpp>

#include "support/expect_error.h"
#include "support/temp_folder.h"

namespace weft {
namespace {

auto parsing(const std::string& text) {
  return [text] { parse_json(text, "the input"); };
}

std::string nested(size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); }

TEST(ParseJson, KeysKeepTheirOrder) {
  EXPECT_EQ(parse_json(R"({"z": 1, "a": [true]})", "").dump(), R"({"z":1,"a":[true]})");
}

TEST(ParseJson, AnErrorNamesTheOriginAndThePlace) {
  EXPECT_THAT(parsing("{\n\"a\": 1,\n}"), fails_with("the input is not valid JSON", "line 3"));
}

TEST(ParseJson, EveryKindOfBadTextIsAnError) {
  for (const char* text : {"", "{} {}", "1e999", "NaN", "\"\xff\"", R"("\ud800")", "\"\\"}) {
    EXPECT_THAT(parsing(text), fails_with("the input")) << text;
  }
}

TEST(ParseJson, NestingIsBounded) {
  EXPECT_NO_THROW(parsing(nested(128))());
  EXPECT_THAT(parsing(nested(129)), fails_with("128 levels"));
  EXPECT_THAT(parsing(R"(["\\",)" + nested(1'000'000) + "]"), fails_with("128 levels"));
}

TEST(ParseJson, BracketsInStringsAreNotNesting) {
  const std::string brackets(200, '[');
  EXPECT_EQ(parse_json(R"("\")" + brackets + '"', "").get<std::string>(), '"' + brackets);
}

TEST(ReadJsonObject, TakesAnObjectAndNothingElse) {
  const TempFolder folder;
  EXPECT_EQ(read_json_object(folder.write("a.json", "\xef\xbb\xbf{\"a\": 1}")).dump(), "{\"a\":1}");
  EXPECT_THAT([&] { read_json_object(folder.write("b.json", "[]")); },
              fails_with("b.json", "object, not array"));
}

}  // namespace
}  // namespace weft
