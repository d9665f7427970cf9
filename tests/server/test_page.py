"""The page at /, in headless Chromium: against the real server, and against dictated replies."""

import re

import pytest
from browser import DESKTOP, PHONE, Page, start_chromium
from scripted_server import delta, event, scripted_server
from selenium.webdriver.common.keys import Keys
from serving import serve, wait_for

HOSTILE = '<img src="/loaded" onerror="document.title=1"><script>document.title=1</script> &amp;'


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def visit(chromium):
    """Opens the page, and fails the test if it threw an error or broke its security policy."""
    pages = []

    def open_page(server, **options):
        pages.append(Page(chromium, server.url, **options))
        return pages[-1]

    yield open_page
    chromium.get("about:blank")
    assert pages[-1].faults() == []


@pytest.fixture
def script(quick_server):
    with scripted_server(quick_server) as server:
        yield server


@pytest.fixture
def long_server(long_babbler):
    with serve(long_babbler) as server:
        yield server


def plain(html):
    """Without the attributes and wrappers that only style it."""
    extras = r' (class|tabindex|title|target|rel)="[^"]*"|</?(figure|div)[^>]*>|<figcap.*?caption>'
    return re.sub(extras, "", html)


def rendered(page, texts):
    script = """
        const { renderMarkdown } = await import("/page/markdown.js");
        const toHtml = (text) => renderMarkdown(text).map((node) => node.outerHTML).join("");
        return arguments[0].map(toHtml);
    """
    return [plain(html) for html in page.driver.execute_script(script, list(texts))]


def test_a_chat_shows_what_the_api_answers_and_remembers_it(visit, quick_server):
    page = visit(quick_server)
    messages = [{"role": "system", "content": "Answer in one short sentence."}]
    page.set(system=messages[0]["content"], temperature=1, seed=5, max_completion_tokens=12)
    for question in ["What is the capital of France?", "And of Italy?"]:
        page.ask(question)
        messages.append({"role": "user", "content": question})
        body = {"messages": messages, "temperature": 1, "seed": 5, "max_tokens": 12}
        answer = quick_server.post("/v1/chat/completions", json=body).json()
        content = answer["choices"][0]["message"]["content"]
        messages.append({"role": "assistant", "content": content})
        shown = page.find_all(".markdown")[-1].get_property("innerHTML")
        assert shown and [plain(shown)] == rendered(page, [content])
        assert f"of {answer['usage']['prompt_tokens']} prompt tokens" in page.texts("footer")[-1]
    assert page.texts(".user") == [turn["content"] for turn in messages[1::2]]
    assert page.texts("#announcement")[0].split()[0] == page.texts(".markdown")[-1].split()[0]
    assert page.texts("#model") == [quick_server.get("/v1/models").json()["data"][0]["id"]]
    loaded = page.driver.execute_script("return performance.getEntriesByType('resource')")
    assert loaded and all(entry["name"].startswith(quick_server.url) for entry in loaded)


def test_stop_ends_the_servers_work_and_the_plots_show_it(visit, long_server):
    page = visit(long_server)
    # No setting keeps a reply from ending, so one is borrowed.
    page.driver.execute_script("arguments[0].name = 'min_tokens'", page.find("[name=seed]"))
    page.set(min_tokens=130_000, temperature=1)
    page.send("Tell a long story.")
    page.wait_for_texts("#running", "1")
    wait_for(lambda: page.texts("#throughput b")[0] not in ("–", "0"), "a rate")
    wait_for(lambda: page.texts("#latency b")[2].endswith("s"), "a latency")
    assert page.texts("#groups .title") == ["Full"]
    assert page.texts("#groups b")[0] != "0"
    assert page.find("#throughput .series-0 .line").get_attribute("d").startswith("M")

    page.find("#stop").click()
    page.wait_for_texts("footer", "Stopped")
    assert page.texts(".markdown") != [""]
    assert page.focused() == page.find("#send")
    page.wait_for_texts("#running", "0")
    assert long_server.metrics()['weft_replies_total{finish="cancelled"}'] == 1


def test_the_key_is_asked_for_and_errors_say_why(visit, babbler):
    with serve(babbler, "--api-key", "sesame", config={"max_seq_len": 64}) as server:
        page = visit(server)
        wait_for(lambda: page.focused() == page.find("#key"), "the key's field")
        page.focused().send_keys("wrong", Keys.ENTER)
        assert "401" in page.wait_for_error()
        page.focused().send_keys("sesame", Keys.ENTER)
        wait_for(lambda: page.focused() == page.find("#prompt"), "the key to be taken")
        assert not page.find("#key").is_displayed()

        page.set(temperature=0)
        page.ask("Hello")
        assert "Reached the length limit" in page.texts("footer")[0]
        too_long = "and so on " * 20
        page.send(too_long)
        assert "prompt is too long" in page.wait_for_error()
        assert page.texts(".user") == ["Hello"]
        assert page.find("#prompt").get_property("value") == too_long

        page.find("#new-chat").click()
        page.find("#prompt").clear()
        page.ask("Afresh")
        assert (page.texts(".user"), page.texts("#error")) == (["Afresh"], [""])
        page.wait_for_texts("#connection", "Live")
    page.send("Anyone there?")
    assert "cannot be reached" in page.wait_for_error()
    page.wait_for_texts("#connection", "Not answering")


