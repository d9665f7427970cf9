"""Calls and reasoning, through each family's real template and back through its parser.

The template writes an assistant's turn. That text, as tokens, is the reply. What the parser makes
of it must be the turn that the template was given.
"""

import dataclasses
import enum
import json
import re
import subprocess

import locations
import pytest
import tokenizers
from conversations import call, message, tool

MODELS = locations.LLAMA_CPP / "models"
Kind = enum.IntEnum("Kind", "CONTENT REASONING CALL ARGUMENTS", start=0)
Ending = enum.IntEnum("Ending", "NEW_REPLY CONTINUE_LAST AS_IT_IS", start=0)
Start = enum.IntEnum("Start", "FRESH REASONING ANSWER CONTINUED", start=0)


@dataclasses.dataclass(frozen=True)
class Family:
    template: str
    calls: str
    end: str  # The vocabulary's own end token.
    control: str = ""  # Markers that are control tokens.
    added: str = ""  # Markers that are tokens, but not special ones.
    vocabulary: str = ""  # The real one, where llama.cpp has it.
    reasons: bool = False
    parallel: bool = True
    text_before_calls: bool = True

    @property
    def path(self):
        own = locations.DATA / "templates" / f"{self.template}.jinja"
        return own if own.exists() else MODELS / "templates" / f"{self.template}.jinja"


QWEN = {"end": "<|im_end|>", "added": "<tool_call> </tool_call> <think> </think>"}
LLAMA = {
    "end": "<|eot_id|>",
    "control": "<|python_tag|>",
    "vocabulary": "llama-bpe",
    "parallel": False,
    "text_before_calls": False,
}
MISTRAL = {"end": "<|eos|>", "control": "[TOOL_CALLS] [CALL_ID] [ARGS] [THINK] [/THINK]"}
GEMMA = {
    "end": "<turn|>",
    "control": '<|channel> <channel|> <|tool_call> <tool_call|> <|"|> <|tool_response>',
    "vocabulary": "gemma-4",
    "reasons": True,
    "text_before_calls": False,
}
FAMILIES = {
    "Qwen2.5": Family("Qwen-Qwen2.5-7B-Instruct", "Hermes", vocabulary="qwen2", **QWEN),
    "Qwen3": Family("Qwen-Qwen3-0.6B", "Hermes", vocabulary="qwen2", reasons=True, **QWEN),
    "Qwen3-Coder": Family("Qwen3-Coder", "Qwen XML", vocabulary="qwen2", **QWEN),
    "Qwen3.5": Family("Qwen3.5-4B", "Qwen XML", vocabulary="qwen35", reasons=True, **QWEN),
    "Llama 3.1": Family("meta-llama-Llama-3.1-8B-Instruct", "Llama", **LLAMA),
    "Llama 3.2": Family("meta-llama-Llama-3.2-3B-Instruct", "Llama", **LLAMA),
    "Nemo": Family(
        "mistralai-Mistral-Nemo-Instruct-2407",
        "Mistral list",
        "<|eos|>",
        control="[TOOL_CALLS]",
        text_before_calls=False,
    ),
    "Small 3.2": Family(
        "Mistral-Small-3.2-24B-Instruct-2506", "Mistral [ARGS]", text_before_calls=False, **MISTRAL
    ),
    "Ministral 3": Family(
        "mistralai-Ministral-3-14B-Reasoning-2512", "Mistral [ARGS]", reasons=True, **MISTRAL
    ),
    "Phi-4-mini": Family(
        "phi-4-mini-style", "Phi", "<|end|>", added="<|tool_call|> <|/tool_call|>"
    ),
    "Gemma 4": Family("google-gemma-4-31B-it", "Gemma", **GEMMA),
    "Gemma 4, interleaved": Family("google-gemma-4-31B-it-interleaved", "Gemma", **GEMMA),
    "gpt-oss": Family(
        "openai-gpt-oss-120b",
        "Harmony",
        "<|return|>",
        control="<|start|> <|channel|> <|constrain|> <|message|> <|end|> <|call|>",
        reasons=True,
        parallel=False,
        text_before_calls=False,
    ),
}
GEMMA_2 = Family("google-gemma-2-2b-it", "no", "<end_of_turn>")
PHI_3 = Family("microsoft-Phi-3.5-mini-instruct", "no", "<|end|>")
each_family = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)

