#include "text/tokenizer/normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <tuple>

#include "base/error.h"
#include "text/tokenizer/unicode.h"
#include "text/utf8.h"

namespace weft {
namespace {

// Real tokenizers have at most three steps, and at most triple a text. These bounds keep a
// damaged file from filling memory.
constexpr size_t kMaxNormalizerSteps = 16;
constexpr size_t kMaxInsertedBytes = 16;

// Nothing below the combining marks changes under NFC, or joins what stands before it.
constexpr char32_t kFirstMark = 0x300;

constexpr auto kNfcOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);

int combining_class(utf8proc_int32_t character) {
  return utf8proc_get_property(character)->combining_class;
}

// Whether NFC may reorder or compose a character with those before it.
bool joins_previous(char32_t character) {
  if (character < kFirstMark) return false;
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(character));
  const bool is_mark = category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME;
  const bool continues_hangul = character >= 0x1160 && character <= 0x11ff;
  return (is_mark || continues_hangul) && !is_inert_in_nfc(character);
}

// By combining class; marks of one class keep their order.
void sort_marks(std::span<utf8proc_int32_t> marks) {
  std::vector<std::tuple<int, size_t, utf8proc_int32_t>> keyed;
  keyed.reserve(marks.size());
  for (const auto mark : marks) keyed.emplace_back(combining_class(mark), keyed.size(), mark);
  std::ranges::sort(keyed);
  for (size_t i = 0; i < marks.size(); ++i) marks[i] = std::get<2>(keyed[i]);
}

// Normalizes one character with its marks. utf8proc_map would sort them in quadratic time.
std::string compose(std::string_view cluster, std::vector<utf8proc_int32_t>& characters) {
  characters.clear();
  for (size_t i = 0; i < cluster.size();) {
    const auto [code_point, length] = character_at(cluster, i);
    std::array<utf8proc_int32_t, 4> parts{};  // No canonical decomposition is longer.
    const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code_point),
                                               parts.data(), parts.size(), kNfcOptions, nullptr);
    WEFT_ASSERT(count > 0 && count <= std::ssize(parts));
    characters.insert(characters.end(), parts.begin(), parts.begin() + count);
    i += length;
  }

  for (auto run = characters.begin(); run != characters.end();) {
    const auto run_end = std::find_if_not(run, characters.end(), combining_class);
    if (run_end - run > 1) sort_marks({run, run_end});
    run = std::find_if(run_end, characters.end(), combining_class);
  }

  characters.resize(
      utf8proc_normalize_utf32(characters.data(), std::ssize(characters), kNfcOptions));
  std::string composed;
  for (const utf8proc_int32_t character : characters) append_utf8(composed, character);
  return composed;
}

// Goes cluster by cluster, so that origins stay exact between them.
void rewrite(const Normalizer::Nfc&, std::string_view text, TextRewriter& rewriter) {
  std::vector<utf8proc_int32_t> scratch;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    const Utf8Character first = character_at(text, begin);
    end = begin + first.length;
    if (first.code_point >= kFirstMark && is_inert_in_nfc(first.code_point)) continue;
    while (end < text.size()) {
      const Utf8Character next = character_at(text, end);
      if (!joins_previous(next.code_point)) break;
      end += next.length;
    }
    if (first.code_point < kFirstMark && end == begin + first.length) continue;

    const std::string_view cluster = text.substr(begin, end - begin);
    const std::string composed = compose(cluster, scratch);
    if (composed != cluster) rewriter.replace(begin, end, composed);
  }
}

void rewrite(const Normalizer::Prepend& step, std::string_view, TextRewriter& rewriter) {
  rewriter.replace(0, 0, step.prefix);
}

void rewrite(const Normalizer::Replace& step, std::string_view text, TextRewriter& rewriter) {
  step.pattern.for_each_match(
      text, [&](size_t begin, size_t end) { rewriter.replace(begin, end, step.replacement); });
}

}  // namespace

void Normalizer::add(Step step) {
  if (steps_.size() == kMaxNormalizerSteps) {
    fail("the normalizer has more than {} steps", kMaxNormalizerSteps);
  }
  std::string_view inserted;
  if (const auto* prepend = std::get_if<Prepend>(&step)) inserted = prepend->prefix;
  if (const auto* replace = std::get_if<Replace>(&step)) inserted = replace->replacement;
  if (inserted.size() > kMaxInsertedBytes) {
    fail("the normalizer inserts '{}', which is longer than {} bytes", inserted, kMaxInsertedBytes);
  }
  steps_.push_back(std::move(step));
}

void Normalizer::apply(const TracedView& text,
                       const std::function<void(const TracedView&)>& use) const {
  const size_t size_limit = (text.text.size() + kMaxNormalizerSteps) * kMaxInsertedBytes;
  std::vector<TextRewriter> rewriters;
  rewriters.reserve(steps_.size());  // Views into them must not move.
  TracedView current = text;
  for (const Step& step : steps_) {
    if (current.text.empty()) break;
    TextRewriter& rewriter = rewriters.emplace_back(current);
    std::visit([&](const auto& kind) { rewrite(kind, current.text, rewriter); }, step);
    current = rewriter.finish();
    if (current.text.size() > size_limit) {
      fail("the tokenizer's normalizer makes {} bytes out of {}; its file must be damaged",
           current.text.size(), text.text.size());
    }
  }
  if (!current.text.empty()) use(current);
}

}  // namespace weft
