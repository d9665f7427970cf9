"""Chat templates against transformers' apply_chat_template, which runs Jinja2."""

import copy
import datetime
import functools
import json
import re
import subprocess

import gguf
import locations
import pytest
import tokenizers
import transformers
from conversations import CONVERSATIONS, MARK, WEATHER, message
from snippets import SNIPPETS, as_template, must_fail

NOW = 1_772_712_000
SPECIAL_TOKENS = {"bos_token": "<|bos|>", "eos_token": "<|eos|>"}
REAL = {path.stem: path for path in (locations.LLAMA_CPP / "models/templates").glob("*.jinja")}
FILES = REAL | {path.stem: path for path in (locations.DATA / "templates").glob("*.jinja")}
TEMPLATES = [*sorted(FILES), "SmolLM2"]

# Tags such as <|im_end|>, </think> and [INST].
CONTROL_TOKEN = re.compile(rb"<[^<>\s]+>|\[/?[A-Z_]+\]")


# Some templates refuse every chat that lacks tools, or their own variables for them.
FURNITURE = CONVERSATIONS["tools as variables"]["variables"]
CHATS = CONVERSATIONS | {
    f"{title}, furnished": {"tools": [WEATHER], "variables": FURNITURE} | chat
    for title, chat in CONVERSATIONS.items()
}


@functools.cache
def source_of(name):
    if name in FILES:
        return FILES[name].read_bytes().decode()
    config = locations.smollm2_folder() / "tokenizer_config.json"
    return json.loads(config.read_text())["chat_template"]


@pytest.fixture(scope="module")
def weft():
    """Renders with Weft. `template` is a source, or a dict that names a folder or a GGUF file."""
    command = [locations.BIN / "template_probe"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe:

        def render(template, messages, tools=None, variables=None, prompt=True):
            request = {"template": template} if isinstance(template, str) else dict(template)
            request |= {"messages": messages, "tools": tools, "variables": variables, "now": NOW}
            request |= {"special_tokens": SPECIAL_TOKENS, "add_generation_prompt": prompt}
            probe.stdin.write(json.dumps(request).encode() + b"\n")
            probe.stdin.flush()
            return json.loads(probe.stdout.readline())

        yield render


@pytest.fixture(scope="module")
def reference():
    """Renders with transformers, giving the text, or None where it fails."""
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(tokenizers.models.BPE()), **SPECIAL_TOKENS
    )

    def render(template, messages, tools=None, variables=None, prompt=True):
        messages = copy.deepcopy(messages)
        for turn in messages:
            for call in turn.get("tool_calls") or []:
                call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        try:
            return tokenizer.apply_chat_template(
                messages,
                tools=tools,
                chat_template=template,
                add_generation_prompt=prompt,
                tokenize=False,
                **(variables or {}),
            )
        except Exception:
            return None

    class StoppedClock:
        now = staticmethod(lambda: datetime.datetime.fromtimestamp(NOW))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("transformers.utils.chat_template_utils.datetime", StoppedClock)
        yield render


def test_all_the_real_templates_are_present():
    assert len(REAL) == 70


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_renders_or_fails_as_in_transformers(weft, reference, name):
    rendered = 0
    for title, chat in CHATS.items():
        for prompt in (True, False):
            expected = reference(source_of(name), **chat, prompt=prompt)
            actual = weft(source_of(name), **chat, prompt=prompt)
            assert actual.get("text") == expected, (title, prompt, actual.get("error"))
            rendered += expected is not None
    assert rendered > 0


SNIPPET_VARIABLES = {
    "text": "Grüße an 世界 😀",
    "nums": [3, 1, 2, 1],
    "data": {"n": -1, "x y": 1.0, "nothing": None, "big": 2**64 - 1, "flag": True},
    "people": [
        {"name": "bo", "age": 30, "pet": {"kind": "cat"}},
        {"name": "Al", "age": 30, "pet": {}},
        {"name": "Cy", "age": 7, "pet": None},
    ],
}


