#pragma once

#include <gmock/gmock.h>

#include "weft/error.h"

namespace weft {

// EXPECT_THAT([&] { ... }, fails_with("part of the message", "another part"));
template <class... Parts>
auto fails_with(const Parts&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::_, testing::HasSubstr(parts)...));
}

}  // namespace weft