TYPES = {
    "count": "integer",
    "flag": "boolean",
    "limit": ["number", "null"],
    "lines": "array",
    "options": "object",
    "path": "string",
    "text": "string",
}
TOOLS = [
    tool(
        "write", "Writes.", {key: {"type": t, "description": key} for key, t in TYPES.items()}, []
    ),
    tool("get-time_2", "Tells the time.", {}, []),
]
# Keys are in the order of the alphabet, into which Gemma's template sorts them.
PLAIN = ("write", {"path": "a.txt", "text": "Grüße, 世界 🦙"})
TYPED = (
    "write",
    {
        "count": -12,
        "flag": True,
        "limit": None,
        "lines": ["a, b", 1.5e-7, [], {"k": False}],
        "options": {"deep": {"x": [1, "2"]}, "empty": ""},
        "path": "123",
        "text": "true",
    },
)
CODE = '\n  if (a["}"] < b) { puts("\\n\\\\"); }\t\n\n<x>\n</parameter>\n</x> </tool_call> [ARGS]\n'
AWKWARD = ("write", {"path": "", "text": CODE})
EMPTY = ("get-time_2", {})
THOUGHT = 'They want {"a": 1} <b>.\n\nSo: écrire.'
ANSWER = 'It is {"name": "x"} < 2.\n\n  Voilà 🦙'
QUESTION = [message("user", "Write it down.")]


def turn(content="", reasoning="", calls=(), first_id=0):
    fields = {"reasoning_content": reasoning} if reasoning else {}
    if calls:
        numbered = enumerate(calls, first_id)
        fields["tool_calls"] = [call(f"call_{i}", name, **values) for i, (name, values) in numbered]
    return message("assistant", content, **fields)


def turns_of(family):
    thought = THOUGHT if family.reasons else ""
    yield turn(ANSWER)
    for one in (PLAIN, TYPED, AWKWARD, EMPTY):
        yield turn(calls=[one])
    yield turn(reasoning=thought, calls=[PLAIN])
    if family.parallel:
        yield turn(reasoning=thought, calls=[PLAIN, EMPTY, TYPED])
    if family.text_before_calls:
        yield turn(ANSWER, thought, [PLAIN])
    if family.calls != "Gemma":  # Its template keeps reasoning only before calls.
        yield turn(ANSWER, thought)


def meaning(assistant):
    functions = [each["function"] for each in assistant.get("tool_calls", [])]
    # Dumping tells true from 1.
    calls = [(each["name"], json.dumps(json.loads(each["arguments"]))) for each in functions]
    return assistant["content"], assistant.get("reasoning_content", ""), calls


def results(assistant):
    ids = [each["id"] for each in assistant["tool_calls"]]
    return [message("tool", f"result of {id_}", tool_call_id=id_) for id_ in ids]