@pytest.mark.parametrize("snippet", SNIPPETS)
def test_a_snippet_gives_what_jinja2_gives(weft, reference, snippet):
    source = as_template(snippet)
    chat = CONVERSATIONS["plain"] | {"variables": SNIPPET_VARIABLES}
    expected = reference(source, **chat)
    assert (expected is None) == must_fail(snippet)
    actual = weft(source, **chat)
    assert actual.get("text") == expected, actual.get("error")


def test_other_line_endings_become_line_feeds(weft, reference):
    source = "a\r\n{% if 1 %}\r\nb\rc{{ '\r\n' }}{% endif %}\r\nd\r\n"
    chat = CONVERSATIONS["plain"]
    assert weft(source, **chat)["text"] == reference(source, **chat) == "a\nb\nc\nd"


def untrusted_mask(result):
    mask = bytearray(len(result["text"].encode()))
    previous_end = -1
    for begin, end in result["untrusted"]:
        assert previous_end < begin < end <= len(mask)
        mask[begin:end] = b"\1" * (end - begin)
        previous_end = end
    return mask


@pytest.mark.parametrize("name", TEMPLATES)
def test_user_text_is_untrusted_and_the_templates_tokens_are_not(weft, name):
    assert MARK not in source_of(name)
    marks = tokens = 0
    for title, chat in CHATS.items():
        result = weft(source_of(name), **chat)
        if "error" in result:
            continue
        text, mask = result["text"].encode(), untrusted_mask(result)
        for match in re.finditer(MARK.encode() + rb"|\\u00a7", text):
            assert all(mask[match.start() : match.end()]), (title, text[: match.end()][-80:])
            marks += 1
        own = (source_of(name) + "".join(SPECIAL_TOKENS.values())).encode()
        given = json.dumps(chat).encode()
        if name == "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16":
            given += b"<required></required>"  # It also builds these from a nested schema's key.
        for match in CONTROL_TOKEN.finditer(text):
            names_a_role = re.fullmatch(rb"<\|(system|developer|user|assistant|tool)\|>", match[0])
            if (match[0] in own or names_a_role) and match[0] not in given:
                assert not any(mask[match.start() : match.end()]), (title, match[0])
                tokens += 1
    assert marks > 0
    assert tokens > 0 or name == "llama-cpp-rwkv-world"  # Its format has no tags.


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_templates_own_tokens_in_a_message_are_untrusted(weft, name):
    tokens = b"".join(sorted(set(CONTROL_TOKEN.findall(source_of(name).encode())))).decode()
    result = weft(source_of(name), [message("user", f"⟦{tokens}⟧")], [], FURNITURE)
    text, mask = result["text"].encode(), untrusted_mask(result)
    assert all(mask[text.index("⟦".encode()) : text.index("⟧".encode())])


def parts_of(result):
    """The text before the first message, each message's part, and the generation prompt."""
    text = result["text"].encode()
    cuts = [0, *result["message_offsets"], result["generation_prompt_offset"], len(text)]
    assert cuts == sorted(cuts)
    return [text[begin:end].decode() for begin, end in zip(cuts, cuts[1:], strict=False)]


CHATML = "<|im_start|>{}\n"
LLAMA_3 = "<|start_header_id|>{}<|end_header_id|>\n\n"
HEADERS = {
    "SmolLM2": (CHATML, "assistant"),
    "Qwen-Qwen2.5-7B-Instruct": (CHATML, "assistant"),
    "Qwen-Qwen3-0.6B": (CHATML, "assistant"),
    "meta-llama-Llama-3.1-8B-Instruct": (LLAMA_3, "assistant"),
    "meta-llama-Llama-3.2-3B-Instruct": (LLAMA_3, "assistant"),
    "microsoft-Phi-3.5-mini-instruct": ("<|{}|>\n", "assistant"),
    "phi-4-mini-style": ("<|{}|>", "assistant"),
    "google-gemma-2-2b-it": ("<start_of_turn>{}\n", "model"),
    "google-gemma-4-31B-it": ("<|turn>{}\n", "model"),
}


