"""`weft generate`: what a line may hold, what comes out, and prefix reuse as a user meets it."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import threading

import pytest
from batches import LONG_PROMPT, SHORT, generate, jsonl, parse, said
from command_line import attempt, environment, refusal, weft, weft_json
from locations import BIN
from tiny_models import edit_json
from tokenizers import Tokenizer

PROMPT = "Grüße from the café"
ONE_BY_ONE = ["--max-batch-size", 1]
ENDLESS = {"prompt": "a", "max_tokens": 1_000_000, "ignore_eos": True}


def choices(results):
    return [result["choices"] for result in results]


def cached(results):
    return [result["usage"]["cached_tokens"] for result in results]


@contextlib.contextmanager
def running(model, *flags, **streams):
    """Killed at the end, or when it hangs, so that a read from it fails and does not wait."""
    pipes = {name: subprocess.PIPE for name in ["stdin", "stdout", "stderr"]} | streams
    command = [BIN / "weft", "generate", model, *map(str, flags)]
    with subprocess.Popen(command, env=environment(), bufsize=0, **pipes) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


@pytest.fixture
def tireless(folder):
    """A model whose context lets ENDLESS outlast any test."""
    edit_json(folder / "config.json", max_position_embeddings=200_000)
    return folder


@pytest.fixture
def files(tmp_path):
    """An input of one line, and an output from an earlier run."""
    (tmp_path / "in.jsonl").write_bytes(jsonl({"prompt": PROMPT}))
    (tmp_path / "out.jsonl").write_text("earlier work\n" * 1000)
    return tmp_path / "in.jsonl", tmp_path / "out.jsonl"


def test_a_real_model_answers_from_file_to_file(smollm2, files):
    source, target = files
    question = [{"role": "user", "content": "What is the capital of France?"}]
    source.write_bytes(jsonl({"id": "q", "messages": question}, {"prompt": "one, two, three,"}))
    result = weft("generate", smollm2, "-i", source, "-o", target, "-n", 7)
    chat, plain = parse(target.read_text())
    assert (chat["line"], chat["id"], plain["line"], "id" in plain) == (1, "q", 2, False)
    assert chat["choices"][0]["text"] == "The capital of France is Paris."
    assert plain["choices"][0]["text"] == " four, five, six, seven"
    assert (plain["usage"]["prompt_tokens"], plain["usage"]["completion_tokens"]) == (6, 7)
    assert result.out == ""
    assert re.search("2 lines answered in .* read 43 tokens .* wrote 14", result.err)


def as_flags(keys):
    for key, value in keys.items():
        flag = "--" + key.replace("_", "-")
        if key == "logit_bias":
            yield from (f"{flag}={token}={bias}" for token, bias in value.items())
        else:
            yield flag if value is True else f"{flag}={value}"


def test_each_key_changes_the_reply_as_its_flag_does_in_run(babbler):
    warm = {"temperature": 1, "seed": 5}
    repeating = {"logit_bias": {"1000": 9}}
    ending = {"logit_bias": {"2": 100}}
    cases = [
        ({}, warm),
        ({}, ending),
        (warm, {"seed": 2**64 - 1}),
        (warm, {"top_k": 3}),
        (warm, {"top_p": 0.05}),
        (warm, {"min_p": 0.5}),
        (repeating, {"stop": Tokenizer.from_file(str(babbler / "tokenizer.json")).decode([1000])}),
        (repeating, {"repetition_penalty": 50}),
        (repeating, {"presence_penalty": 20}),
        (repeating, {"frequency_penalty": 6}),
        (ending, {"ignore_eos": True}),
    ]
    without = choices(generate(babbler, [{"prompt": PROMPT} | base for base, _ in cases]))
    requests = [base | keys for base, keys in cases]
    results = choices(generate(babbler, [{"prompt": PROMPT} | keys for keys in requests]))
    for keys, [reply], [other] in zip(requests, results, without, strict=True):
        alone = weft_json("run", babbler, "--raw", "-p", PROMPT, *SHORT, *as_flags(keys))
        assert said(reply) == said(alone) != said(other), keys


def test_messages_and_token_ids_give_the_replies_of_run(babbler):
    ids = Tokenizer.from_file(str(babbler / "tokenizer.json")).encode(PROMPT).ids
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": PROMPT}]
    [chat], [plain] = choices(generate(babbler, [{"messages": messages}, {"prompt": ids}]))
    asked = ["run", babbler, "-p", PROMPT, *SHORT]
    assert said(chat) == said(weft_json(*asked, "--system", "Be brief."))
    assert said(plain) == said(weft_json(*asked, "--raw"))


def test_a_line_overrides_the_flags_and_null_does_not(babbler):
    keys = [
        {"max_tokens": None, "logprobs": None, "messages": None, "n": None, "id": None},
        {"max_tokens": 2.0, "logprobs": 3},
        {"max_completion_tokens": 1, "top_logprobs": 2, "logprobs": True},
        {"logprobs": False, "stop": ["never said", "nor this"]},
    ]
    replies = [c[0] for c in choices(generate(babbler, [{"prompt": PROMPT} | k for k in keys]))]
    assert [len(reply["tokens"]) for reply in replies] == [4, 2, 1, 4]
    assert [len(reply["logprobs"][0]["top"]) for reply in replies[:3]] == [0, 3, 2]
    assert "logprobs" not in replies[3]


def test_many_lines_keep_their_order_and_their_ids(babbler):
    ids = [0, "", "é\u2028", 2**64 - 1, -5, 1.5, {"a": [1]}, *range(33)]
    requests = [
        {"id": id, "prompt": [1000 + i], "max_tokens": 5 - i % 5, "priority": i % 3}
        for i, id in enumerate(ids)
    ]
    results = generate(babbler, requests, "--max-batch-size", 3)
    assert [(result["line"], result["id"]) for result in results] == list(enumerate(ids, 1))
    assert choices(results) == choices(generate(babbler, requests))


def test_marks_line_ends_and_blank_lines_change_only_the_numbers(babbler):
    line = jsonl({"prompt": PROMPT})[:-1]
    mark = "\ufeff".encode()
    text = mark + line + b"\r\n\r\n \t\n" + mark + b"\n" + mark + line + b"\n" + line
    results = parse(weft("generate", babbler, *SHORT, stdin=text).out)
    assert [result["line"] for result in results] == [1, 5, 6]
    assert choices(results) == choices(generate(babbler, [{"prompt": PROMPT}])) * 3


@pytest.mark.parametrize("text", [b"", b"\n"])
def test_no_lines_give_no_lines(text, babbler):
    result = weft("generate", babbler, stdin=text)
    assert (result.out, "0 lines answered" in result.err) == ("", True)


BAD_LINES = [
    (b'{"prompt": "a",}', "not valid JSON: parse error at column 16"),
    (b'{"prompt": "a"} {"prompt": "b"}', "not valid JSON"),
    (b'{"prompt": "a"}\0junk', "zero byte"),
    (b'{"prompt": "caf\xe9"}', "not valid UTF-8"),
    (b'{"prompt": "\\ud83d"}', "surrogate"),
    ("“prompt”".encode(), "not valid JSON"),
    (b"[" * 100_000, "levels deep"),
    (b'{"prompt": "' + b"a" * (64 << 20) + b'"}', "longer than 64 MiB"),
    (b'["a"]', "must be one object"),
    (b'{"prompt": "a", "id": 123456789012345678901234}', "id .* quotes"),
]
BAD_KEYS = [
    ({"prompt": None}, "no prompt or messages"),
    ({"messages": []}, "both prompt and messages"),
    ({"max_token": 3}, '"max_token" is an unknown key.*max_tokens'),
    ({"\x1b[2J" + "é" * 99: 3}, "unknown key"),
    ({"prompt": ""}, "empty"),
    ({"prompt": 5}, "prompt is 5, but must be text or"),
    ({"prompt": ["a", "b"]}, 'token id in prompt is "a"'),
    ({"prompt": [49152]}, "49152"),
    ({"prompt": [2**32]}, "4294967296"),
    ({"prompt": [5] * 2049}, "2049 tokens.*2048"),
    ({"prompt": None, "messages": "Hi"}, "messages is"),
    ({"prompt": None, "messages": ["Hi"]}, "role and content"),
    ({"prompt": None, "messages": [{"role": "user"}]}, "role and content"),
    ({"prompt": None, "messages": [{"role": "human", "content": "a"}]}, '"human".*user'),
    ({"prompt": None, "messages": [{"role": "user", "content": None}]}, "content is null"),
    ({"prompt": None, "messages": [{"role": "user", "content": "a", "name": "b"}]}, '"name"'),
    ({"max_tokens": 1.5}, "max_tokens is 1.5"),
    ({"max_tokens": 1e300}, "max_tokens is 1e"),
    ({"max_tokens": "3"}, 'max_tokens is "3"'),
    ({"temperature": -1}, "temperature is -1"),
    ({"temperature": 1e300}, "temperature is inf"),
    ({"seed": -1}, "seed is -1"),
    ({"stop": [1]}, "stop string is 1"),
    ({"logit_bias": {"cat": 1}}, '"cat"'),
    ({"logit_bias": {str(id): -1e99 for id in range(49152)}, "n": 2}, "bans them all"),
    ({"ignore_eos": 1}, "true or false"),
    ({"cache_salt": 1}, "cache_salt is 1"),
    ({"n": 0}, "n is 0"),
    ({"n": 10**9}, "n is 1000000000"),
]


def test_each_bad_line_is_reported_by_number_and_the_rest_still_run(babbler):
    keyed = [(jsonl({"id": 7, "prompt": "a"} | keys)[:-1], words) for keys, words in BAD_KEYS]
    cases = BAD_LINES + keyed
    good = jsonl({"prompt": PROMPT})
    text = b"".join(line + b"\n" + good for line, _ in cases)
    result = attempt("generate", babbler, *SHORT, stdin=text)
    assert result.status == 1, result.err
    results = parse(result.out)
    assert [result["line"] for result in results] == list(range(1, 2 * len(cases) + 1))
    assert choices(results[1::2]) == choices(generate(babbler, [{"prompt": PROMPT}])) * len(cases)
    for bad, (line, words) in zip(results[::2], cases, strict=True):
        assert re.search(words, bad["error"])
        assert (bad.get("id"), "choices" in bad) == (7 if b'"id": 7' in line else None, False)
        assert f"error: line {bad['line']} of standard input: {bad['error']}\n" in result.err
    assert f"{len(cases)} lines answered and {len(cases)} failed" in result.err
    assert "\x1b" not in result.err


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_refused_by_name_and_the_output_is_kept(encoding, babbler, files):
    source, target = files
    source.write_bytes(source.read_text().encode(encoding))
    assert re.search("in.jsonl.*UTF-16", refusal("generate", babbler, "-i", source, "-o", target))
    assert target.read_text() == "earlier work\n" * 1000


def test_a_run_that_cannot_start_changes_no_file(babbler, files, tmp_path):
    source, target = files
    for arguments, words in [
        ([babbler, "-i", tmp_path / "absent.jsonl"], "absent.jsonl"),
        ([babbler, "-i", tmp_path], "directory"),
        ([tmp_path / "absent.gguf", "-i", source], "absent.gguf"),
        ([babbler, "-i", source, "--top-p", 2], "top_p is 2"),
    ]:
        assert words in refusal("generate", *arguments, "-o", target)
        assert target.read_text() == "earlier work\n" * 1000
    refusal("generate", tmp_path / "absent.gguf", "-i", source, "-o", tmp_path / "new.jsonl")
    assert not (tmp_path / "new.jsonl").exists()
    assert "is the model" in refusal("generate", target, "-i", source, "-o", target)


def test_an_output_that_is_the_input_is_refused_under_any_name(babbler, files, tmp_path):
    source, _ = files
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    for target in [source, tmp_path / "soft", tmp_path / "hard"]:
        assert "same file" in refusal("generate", babbler, "-n", 1, "-i", source, "-o", target)
    with (
        source.open("rb") as reading,
        source.open("ab") as appending,
        running(babbler, "-n", 1, stdin=reading, stdout=appending) as process,
    ):
        assert b"same file" in process.stderr.readline()
    assert source.read_bytes() == jsonl({"prompt": PROMPT})


def test_standard_output_may_be_appended_to(babbler, files):
    source, target = files
    with target.open("ab") as out, running(babbler, "-n", 1, "-i", source, stdout=out) as process:
        assert process.wait() == 0
    assert target.read_text().startswith("earlier work\n" * 1000 + '{"line":1,')


def test_the_log_stays_out_of_the_output_when_stderr_is_closed(babbler, files):
    source, target = files
    closing = ["sh", "-c", 'exec "$@" 2>&-', "sh"]
    weft("generate", babbler, "-n", 1, "-o", target, stdin=source.read_bytes(), wrapper=closing)
    assert [result["line"] for result in parse(target.read_text())] == [1]


def test_a_failed_write_is_an_error(babbler, files, tmp_path):
    flags = ["generate", babbler, "-n", 1, "-i", files[0], "-o"]
    assert "cannot write /dev/full: No space" in refusal(*flags, "/dev/full")
    assert re.search("cannot write .*absent", refusal(*flags, tmp_path / "absent" / "out"))


def test_a_line_is_answered_while_the_input_stays_open(babbler):
    with running(babbler, "-n", 2) as process:
        process.stdin.write(b'{"prompt": "a"}\n{"prompt":')
        assert json.loads(process.stdout.readline())["line"] == 1
        assert any(b"1 line answered, 2 tokens" in line for line in process.stderr)
        process.stdin.write(b' "b"}\n')
        assert json.loads(process.stdout.readline())["line"] == 2
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130


def test_a_huge_input_is_read_only_as_it_is_needed(tireless, files):
    source, _ = files
    source.write_bytes(jsonl({"prompt": "a", "max_tokens": 2}) + jsonl(ENDLESS) * 5000)
    with source.open("rb") as reading, running(tireless, *ONE_BY_ONE, stdin=reading) as process:
        assert json.loads(process.stdout.readline())["line"] == 1
        assert any(b"1 line answered (0%)" in line for line in process.stderr)
        assert os.lseek(reading.fileno(), 0, os.SEEK_CUR) < 100_000


def test_an_interrupt_writes_the_lines_that_had_finished(tireless, files):
    source, _ = files
    quick = {"prompt": PROMPT, "max_tokens": 1}
    source.write_bytes(jsonl(quick | {"max_tokens": 40}, ENDLESS, quick, ENDLESS, quick))
    with running(tireless, "-i", source) as process:
        first = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        rest, log = process.communicate()
    assert [result["line"] for result in parse((first + rest).decode())] == [1, 3, 5]
    assert (process.returncode, b"from line 2 on" in log) == (130, True)


def test_a_terminal_shows_progress_in_place_and_is_not_taken_for_the_input(babbler, files):
    screen, terminal = pty.openpty()
    with running(babbler, stdin=terminal) as process:
        assert b"use -i FILE" in process.stderr.read()
    with running(babbler, "-n", 2, "-i", files[0], stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"\r0 lines answered (0%)" in shown
    assert b'\r\x1b[K{"line":1,' in shown


def test_reply_i_of_n_is_the_lone_reply_with_seed_plus_i(babbler):
    request = {"prompt": LONG_PROMPT, "temperature": 1}
    [several] = generate(babbler, [request | {"seed": 7, "n": 5}], "--max-batch-size", 3)
    lone = generate(babbler, [request | {"seed": 7 + i} for i in range(5)], "--no-prefix-reuse")
    assert [said(choice) for choice in several["choices"]] == [said(c[0]) for c in choices(lone)]
    assert len({choice["text"] for choice in several["choices"]}) == 5
    assert (several["usage"]["prompt_tokens"], several["usage"]["completion_tokens"]) == (100, 20)


def test_a_repeated_prompt_is_cached_only_under_the_same_salt(babbler):
    requests = [{"prompt": LONG_PROMPT, "cache_salt": salt} for salt in [None, None, "a", "b", "a"]]
    results = generate(babbler, requests, *ONE_BY_ONE)
    assert cached(results) == [0, 99, 0, 0, 99]
    assert choices(results) == choices(results[:1]) * 5


def test_the_line_of_higher_priority_computes_a_shared_prompt(babbler):
    requests = [{"prompt": LONG_PROMPT}, {"prompt": LONG_PROMPT, "priority": 1}]
    assert cached(generate(babbler, requests, *ONE_BY_ONE)) == [99, 0]


def test_drafts_are_counted_and_change_no_reply(babbler):
    request = {"prompt": [1000] * 20, "logit_bias": {"1000": 100}, "max_tokens": 24}
    [drafted] = generate(babbler, [request])
    [plain] = generate(babbler, [request], "--speculate", "off")
    assert said(drafted["choices"][0]) == said(plain["choices"][0])
    assert 0 < drafted["usage"]["accepted_tokens"] <= drafted["usage"]["drafted_tokens"]
    assert (plain["usage"]["accepted_tokens"], plain["usage"]["drafted_tokens"]) == (0, 0)
