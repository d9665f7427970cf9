#include "base/error.h"

#include "support/expect_error.h"

namespace weft {
namespace {

using testing::StrEq;
using testing::ThrowsMessage;

TEST(Fail, ThrowsTheFormattedLine) {
  EXPECT_THAT([] { fail("{} is {}", "größe {}", 3); },
              ThrowsMessage<Error>(StrEq("größe {} is 3")));
}

TEST(Fail, EscapesWhatWouldBreakTheLineOrDriveTheTerminal) {
  using namespace std::string_view_literals;
  EXPECT_THAT([] { fail("{}", "a\nb\r\x1b[2J\0z\x7f"sv); },
              ThrowsMessage<Error>(StrEq(R"(a\nb\x0d\x1b[2J\x00z\x7f)")));
}

TEST(AssertDeathTest, NamesTheConditionAndItsPlaceInEveryBuildType) {
  const int two = 2;
  WEFT_ASSERT(two == 2);
  EXPECT_DEATH(WEFT_ASSERT(two == 3), "error_test.cpp:[0-9]+: two == 3");
}

}  // namespace
}  // namespace weft