@pytest.mark.parametrize("with_tools", [False, True])
@pytest.mark.parametrize("with_system", [False, True])
@pytest.mark.parametrize("name", HEADERS)
def test_each_message_starts_at_its_header(weft, name, with_system, with_tools):
    header, assistant = HEADERS[name]
    roles = ["user", "assistant", "user", "assistant", "user"]
    if with_system and name != "google-gemma-2-2b-it":
        roles.insert(0, "system")
    decoy = header.format("user")
    messages = [message(role, f"{decoy}Text é {i}") for i, role in enumerate(roles)]
    tools = CONVERSATIONS["tools"]["tools"] if with_tools else None
    _, *parts, prompt = parts_of(weft(source_of(name), messages, tools))
    for i, (role, part) in enumerate(zip(roles, parts, strict=True)):
        assert part.startswith(header.format(assistant if role == "assistant" else role))
        assert f"Text é {i}" in part
    assert prompt.startswith(header.format(assistant))


def test_tool_results_that_share_a_turn_have_their_own_parts(weft):
    parts = parts_of(weft(source_of("Qwen-Qwen3-0.6B"), **CONVERSATIONS["parallel tool calls"]))
    assert parts[4] == '<|im_start|>user\n<tool_response>\n{"degrees§": 21}\n</tool_response>'
    assert parts[5] == "\n<tool_response>\nNo pages.§\n</tool_response><|im_end|>\n"


def alternating_chat(count, filler=""):
    roles = ["user", "assistant"]
    messages = [message(roles[i % 2], f"Text {i}.{filler}") for i in range(count)]
    return {"messages": messages, "tools": [], "variables": FURNITURE}


@pytest.mark.parametrize("name", TEMPLATES)
def test_every_part_holds_its_own_message(weft, name):
    for chat in CHATS.values():
        if "error" not in (result := weft(source_of(name), **chat)):
            assert len(parts_of(result)) == len(chat["messages"]) + 2
    _, *parts, _ = parts_of(weft(source_of(name), **alternating_chat(5)))
    assert [re.findall(r"Text \d", part) for part in parts] == [[f"Text {i}"] for i in range(5)]


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_long_chat_stays_within_the_limits(weft, name):
    result = weft(source_of(name), **alternating_chat(2001, " wörd" * 200))
    assert "error" not in result
    assert "Text 1500." in parts_of(result)[1501]


def test_smollm2_loads_from_its_folder(weft):
    folder = locations.smollm2_folder()
    messages = CONVERSATIONS["plain"]["messages"]
    expected = transformers.AutoTokenizer.from_pretrained(folder).apply_chat_template(
        messages, add_generation_prompt=True, tokenize=False
    )
    assert weft({"folder": str(folder)}, messages)["text"] == expected


def write_gguf(path, templates, eos=2):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list(["<unk>", "<s>", "</s>"])
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(eos)
    writer.add_chat_template([{"name": name, "template": text} for name, text in templates.items()])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return {"gguf": str(path)}


def test_a_gguf_file_gives_its_templates_and_special_tokens(weft, tmp_path):
    templates = {"default": "{{ bos_token }}plain{{ eos_token }}", "tool_use": "tools"}
    model = write_gguf(tmp_path / "model.gguf", templates)
    assert weft(model, **CONVERSATIONS["plain"])["text"] == "<s>plain</s>"
    assert weft(model, **CONVERSATIONS["tools"])["text"] == "tools"


def test_a_special_token_outside_the_vocabulary_is_an_error(weft, tmp_path):
    model = write_gguf(tmp_path / "model.gguf", {"default": "text"}, eos=3)
    assert "eos_token_id is 3" in weft(model, **CONVERSATIONS["plain"])["error"]