class Probe:
    def __init__(self, process):
        self.process = process

    def ask(self, path, **request):
        self.process.stdin.write(json.dumps({"template": str(path), **request}) + "\n")
        self.process.stdin.flush()
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer

    def render(self, family, messages, ending=Ending.NEW_REPLY, tools=TOOLS, thinks=True):
        variables = {"enable_thinking": thinks, "date_string": "1 May 2026"}
        request = {"messages": messages, "tools": tools, "variables": variables, "ending": ending}
        answer = self.ask(family.path, **request)
        return answer["text"], answer["start"]

    def reply_of(self, family, history, assistant):
        """The prompt, and what a model that meant this turn would write after it."""
        prompt, start = self.render(family, history)
        whole, _ = self.render(family, [*history, assistant], Ending.AS_IT_IS)
        assert whole.startswith(prompt)
        return prompt, whole.removeprefix(prompt), start

    def parse(self, family, tokenizer, reply, start, first_id=0):
        """The turn that a client would put together, and the token that ended it."""
        answer = self.ask(
            family.path, tokenizer=str(tokenizer), reply=reply, start=start, tools=TOOLS
        )
        assistant = turn()
        for kind, text in answer["parts"]:
            if kind == Kind.CALL:
                calls = assistant.setdefault("tool_calls", [])
                calls.append(call(f"call_{first_id + len(calls)}", text))
            elif kind == Kind.ARGUMENTS:
                assistant["tool_calls"][-1]["function"]["arguments"] = text
            else:
                key = "content" if kind == Kind.CONTENT else "reasoning_content"
                assistant[key] = assistant.get(key, "") + text
        return assistant, answer.get("end")


@pytest.fixture(scope="module")
def probe():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([locations.BIN / "reply_probe"], **pipes) as process:
        yield Probe(process)


