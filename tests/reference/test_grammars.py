"""Random replies under each kind of grammar, judged by `jsonschema` and `re`."""

import contextlib
import datetime
import json
import re
import subprocess

import jsonschema
import pydantic
import pytest
from locations import BIN, LLAMA_CPP
from schemas import ENFORCED, Record, closed_object
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

CLOSERS = ['"', '"', "}", "]"]
MARKERS = """<think> </think> <tool_call> </tool_call> <|python_tag|> [TOOL_CALLS] [CALL_ID] [ARGS]
    [THINK] [/THINK] <|tool_call|> <|/tool_call|> <|tool_call> <tool_call|> <|"|> <|channel>
    <channel|> <|start|> <|channel|> <|constrain|> <|message|> <|end|>"""


def real(vocabulary):
    return LLAMA_CPP / "models" / f"ggml-vocab-{vocabulary}.gguf"


@contextlib.contextmanager
def probe(vocabulary):
    command = [BIN / "grammar_probe", vocabulary]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(**question):
            process.stdin.write(json.dumps(question).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield ask


@pytest.fixture(scope="module")
def ask():
    """In GPT-2's vocabulary every marker is ordinary text."""
    with probe(real("gpt-2")) as asker:
        yield asker


@pytest.fixture(scope="module")
def ask_in_bytes(tmp_path_factory):
    """With a token for each byte, and a control token for each marker."""
    folder = tmp_path_factory.mktemp("bytes")
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["</s>", *MARKERS.split()])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"eos_token": "</s>"}')
    with probe(folder) as asker:
        yield asker


def validate(text, schema):
    value = json.loads(text)
    json.dumps(value, ensure_ascii=False).encode()  # It has no lone surrogate.
    jsonschema.validate(
        value, schema, format_checker=jsonschema.Draft202012Validator.FORMAT_CHECKER
    )


def replies(answer, walks):
    assert "error" not in answer, answer["error"]
    assert len(answer["replies"]) > walks / 2
    return answer["replies"]


@pytest.mark.parametrize("name", ENFORCED)
def test_a_schema_allows_its_examples_and_only_valid_values(ask, name):
    schema, examples = ENFORCED[name]
    layouts = [{}, {"indent": 2}, {"separators": (",", ":")}]
    texts = [json.dumps(v, ensure_ascii=False, **layout) for v in examples for layout in layouts]
    answer = ask(schema=schema, texts=texts, walks=40, phrases=[*CLOSERS, "@", "1x"])
    for reply in replies(answer, 40):
        validate(reply["content"], schema)
    assert answer["accepted"] == [True] * len(texts)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "integer", "minimum": -101, "exclusiveMaximum": 20},
        {"type": "integer", "minimum": 7, "multipleOf": 3},
        {"type": "number", "exclusiveMinimum": -1.25, "maximum": 10.1},
        {"type": "number", "maximum": -0.05},
        {"type": "number", "minimum": 0.1, "exclusiveMinimum": 0, "exclusiveMaximum": 0.7},
    ],
)
def test_a_range_allows_just_the_numbers_in_it(ask, schema):
    numbers = [*range(-120, 121), *(n / 100 for n in range(-150, 1100) if n % 100)]
    validator = jsonschema.Draft202012Validator(schema)
    answer = ask(schema=schema, texts=[str(number) for number in numbers])
    assert answer["accepted"] == [validator.is_valid(number) for number in numbers]


@pytest.mark.parametrize("kind", [Record, datetime.time, pydantic.AnyUrl])
def test_pydantic_reads_the_formats_that_it_asks_for(ask, kind):
    adapter = pydantic.TypeAdapter(kind)
    for reply in replies(ask(schema=adapter.json_schema(), walks=20, phrases=CLOSERS), 20):
        adapter.validate_json(reply["content"])


def test_white_space_is_bounded(ask):
    texts = ["[ 1]", "[\n    1]", "[  1]", "[\n\n1]", "[\n" + " " * 33 + "1]", "[1] ", " [1]"]
    assert ask(schema={}, texts=texts)["accepted"] == [True, True] + [False] * 5


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (closed_object(a={"type": "array", "uniqueItems": True}), "#/properties/a has uniqueItems"),
        ({"not": {"type": "null"}}, "has not"),
        ({"if": {"type": "null"}, "then": False}, "has if"),
        ({"contains": {"const": 1}}, "has contains"),
        ({"dependentRequired": {"a": ["b"]}}, "has dependentRequired"),
        ({"unevaluatedProperties": False}, "has unevaluatedProperties"),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, "oneOf cannot be enforced"),
        ({"oneOf": [{"required": ["a"]}, {"properties": {"b": {}}}]}, "oneOf cannot be enforced"),
        ({"type": "object", "minProperties": 2}, "minProperties"),
        ({"type": "integer", "multipleOf": 99991}, "multipleOf"),
        ({"type": "number", "multipleOf": 0}, "multipleOf"),
        ({"enum": [[1]], "maxItems": 0}, "maxItems"),
        ({"pattern": r"(a)\1"}, r"has \1"),
        ({"pattern": "(?<=a)b"}, "lookbehind"),
        ({"pattern": "^(?=.*a.{12}$)[ab]*$"}, "states"),
        ({"$ref": "other.json"}, "#/$ref must point into the schema"),
        ({"$ref": "#/$defs/gone"}, "is not there"),
        ({"$ref": "#"}, "circle"),
        ({"type": "text"}, 'no type "text"'),
        ({"type": "string", "maxLength": "3"}, "#/maxLength cannot be this string"),
        ({"type": "integer", "minimum": 0.2, "maximum": 0.8}, "no value fits"),
        (closed_object(a=False), "no value fits"),
    ],
)
def test_what_cannot_be_enforced_is_refused_by_name(ask, schema, words):
    assert words in ask(schema=schema)["error"]