def test_only_the_settings_that_are_filled_in_and_valid_are_sent(visit, script):
    page = visit(script)
    page.set(top_p=7)
    page.send("Hello")
    assert page.focused().get_attribute("name") == "top_p"
    page.find("#show-settings").click()
    page.set(top_p=0.5, top_k=3, seed=0)
    script.finish(delta(content="Hi"))
    page.find("#prompt").send_keys(Keys.SHIFT, Keys.ENTER)
    page.ask("there")
    (request,) = script.requests
    assert request.pop("messages") == [{"role": "user", "content": "Hello\nthere"}]
    for name in ["model", "stream", "stream_options"]:
        del request[name]
    assert request == {"top_p": 0.5, "top_k": 3, "seed": 0}


def test_a_reply_shows_as_it_arrives_with_its_reasoning_folded(visit, script):
    page = visit(script)
    page.send("Hello")
    split = delta(content="**Grüße")
    middle = split.index("ü".encode()) + 1
    script.stream(b": keep-alive\n\n", delta(reasoning_content="Let me see."), split[:middle])
    page.wait_for_texts(".reasoning p", "Let me see.")
    assert not page.find(".reasoning p").is_displayed()
    page.find(".reasoning summary").send_keys(Keys.ENTER)
    script.stream(split[middle:])
    page.wait_for_texts(".markdown", "**Grüße")
    script.stream(delta(content="** to you"))
    page.wait_for_texts(".markdown strong", "Grüße")
    assert page.find(".reasoning p").is_displayed()
    page.focused().send_keys(Keys.ESCAPE)
    page.wait_for_texts("footer", "Stopped")


@pytest.mark.parametrize(
    ("ending", "words"),
    [([], "connection was lost"), ([event({"error": {"message": HOSTILE}})], HOSTILE)],
    ids=["cut off", "failed"],
)
def test_a_reply_that_breaks_is_kept_and_says_so(visit, script, ending, words):
    page = visit(script)
    script.stream(delta(content="So far"), *ending)
    script.hang_up()
    page.send("Hello")
    assert words in page.wait_for_error()
    assert page.texts(".markdown, footer") == ["So far", "Interrupted"]


def test_text_from_the_user_or_the_model_stays_text(visit, script):
    page = visit(script)
    unsafe = ["[a](javascript:alert(1))", "[b](JaVaScRiPt:x)", "[c](data:text/html,x)", "[d](/x)"]
    lines = [HOSTILE, *unsafe, f"`{HOSTILE}`", f"![picture]({script.url}/loaded)"]
    script.finish(delta(reasoning_content=HOSTILE), delta(content="\n\n".join(lines)))
    page.ask(HOSTILE + " **")
    assert page.texts(".user, .reasoning p") == [HOSTILE + " **", HOSTILE]
    assert page.texts(".markdown p") == [HOSTILE, *unsafe, HOSTILE, "picture"]
    assert page.texts("#chat :is(a, img, script)") == ["picture"]
    assert page.driver.title == "Weft"
    assert "/loaded" not in script.paths


# By the rules of CommonMark and of GitHub's tables, but with every item's text in a paragraph.
MARKDOWN = {
    "a\nb\n\nc": "<p>a\nb</p><p>c</p>",
    "# A *b*\n---": "<h3>A <em>b</em></h3><hr>",
    "**a *b* c** ***d*** ~~e~~": (
        "<p><strong>a <em>b</em> c</strong> <em><strong>d</strong></em> <del>e</del></p>"
    ),
    "snake_case_name, 2 * 3 * 4, \\*a\\*, _b_": (
        "<p>snake_case_name, 2 * 3 * 4, *a*, <em>b</em></p>"
    ),
    "`a*b*` and `` ` `` and `open": "<p><code>a*b*</code> and <code>`</code> and `open</p>",
    "`a` `b`": "<p><code>a</code> <code>b</code></p>",
    "[**a**](https://a.invalid/x_(y)) or https://b.invalid/c_d_e.": (
        '<p><a href="https://a.invalid/x_(y)"><strong>a</strong></a> or '
        '<a href="https://b.invalid/c_d_e">https://b.invalid/c_d_e</a>.</p>'
    ),
    "a\n```py\n# b\n\n  <c>\n```\nd": "<p>a</p><pre><code># b\n\n  &lt;c&gt;</code></pre><p>d</p>",
    "````\n```\nstill open": "<pre><code>```\nstill open</code></pre>",
    "3. a\n   - b\n\n4. c\n- d": (
        '<ol start="3"><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol>'
        "<ul><li><p>d</p></li></ul>"
    ),
    "- a\n  ```\n  b\n  ```": "<ul><li><p>a</p><pre><code>b</code></pre></li></ul>",
    "> a\n> > b": "<blockquote><p>a</p><blockquote><p>b</p></blockquote></blockquote>",
    "| a | b |\n|---|--:|\n| `c\\|d` | e |": (
        "<table><thead><tr><th>a</th><th>b</th></tr></thead>"
        "<tbody><tr><td><code>c|d</code></td><td>e</td></tr></tbody></table>"
    ),
}