def byte_tokenizer(folder, family, with_markers=True):
    """One token for each byte. Without tokens of their own, markers too come byte by byte."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {letter: id_ for id_, letter in enumerate(alphabet)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens([family.end, "<|call|>", "<|tool_response>"])
    if with_markers:
        tokenizer.add_special_tokens(family.control.split())
        tokenizer.add_tokens(family.added.split())
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": family.end}))
    return folder


@each_family
def test_a_turn_comes_back_from_its_template_however_it_is_cut(probe, family, tmp_path):
    assert probe.ask(family.path)["format"].startswith(f"{family.calls} tool calls")
    vocabularies = [byte_tokenizer(tmp_path / str(marks), family, marks) for marks in (True, False)]
    if family.vocabulary:
        vocabularies.append(MODELS / f"ggml-vocab-{family.vocabulary}.gguf")

    for assistant in turns_of(family):
        _, reply, start = probe.reply_of(family, QUESTION, assistant)
        for vocabulary in vocabularies:
            parsed, end = probe.parse(family, vocabulary, reply, start)
            assert meaning(parsed) == meaning(assistant), (vocabulary.name, reply)
            assert end, (vocabulary.name, reply)


@each_family
def test_an_agents_next_prompt_goes_on_from_its_last_prompt_and_reply(probe, family, tmp_path):
    tokenizer = byte_tokenizer(tmp_path, family)
    history = [message("developer", "Be brief."), *QUESTION]
    for step, calls in enumerate([[PLAIN], [TYPED, EMPTY], [AWKWARD]]):
        meant = turn("", THOUGHT if family.reasons else "", calls[: 1 + family.parallel], 2 * step)
        prompt, reply, start = probe.reply_of(family, history, meant)
        parsed, end = probe.parse(family, tokenizer, reply, start, 2 * step)
        history += [parsed, *results(parsed)]

        following, _ = probe.render(family, history)
        if end == "<turn|>":  # The older template of Gemma 4 ends a turn that has no results yet.
            assert following.startswith(prompt + reply[: reply.index(end)])
        else:
            assert following.startswith(prompt + reply[: reply.index(end)] + end)
        assert "Be brief." in following


def in_order(text, *pieces):
    return re.search(".*".join(map(re.escape, pieces)), text, re.DOTALL) is not None


@each_family
def test_a_template_shows_all_of_an_untidy_history(probe, family):
    calling = turn("Let me see.", calls=[PLAIN, EMPTY])
    history = [
        message("system", "Rule one."),
        message("developer", "Rule two."),
        message("user", "First."),
        message("user", "Second."),
        turn("Hello.") | {"tool_calls": []},
        message("developer", "Rule three."),
        message("user", "Third."),
        calling,
        *reversed(results(calling)),
    ]
    text, _ = probe.render(family, history)
    assert in_order(text, "Rule one.", "Rule two.")
    assert in_order(text, "First.", "Second.", "Hello.", "Rule three.", "Third.", "a.txt")
    assert in_order(text, "a.txt", "result of call_0", "result of call_1")
    assert in_order(text, "Third.", "get-time_2", "result of call_1")
    assert "Tells the time." in text
    # The templates of Nemo and Small 3.2 have no place for it.
    assert ("Let me see." in text) == (not family.template.endswith(("2407", "2506")))

    text, _ = probe.render(family, [*history, message("user", "Fourth.")])
    assert in_order(text, "result of call_1", "Fourth.")


@pytest.mark.parametrize("family", [GEMMA_2, PHI_3], ids=["Gemma 2", "Phi-3.5"])
def test_a_template_without_tools_takes_system_messages_anywhere(probe, family):
    roles = ["developer", "user", "assistant", "system", "user", "user"]
    history = [message(role, f"Text {i}.") for i, role in enumerate(roles)]
    text, _ = probe.render(family, history, tools=None)
    assert in_order(text, *(each["content"] for each in history))
    with pytest.raises(AssertionError, match="template has none in a form that Weft knows"):
        probe.render(family, QUESTION)


@each_family
def test_a_tool_needs_only_its_name_and_a_choice_may_default_to_a_number(probe, family):
    level = {"type": "integer", "enum": [1, 2], "default": 1}
    tools = [{"type": "function", "function": {"name": "ping"}}, tool("dim", "", {"to": level}, [])]
    text, _ = probe.render(family, QUESTION, tools=tools)
    assert in_order(text, "ping", "dim")


@each_family
def test_a_begun_answer_ends_the_prompt(probe, family):
    history = [*QUESTION, turn("It is", THOUGHT)]
    text, start = probe.render(family, history, Ending.CONTINUE_LAST)
    assert text.endswith("It is")
    assert start == Start.CONTINUED


@pytest.mark.parametrize(
    ("template", "thinking", "not_thinking"),
    [
        ("Qwen-Qwen2.5-7B-Instruct", Start.FRESH, Start.FRESH),
        ("Qwen-Qwen3-0.6B", Start.FRESH, Start.ANSWER),
        ("Qwen3.5-4B", Start.REASONING, Start.ANSWER),
        ("Qwen-QwQ-32B", Start.REASONING, Start.ANSWER),
        ("deepseek-ai-DeepSeek-R1-Distill-Qwen-32B", Start.REASONING, Start.ANSWER),
        ("google-gemma-4-31B-it", Start.FRESH, Start.ANSWER),
    ],
)
def test_a_reply_starts_where_the_template_leaves_it(probe, template, thinking, not_thinking):
    family = Family(template, "", "")
    history = [message("user", "What are <think> and <|channel> for?")]
    for thinks, expected in [(True, thinking), (False, not_thinking)]:
        assert probe.render(family, history, tools=None, thinks=thinks)[1] == expected


def test_no_real_template_is_taken_for_a_syntax_that_it_does_not_write(probe, tmp_path):
    assistant = turn(calls=[PLAIN])
    recognised = 0
    tools = TOOLS[1:]  # Some templates fail on a list of types.
    for path in sorted((MODELS / "templates").glob("*.jinja")):
        if probe.ask(path)["format"].startswith("no tool calls"):
            continue
        recognised += 1
        family = Family(path.stem, "", "<|eos|>")
        prompt, _ = probe.render(family, QUESTION, tools=tools)
        whole, _ = probe.render(family, [*QUESTION, assistant], Ending.AS_IT_IS, tools)
        after_question = whole[whole.rindex(QUESTION[0]["content"]) :]
        reply = whole.removeprefix(prompt) if whole.startswith(prompt) else after_question
        tokenizer = byte_tokenizer(tmp_path, family, with_markers=False)
        parsed, _ = probe.parse(family, tokenizer, reply, Start.FRESH)
        assert meaning(parsed)[2] == meaning(assistant)[2], (path.stem, reply)
    assert recognised >= len(FAMILIES)
