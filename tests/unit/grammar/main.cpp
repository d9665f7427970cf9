#include <gmock/gmock.h>

#include "grammar/grammar_compiler.h"

int main(int argc, char** argv) {
  weft::act_as_grammar_helper_if_asked(argc, argv);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