@pytest.mark.parametrize(
    "pattern",
    [
        r"(yes|no|)!",
        r"^\d{3}-\w{2,4}(?:\.[a-f]+?)?$",
        r"[^\W\d]{1,5}[\]\-^]\{a}x{,2}",
        r"(?P<word>[à-ü]|\u4e2d|😀){2,3}\x41\t",
        r"(?=.*\d)(?!.*00)[a-b0-1]{3,5}",
        r"^a$|^(b|c)*d$",
        r".{2,4}",
        r"a?[^a]{1,3}",
    ],
)
def test_a_pattern_allows_just_what_it_matches(ask, pattern):
    samples = [reply["content"] for reply in replies(ask(regex=pattern, walks=40), 40)]
    assert all(re.fullmatch(pattern, sample, re.ASCII) for sample in samples)
    changed = [text for s in samples for text in (s[1:], s[:-1], s + s[-1], s[::-1])]
    expected = [bool(re.fullmatch(pattern, text, re.ASCII)) for text in changed]
    assert ask(regex=pattern, texts=changed)["accepted"] == expected


def test_the_space_that_sentencepiece_drops_is_not_counted():
    with probe(real("llama-spm")) as ask:
        answer = ask(regex="[ a]{2}", walks=20)
    assert {reply["content"] for reply in replies(answer, 20)} == {"  ", " a", "a ", "aa"}


ARGUMENTS = {
    "write": closed_object(
        path={"type": "string"},
        title={"type": "string", "minLength": 1, "maxLength": 8},
        mode={"enum": ["a", "b c"]},
        lines={
            "type": "array",
            "items": closed_object(n={"type": "integer"}, s={"type": "string"}),
        },
        size={"type": ["number", "null"]},
    ),
    "tag": {"type": "object", "additionalProperties": {"type": "string", "pattern": "^[a-z]{2}$"}},
    "wait": {"type": "object", "properties": {}, "additionalProperties": False},
}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": schema, "strict": True}}
    for name, schema in ARGUMENTS.items()
]
THINK = {"reasoning": ["<think>", "</think>"]}
# In the order of CallSyntax, with the phrases that open and close things.
SYNTAXES = {
    "Hermes": (THINK, ["<tool_call>"]),
    "QwenXml": (THINK, ["<tool_call>", "\n</parameter>", "<function="]),
    "Llama": ({}, ["{", "<|python_tag|>"]),
    "MistralList": ({}, ["[TOOL_CALLS]"]),
    "MistralArgs": ({"reasoning": ["[THINK]", "[/THINK]"]}, ["[TOOL_CALLS]"]),
    "Phi": ({}, ["<|tool_call|>"]),
    "Gemma": ({"reasoning": ["<|channel>", "<channel|>"]}, ["<|tool_call>", '<|"|>']),
    "Harmony": ({}, ["<|end|>"]),
}


def walk_calls(ask, syntax, **question):
    options, phrases = SYNTAXES[syntax]
    number = list(SYNTAXES).index(syntax) + 1
    phrases = phrases + options.get("reasoning", [])
    answer = ask(
        tools=TOOLS, syntax=number, walks=40, phrases=CLOSERS + phrases, **options, **question
    )
    for reply in replies(answer, 40):
        for name, arguments in reply["calls"]:
            validate(arguments, ARGUMENTS[name])
    return answer["replies"]


def check_calls(ask, syntax):
    required = walk_calls(ask, syntax, choice="required")
    for reply in required:
        assert reply["calls"] and not reply["content"], reply
    assert {name for reply in required for name, _ in reply["calls"]} == set(ARGUMENTS)
    assert any(len(reply["calls"]) > 1 for reply in required) == (syntax != "Harmony")
    reasons = bool(SYNTAXES[syntax][0]) or syntax == "Harmony"
    assert any(reply["reasoning"] for reply in required) == reasons

    for reply in walk_calls(ask, syntax, choice="write"):
        assert [name for name, _ in reply["calls"]] == ["write"]

    free = walk_calls(ask, syntax, choice="auto")
    assert {bool(reply["calls"]) for reply in free} == {True, False}

    either = walk_calls(ask, syntax, choice="auto", schema={"const": [1]})
    assert {(reply["content"], bool(reply["calls"])) for reply in either} == {
        ("[1]", False),
        ("", True),
    }


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_calls_are_read_back_valid(ask_in_bytes, syntax):
    check_calls(ask_in_bytes, syntax)


@pytest.mark.parametrize("syntax", ["Hermes", "QwenXml"])
def test_calls_whose_markers_are_ordinary_text_are_read_back_valid(ask, syntax):
    check_calls(ask, syntax)


@pytest.mark.parametrize(("syntax", "vocabulary"), [("QwenXml", "qwen2"), ("Gemma", "gemma-4")])
def test_calls_in_a_real_vocabulary_are_read_back_valid(syntax, vocabulary):
    with probe(real(vocabulary)) as ask:
        check_calls(ask, syntax)


def test_only_a_strict_tool_is_refused_for_its_schema(ask):
    schema = closed_object(
        tags={"type": "array", "items": {"const": 1}, "uniqueItems": True, "maxItems": 1},
        word={"type": "string", "pattern": r"\bx"},
    )

    def call(strict):
        function = {"name": "f", "parameters": schema, "strict": strict}
        return ask(tools=[{"function": function}], syntax=1, choice="f", walks=10, phrases=CLOSERS)

    assert call(True)["error"].startswith('tool "f": ')
    for reply in replies(call(False), 10):
        arguments = json.loads(reply["calls"][0][1])
        assert arguments["tags"] in ([], [1])
        assert isinstance(arguments["word"], str)
