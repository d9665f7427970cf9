// Broken and runaway templates. What templates compute is compared with Jinja2 itself, in
// tests/reference/test_templates.py.

#include <gtest/gtest.h>

#include "support/expect_error.h"
#include "text/chat_template.h"

namespace weft {
namespace {

std::string render(const std::string& source) {
  const std::vector<Message> messages = {{"user", "Hi"}};
  return ChatTemplate(source, {}).render(messages, {.add_generation_prompt = false}).text.text;
}

auto rendering(std::string source) {
  return [source = std::move(source)] { render(source); };
}

std::string repeat(std::string_view text, size_t times) {
  std::string result;
  for (size_t i = 0; i < times; ++i) result += text;
  return result;
}

// Runs `body` ten billion times, with ns.x starting as `start`.
std::string endlessly(const std::string& start, const std::string& body) {
  return "{% set ns = namespace(x=" + start +
         ") %}{% set r = range(100000) %}{% for i in r %}{% for j in r %}" + body +
         "{% endfor %}{% endfor %}";
}

TEST(JinjaErrors, ASyntaxErrorGivesItsLine) {
  EXPECT_THAT(rendering("a\nb\n{{ 1 + }}"), fails_with("line 3", "expected an expression"));
  EXPECT_THAT(rendering("{# a\nb #}\n{% include 'x' %}"), fails_with("line 3", "'include'"));
  EXPECT_THAT(rendering("\r\n{{ 'a\n\n"), fails_with("line 2", "string is never closed"));
  EXPECT_THAT(rendering("{% if 1 %}\na"), fails_with("line 2", "'endif'"));
  EXPECT_THAT(rendering("{% break %}"), fails_with("line 1", "'break'"));
  EXPECT_THAT(rendering("{% for x in y recursive %}{% endfor %}"), fails_with("recursive loops"));
}

TEST(JinjaErrors, AnErrorWhileRenderingGivesItsLine) {
  EXPECT_THAT(rendering("\n{{ missing.field }}"), fails_with("line 2", "'missing' is undefined"));
  EXPECT_THAT(rendering("{{ 'a'\n + 1 }}"), fails_with("line 2", "str + int"));
  EXPECT_THAT(rendering("{% macro f() %}\n\n{{ 1 | nope }}{% endmacro %}\n{{ f() }}"),
              fails_with("line 3", "no filter named 'nope'"));
  EXPECT_THAT(rendering("\n\n\n{{ raise_exception('Roles must alternate') }}"),
              fails_with("line 4", "Roles must alternate"));
}

TEST(JinjaErrors, IntegersDoNotWrapAround) {
  for (const std::string expression :
       {"9223372036854775807 + 1", "2 ** 64", "(-9223372036854775807 - 1) // -1",
        "-(-9223372036854775807 - 1)", "1e30 | int", "'%d' % 1e30"}) {
    EXPECT_THAT(rendering("{{ " + expression + " }}"), fails_with("64 bits")) << expression;
  }
}

TEST(JinjaErrors, AMacroCannotOutliveItsScope) {
  EXPECT_THAT(rendering("{% set ns = namespace() %}{% with %}{% macro f() %}{% endmacro %}"
                        "{% set ns.f = f %}{% endwith %}{{ ns.f() }}"),
              fails_with("has ended"));
}

TEST(JinjaErrors, EveryCutOfATemplateRendersOrFailsCleanly) {
  const std::string source =
      "{# c #}{% raw -%} {{ {%- endraw %}{% macro f(a, b={'k': [1.5e3, 0x1f]}) -%}"
      "{{ a[::-1] ~ '\\u00e9\\x41\\101é' if a is not none else b.k.0 }}{%- endmacro %}"
      "{% for m in messages if m.role in ('user',) %}{{ f(m['content'] | trim, b=1) }}"
      "{% else %}{% endfor %}";
  ASSERT_EQ(render(source), "{{iHéAAé");
  for (size_t size = 0; size < source.size(); ++size) {
    for (const std::string& part : {source.substr(0, size), source.substr(size)}) {
      try {
        render(part);
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("line 1"));
      }
    }
  }
}

TEST(JinjaLimits, DeepSyntaxIsRefused) {
  for (const std::string_view opening : {"(", "[", "-", "not ", "f(", "{1:", "1 if 1 else "})
    EXPECT_THAT(rendering("{{ " + repeat(opening, 50'000) + "1" +
                          repeat("}", opening == "{1:" ? 50'000 : 0) + " }}"),
                fails_with("nests too deeply"))
        << opening;
  EXPECT_THAT(rendering(repeat("{% if 1 %}", 50'000)), fails_with("nests too deeply"));
  EXPECT_THAT(rendering("{% set " + repeat("(", 50'000) + " %}"), fails_with("nests too deeply"));
}

TEST(JinjaLimits, LongChainsDoNotOverflowTheStack) {
  for (const std::string_view link : {"+1", "|int", ".a", "[0]", " or 1", "<2"})
    EXPECT_THAT(rendering("{{ x" + repeat(link, 100'000) + " }}"), fails_with("recurses")) << link;
}

TEST(JinjaLimits, AHugeSourceIsRefused) {
  EXPECT_THAT(rendering(std::string((1 << 20) + 1, 'a')), fails_with("1048577", "1048576"));
}

TEST(JinjaLimits, EndlessRecursionIsStopped) {
  EXPECT_THAT(rendering("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"), fails_with("recurses"));
  EXPECT_THAT(rendering("{% macro f(a=f()) %}{% endmacro %}{{ f() }}"), fails_with("recurses"));
  EXPECT_THAT(rendering("{% set ns = namespace() %}{% set ns.me = ns %}{{ ns }}"),
              fails_with("recurses"));
}

TEST(JinjaLimits, EndlessWorkIsStopped) {
  EXPECT_THAT(rendering(endlessly("0", "")), fails_with("line 1", "steps"));
  EXPECT_THAT(rendering(endlessly("'a' * 1000000", "{{ 'y' if 'b' in ns.x }}")),
              fails_with("steps"));
  EXPECT_THAT(rendering("{% macro f(n) %}{{ n and f(n - 1) + f(n - 1) or '' }}{% endmacro %}"
                        "{{ f(60) }}"),
              fails_with("steps"));
  // Two lists with 2^100 leaves each.
  EXPECT_THAT(rendering("{% set ns = namespace(a=[], b=[]) %}{% for i in range(100) %}"
                        "{% set ns.a = [ns.a, ns.a] %}{% set ns.b = [ns.b, ns.b] %}{% endfor %}"
                        "{{ ns.a == ns.b }}"),
              fails_with("steps"));
}

TEST(JinjaLimits, EndlessTextIsStopped) {
  EXPECT_THAT(rendering(endlessly("'a' * 1000", "{{ ns.x }}")), fails_with("text grows"));
  EXPECT_THAT(rendering(endlessly("'a'", "{% set ns.x = ns.x ~ ns.x %}")),
              fails_with("text grows"));
  for (const std::string expression : {"'a' * 2 ** 62", "'a'.center(2 ** 62)",
                                       "[1] | tojson(indent=2 ** 62)", "'a' | indent(2 ** 62)"}) {
    EXPECT_THAT(rendering("{{ " + expression + " }}"), fails_with("text grows")) << expression;
  }
}

TEST(JinjaLimits, EndlessAllocationIsStopped) {
  EXPECT_THAT(rendering("{{ [0] * 2 ** 62 }}"), fails_with("memory"));
  EXPECT_THAT(rendering("{{ range(2 ** 62) }}"), fails_with("range", "100000"));
  EXPECT_THAT(rendering(endlessly("[]", "{% set ns.x = [ns.x] %}")), fails_with("nests"));
  EXPECT_THAT(rendering(endlessly("{}", "{% set ns.x = {'a': ns.x}.get %}")), fails_with("nests"));
}

TEST(JinjaLimits, ALongChainOfNamespacesIsFreedWithoutRecursion) {
  EXPECT_EQ(render("{% set ns = namespace(x=0) %}{% for i in range(100000) %}"
                   "{% set ns.x = namespace(next=ns.x, root=ns) %}{% endfor %}done"),
            "done");
}

TEST(JinjaLimits, KeysWithoutAnOrderSortSafely) {
  EXPECT_EQ(render("{{ (['nan', 2, 1] * 100) | map('float') | sort | length }}"), "300");
}

// Copying the variable at each step would move 80 GB, far past the limit on steps.
TEST(JinjaLimits, GatheringALongChatInAVariableTakesLinearWork) {
  const std::vector<Message> messages(20'000, {"user", std::string(399, 'a')});
  const RenderedChat chat =
      ChatTemplate(
          "{% set ns = namespace(out='') %}{% for m in messages %}"
          "{% set ns.out = ns.out ~ '>' ~ m.content %}{% endfor %}{{ ns.out }}",
          {})
          .render(messages);
  EXPECT_EQ(chat.text.text.size(), 8'000'000);
  EXPECT_EQ(chat.message_offsets[12'345], 12'345 * 400);
}

TEST(JinjaLimits, TheLimitsGrowWithTheInput) {
  const std::vector<Message> messages = {{"user", std::string(20 << 20, 'a')}};
  EXPECT_EQ(ChatTemplate("{{ messages[0].content }}", {}).render(messages).text.text.size(),
            20 << 20);
}

}  // namespace
}  // namespace weft