def test_markdown_renders_whole_in_part_and_however_it_repeats(visit, quick_server):
    page = visit(quick_server)
    assert dict(zip(MARKDOWN, rendered(page, MARKDOWN), strict=True)) == MARKDOWN
    prefixes = [text[:end] for text in MARKDOWN for end in range(1, len(text))]
    assert all(rendered(page, prefixes))
    # A model that is stuck writes one thing until its context is full.
    loops = [piece * 20_000 + "end" for piece in ["> ", "- ", "*a ", "[", "[a](", "`a``", "|\n"]]
    for html in rendered(page, [*loops, "*a " * 5000 + "a* " * 5000 + "end"]):
        assert "end" in html
        assert len(re.findall("<(?:blockquote|ul|em)>", html)) <= 16


def metrics_text(buckets, prompt, cached):
    bounds = ["0.01", "0.02", "0.1", "+Inf"]
    samples = {
        "vllm:num_requests_waiting": 7,
        "weft_prompt_tokens_total": prompt,
        "weft_cached_tokens_total": cached,
        "weft_cache_bytes": 3 << 20,
        "weft_cache_capacity_bytes": "2.147483648e+09",
        'weft_cache_pages{group="1",kind="window 128",state="pinned"}': 3,
        'weft_cache_pages{group="1",kind="window 128",state="cached"}': 4,
        'weft_cache_pages{group="0",kind="full",state="pinned"}': 1500,
        'weft_cache_pages{group="0",kind="full",state="cached"}': 2,
    }
    for bound, count in zip(bounds, buckets, strict=True):
        samples[f'weft_inter_token_seconds_bucket{{le="{bound}"}}'] = count
    return "# HELP a b\n" + "".join(f"{name} {value}\n" for name, value in samples.items())


def test_the_dashboard_shows_recent_quantiles_and_each_layer_group(visit, script):
    script.metrics = metrics_text([1000] * 4, prompt=0, cached=0)
    page = visit(script)
    page.wait_for_texts(".tiles dd", "0", "7", "–", "–")
    assert page.texts("#groups :is(.title, b)") == ["Full", "1.5K", "2", "Window 128", "3", "4"]
    assert page.texts("#cache-bytes") == ["3 MiB of 2 GiB"]
    # Of 100 more, the 50th is half way through the second bucket, and the 99th nine tenths of
    # the way through the third.
    script.metrics = metrics_text([1010, 1090, 1100, 1100], prompt=400, cached=100)
    page.wait_for_texts("#latency b", "–", "–", "15 ms", "92 ms")
    assert page.texts("#cache-hits") == ["25%"]


def contrast(*colours):
    """WCAG's ratio, of two colours as CSS computes them."""

    def luminance(colour):
        channels = [int(value) / 255 for value in re.findall(r"\d+", colour)[:3]]
        r, g, b = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b

    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


TEXT_COLOURS = """
return [...document.querySelectorAll("body *")]
  .filter((node) => node.checkVisibility() && node.firstChild?.nodeValue?.trim())
  .map((node) => {
    let behind = node;
    const backgroundOf = (some) => getComputedStyle(some).backgroundColor;
    while (backgroundOf(behind) === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
    return [node.textContent, getComputedStyle(node).color, backgroundOf(behind)];
  });
"""


@pytest.mark.parametrize(("size", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")])
def test_the_page_fits_its_screen_and_can_be_read(visit, script, size, scheme):
    page = visit(script, size=size, scheme=scheme)
    wide = "w" * 300
    script.stream(delta(content=f"{wide} <https://a.invalid>\n```\n{wide}\n```\n|{wide}|\n|-|"))
    script.hang_up()
    page.ask("Hello")
    page.find("#show-settings").click()
    for selector in ["html", "#scroller", ".dock"]:
        box = page.find(selector)
        assert box.get_property("scrollWidth") == box.get_property("clientWidth") <= size[0]
    controls = [one for one in page.find_all("button, input, textarea") if one.is_displayed()]
    assert len(controls) > 10 and all(one.accessible_name for one in controls)

    background = page.find("body").value_of_css_property("background-color")
    assert (contrast(background, "rgb(0, 0, 0)") < 2) == (scheme == "dark")
    colours = page.driver.execute_script(TEXT_COLOURS)
    assert len(colours) > 10 and [text for text, *pair in colours if contrast(*pair) < 4.5] == []

    assert page.find("#metrics").is_displayed() == (size == DESKTOP)
    if size == PHONE:
        page.find("#views [value=metrics]").click()
        assert page.find("#metrics").is_displayed() and not page.find("#chat").is_displayed()
