#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "base/json.h"

namespace weft {
namespace {

// The expected texts are what Python's json module gives.
TEST(ParseJson, ARepeatedKeyKeepsItsFirstPlaceAndItsLastValue) {
  EXPECT_EQ(parse_json(R"({"b": {"x": 1}, "a": 2, "b": [3], "": 4, "\u0062": 5})", "").dump(),
            R"({"b":5,"a":2,"":4})");
}

TEST(ParseJson, EachObjectHasItsOwnKeys) {
  const char* text = R"({"b":{"b":1,"a":{}},"a":[{"a":null,"b":-2.5},{"b":[]}]})";
  EXPECT_EQ(parse_json(text, "").dump(), text);
}

TEST(ParseJson, TensOfThousandsOfKeysKeepTheirOrder) {
  std::string text = "{";
  for (int key = 30'000; key > 0; --key) text += '"' + std::to_string(key) + "\":0,";
  text.back() = '}';
  EXPECT_TRUE(parse_json(text, "").dump() == text);
}

}  // namespace
}  // namespace weft
