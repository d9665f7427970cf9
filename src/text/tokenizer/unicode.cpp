#include "text/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <iterator>

namespace weft {
namespace {

// Long-established characters of one general category.
struct StandIns {
  char32_t three_bytes;
  char32_t four_bytes;
};

constexpr StandIns kCf = {0x890, 0x110bd};
constexpr StandIns kLl = {0x10d0, 0x10428};
constexpr StandIns kLm = {0x81a, 0x10780};
constexpr StandIns kLo = {0x800, 0x10000};
constexpr StandIns kLu = {0x10a0, 0x10400};
constexpr StandIns kMc = {0x903, 0x11000};
constexpr StandIns kMn = {0x816, 0x101fd};
constexpr StandIns kNd = {0x966, 0x104a0};
constexpr StandIns kNo = {0x9f4, 0x10107};
constexpr StandIns kPd = {0x1400, 0x10ead};
constexpr StandIns kPo = {0x830, 0x10100};
constexpr StandIns kSm = {0x2044, 0x1d6c1};
constexpr StandIns kSo = {0x9fa, 0x10137};

struct Range {
  char32_t first;
  char32_t last;
  StandIns category = {};
};

// What Unicode 15 and 16 added or moved: Oniguruma has 16, and PCRE2 10.42 has 14. Also U+180E,
// which only PCRE2 still takes for white space. The reference tests try every code point.
constexpr Range kClassedDifferently[] = {
    {0x897, 0x897, kMn},     {0xcf3, 0xcf3, kMc},     {0xece, 0xece, kMn},
    {0x180e, 0x180e, kCf},   {0x1b4e, 0x1b4f, kPo},   {0x1b7f, 0x1b7f, kPo},
    {0x1c89, 0x1c89, kLu},   {0x1c8a, 0x1c8a, kLl},   {0x2427, 0x2429, kSo},
    {0x2ffc, 0x2fff, kSo},   {0x31e4, 0x31e5, kSo},   {0x31ef, 0x31ef, kSo},
    {0xa7cb, 0xa7cc, kLu},   {0xa7cd, 0xa7cd, kLl},   {0xa7da, 0xa7da, kLu},
    {0xa7db, 0xa7db, kLl},   {0xa7dc, 0xa7dc, kLu},   {0x105c0, 0x105f3, kLo},
    {0x10d40, 0x10d49, kNd}, {0x10d4a, 0x10d4d, kLo}, {0x10d4e, 0x10d4e, kLm},
    {0x10d4f, 0x10d4f, kLo}, {0x10d50, 0x10d65, kLu}, {0x10d69, 0x10d6d, kMn},
    {0x10d6e, 0x10d6e, kPd}, {0x10d6f, 0x10d6f, kLm}, {0x10d70, 0x10d85, kLl},
    {0x10d8e, 0x10d8f, kSm}, {0x10ec2, 0x10ec4, kLo}, {0x10efc, 0x10eff, kMn},
    {0x1123f, 0x11240, kLo}, {0x11241, 0x11241, kMn}, {0x11380, 0x11389, kLo},
    {0x1138b, 0x1138b, kLo}, {0x1138e, 0x1138e, kLo}, {0x11390, 0x113b5, kLo},
    {0x113b7, 0x113b7, kLo}, {0x113b8, 0x113ba, kMc}, {0x113bb, 0x113c0, kMn},
    {0x113c2, 0x113c2, kMc}, {0x113c5, 0x113c5, kMc}, {0x113c7, 0x113ca, kMc},
    {0x113cc, 0x113cd, kMc}, {0x113ce, 0x113ce, kMn}, {0x113cf, 0x113cf, kMc},
    {0x113d0, 0x113d0, kMn}, {0x113d1, 0x113d1, kLo}, {0x113d2, 0x113d2, kMn},
    {0x113d3, 0x113d3, kLo}, {0x113d4, 0x113d5, kPo}, {0x113d7, 0x113d8, kPo},
    {0x113e1, 0x113e2, kMn}, {0x116d0, 0x116e3, kNd}, {0x1171e, 0x1171e, kMc},
    {0x11b00, 0x11b09, kPo}, {0x11bc0, 0x11be0, kLo}, {0x11be1, 0x11be1, kPo},
    {0x11bf0, 0x11bf9, kNd}, {0x11f00, 0x11f01, kMn}, {0x11f02, 0x11f02, kLo},
    {0x11f03, 0x11f03, kMc}, {0x11f04, 0x11f10, kLo}, {0x11f12, 0x11f33, kLo},
    {0x11f34, 0x11f35, kMc}, {0x11f36, 0x11f3a, kMn}, {0x11f3e, 0x11f3f, kMc},
    {0x11f40, 0x11f40, kMn}, {0x11f41, 0x11f41, kMc}, {0x11f42, 0x11f42, kMn},
    {0x11f43, 0x11f4f, kPo}, {0x11f50, 0x11f59, kNd}, {0x11f5a, 0x11f5a, kMn},
    {0x1342f, 0x1342f, kLo}, {0x13440, 0x13440, kMn}, {0x13441, 0x13446, kLo},
    {0x13447, 0x13455, kMn}, {0x13460, 0x143fa, kLo}, {0x16100, 0x1611d, kLo},
    {0x1611e, 0x16129, kMn}, {0x1612a, 0x1612c, kMc}, {0x1612d, 0x1612f, kMn},
    {0x16130, 0x16139, kNd}, {0x16d40, 0x16d42, kLm}, {0x16d43, 0x16d6a, kLo},
    {0x16d6b, 0x16d6c, kLm}, {0x16d6d, 0x16d6f, kPo}, {0x16d70, 0x16d79, kNd},
    {0x18cff, 0x18cff, kLo}, {0x1b132, 0x1b132, kLo}, {0x1b155, 0x1b155, kLo},
    {0x1cc00, 0x1ccef, kSo}, {0x1ccf0, 0x1ccf9, kNd}, {0x1cd00, 0x1ceb3, kSo},
    {0x1d2c0, 0x1d2d3, kNo}, {0x1df25, 0x1df2a, kLl}, {0x1e030, 0x1e06d, kLm},
    {0x1e08f, 0x1e08f, kMn}, {0x1e4d0, 0x1e4ea, kLo}, {0x1e4eb, 0x1e4eb, kLm},
    {0x1e4ec, 0x1e4ef, kMn}, {0x1e4f0, 0x1e4f9, kNd}, {0x1e5d0, 0x1e5ed, kLo},
    {0x1e5ee, 0x1e5ef, kMn}, {0x1e5f0, 0x1e5f0, kLo}, {0x1e5f1, 0x1e5fa, kNd},
    {0x1e5ff, 0x1e5ff, kPo}, {0x1f6dc, 0x1f6dc, kSo}, {0x1f774, 0x1f776, kSo},
    {0x1f77b, 0x1f77f, kSo}, {0x1f7d9, 0x1f7d9, kSo}, {0x1f8b2, 0x1f8bb, kSo},
    {0x1f8c0, 0x1f8c1, kSo}, {0x1fa75, 0x1fa77, kSo}, {0x1fa87, 0x1fa89, kSo},
    {0x1fa8f, 0x1fa8f, kSo}, {0x1faad, 0x1faaf, kSo}, {0x1fabb, 0x1fabf, kSo},
    {0x1fac6, 0x1fac6, kSo}, {0x1face, 0x1facf, kSo}, {0x1fada, 0x1fadc, kSo},
    {0x1fadf, 0x1fadf, kSo}, {0x1fae8, 0x1fae9, kSo}, {0x1faf7, 0x1faf8, kSo},
    {0x1fbcb, 0x1fbef, kSo}, {0x2b739, 0x2b739, kLo}, {0x2ebf0, 0x2ee5d, kLo},
    {0x31350, 0x323af, kLo},
};

// What Unicode 10 to 14 added that takes part in NFC. The normalizer in `tokenizers` has 9.
constexpr Range kNewerThanNormalizer[] = {
    {0x7fd, 0x7fd},     {0x898, 0x89f},     {0x8ca, 0x8d3},     {0x9fe, 0x9fe},
    {0xc3c, 0xc3c},     {0xd3b, 0xd3c},     {0xeba, 0xeba},     {0x1715, 0x1715},
    {0x1abf, 0x1ace},   {0x1df6, 0x1dfa},   {0xa82c, 0xa82c},   {0x10d24, 0x10d27},
    {0x10eab, 0x10eac}, {0x10f46, 0x10f50}, {0x10f82, 0x10f85}, {0x11070, 0x11070},
    {0x1133b, 0x1133b}, {0x1145e, 0x1145e}, {0x11839, 0x1183a}, {0x11930, 0x11930},
    {0x11938, 0x11938}, {0x1193d, 0x1193e}, {0x11943, 0x11943}, {0x119e0, 0x119e0},
    {0x11a34, 0x11a34}, {0x11a47, 0x11a47}, {0x11a99, 0x11a99}, {0x11d42, 0x11d42},
    {0x11d44, 0x11d45}, {0x11d97, 0x11d97}, {0x16ff0, 0x16ff1}, {0x1e130, 0x1e136},
    {0x1e2ae, 0x1e2ae}, {0x1e2ec, 0x1e2ef},
};

// Symbols that count as alphabetic: letters in circles and squares.
constexpr Range kEnclosedLetters[] = {
    {0x24b6, 0x24e9}, {0x1f130, 0x1f149}, {0x1f150, 0x1f169}, {0x1f170, 0x1f189}};

template <size_t N>
const Range* find_range(const Range (&ranges)[N], char32_t character) {
  if (character < ranges[0].first) return nullptr;
  const Range* range = std::ranges::lower_bound(ranges, character, {}, &Range::last);
  return range != std::end(ranges) && range->first <= character ? range : nullptr;
}

utf8proc_category_t category_of(char32_t character) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(character));
}

}  // namespace

bool is_white_space(char32_t character) {
  if ((character >= '\t' && character <= '\r') || character == 0x85) return true;
  const utf8proc_category_t category = category_of(character);
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

bool is_word_character(char32_t character) {
  const bool is_joiner = character == 0x200c || character == 0x200d;
  if (is_joiner || find_range(kEnclosedLetters, character)) return true;
  const utf8proc_category_t category = category_of(pattern_stand_in(character).value_or(character));
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC;
}

std::optional<char32_t> pattern_stand_in(char32_t character) {
  const Range* range = find_range(kClassedDifferently, character);
  if (!range) return std::nullopt;
  return character < 0x10000 ? range->category.three_bytes : range->category.four_bytes;
}

bool is_inert_in_nfc(char32_t character) {
  // utf8proc 2.8 takes this vowel for an empty final consonant, and drops it after a syllable.
  constexpr char32_t kHangulOYae = 0x11a7;
  return character == kHangulOYae || find_range(kNewerThanNormalizer, character) ||
         find_range(kClassedDifferently, character);
}

}  // namespace weft
