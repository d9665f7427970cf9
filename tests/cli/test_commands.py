"""Help, tokenize, info, bench, perplexity's output, and the example program."""

import json
import os
import re
import shlex
import subprocess

import pytest
from command_line import attempt, environment, refusal, weft, weft_json
from locations import BIN, ROOT, SMOLLM2
from tokenizers import Tokenizer

COMMANDS = ["run", "serve", "generate", "pull", "tokenize", "perplexity", "info", "bench"]


def test_help_lists_every_command():
    result = weft("--help")
    assert re.findall(r"^  (\w+) ", result.out.split("Examples:")[0], re.MULTILINE) == COMMANDS
    assert result.err == ""


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_of_a_command_has_examples_whose_flags_it_takes(command, tmp_path):
    examples = weft(command, "--help").out.split("Examples:\n")[1].strip().splitlines()
    assert len(examples) >= 2
    for example in examples:
        words = shlex.split(example.split("weft ")[1].split(" < ")[0])
        assert words[0] == command
        # There is no model and no device, which shows only once the flags have parsed.
        empty = dict.fromkeys(["HF_HUB_CACHE", "OCL_ICD_VENDORS"], str(tmp_path))
        result = attempt(*words, env=empty)
        assert result.status in (0, 1), result.err


def test_no_command_shows_the_help_on_stderr_and_fails():
    result = attempt()
    assert (result.status, result.out) == (2, "")
    assert "Examples:" in result.err


def test_an_unknown_command_is_named():
    assert "chatter" in refusal("chatter", status=2)


def test_version_is_one_line():
    assert re.fullmatch(r"weft \d+\.\d+\.\d+\n", weft("--version").out)


@pytest.mark.skipif("WEFT_TEST_SMOLLM2" in os.environ, reason="the model is not from the hub")
def test_a_hub_name_finds_what_huggingface_hub_has_cached(smollm2):
    assert f" {smollm2}\n" in weft("info", SMOLLM2).out


def test_tokenize_prints_the_ids_of_hugging_face(smollm2):
    text = "<|im_start|>Grüße, 世界!\n"
    ids = Tokenizer.from_file(str(smollm2 / "tokenizer.json")).encode(text).ids
    assert weft("tokenize", smollm2, "-p", text).out == " ".join(map(str, ids)) + "\n"
    assert weft_json("tokenize", smollm2, stdin=text.encode()) == {"tokens": ids, "count": len(ids)}


def test_info_names_the_kernels_that_are_forced():
    assert (
        "portable kernels, 3 threads" in weft("info", "-t", 3, env={"WEFT_CPU_ISA": "portable"}).out
    )


def test_an_unknown_instruction_set_lists_those_that_run():
    assert re.search("'mmx'.*portable", refusal("info", env={"WEFT_CPU_ISA": "mmx"}))


def test_info_describes_a_model_and_the_memory_that_it_needs(smollm2):
    lines = weft("info", smollm2, "--max-seq-len", 4096).out.splitlines()
    rows = {line[:14].strip(): line[14:] for line in lines}
    assert rows["family"].startswith("llama")
    assert rows["shape"] == "30 layers, 576 wide, 9 heads (3 KV) of 64, vocabulary of 49152"
    assert rows["context"] == "4096 tokens"
    weights = (smollm2 / "model.safetensors").stat().st_size
    cache = 4096 * 30 * 2 * 3 * 64 * 2
    needed = int(rows["memory needed"].split(" MiB")[0]) << 20
    assert weights + cache < needed < 1.15 * (weights + cache)


@pytest.mark.parametrize(("streams", "depth"), [(1, 0), (3, 40)])
def test_bench_reports_both_rates_as_json(streams, depth, babbler):
    asked = {"prompt": 20, "generate": 4, "depth": depth, "streams": streams}
    result = weft_json("bench", babbler, *(f"--{name}={value}" for name, value in asked.items()))
    assert asked.items() <= result.items()
    for name in ["prefill_tokens_per_second", "decode_tokens_per_second", "peak_memory_bytes"]:
        assert result[name] > 0
    assert "kernels" in result["device"]


def test_the_profile_counts_the_model_s_work_and_all_of_the_time(babbler):
    result = weft_json("bench", babbler, "-p", 20, "-n", 3, "-r", 1, "-t", 2, "--profile")
    config = json.loads((babbler / "config.json").read_text())
    layers, hidden = config["num_hidden_layers"], config["hidden_size"]
    profile = result["decode_profile"]
    *parts, whole = profile["rows"]
    assert sum(row["seconds"] for row in parts) == pytest.approx(whole["seconds"])
    assert all(0 <= row["serial_seconds"] <= row["seconds"] for row in profile["rows"])
    assert all(1e7 < ceiling < 1e14 for ceiling in profile["ceilings"].values())
    rows = {row["name"].split()[0]: row for row in parts}
    assert rows["gate"]["calls"] == 3 * layers
    assert rows["gate"]["operations"] == 3 * layers * 2 * 2 * hidden * config["intermediate_size"]
    queries = config["num_attention_heads"] * config["head_dim"]
    assert rows["attend"]["operations"] == layers * 4 * queries * (1 + 2 + 3)
    table = weft("bench", babbler, "-p", 20, "-n", 0, "-r", 1, "--profile").out
    assert re.search(r"^prefill +calls .* of ceiling\n(.*\n)+all .*%\nceilings: ", table, re.M)


def test_bench_gives_null_for_a_phase_that_it_did_not_run(babbler):
    assert weft_json("bench", babbler, "-p", 0, "-n", 2)["prefill_tokens_per_second"] is None


def test_bench_refuses_more_tokens_than_the_context_holds(babbler):
    assert re.search("2100.*2048", refusal("bench", babbler, "-p", 100, "-n", 8, "--depth", 2000))


def test_perplexity_puts_its_result_on_stdout_and_its_progress_on_stderr(babbler):
    result = weft("perplexity", babbler, "-f", ROOT / "LICENSE", "-c", 32, "--chunks", 2)
    assert re.fullmatch(r"perplexity \S+ \+/- \S+, over 30 tokens in 2 chunks\n", result.out)
    assert "100%" in result.err


def test_perplexity_refuses_a_text_shorter_than_a_chunk(babbler):
    assert re.search("3 tokens.*512", refusal("perplexity", babbler, "-p", "one two three"))


def ask(*arguments):
    command = [BIN / "ask", *arguments]
    return subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=600)


def test_the_example_answers_as_the_command_line_does_alone_and_in_a_batch(smollm2):
    questions = ["What is the capital of France?", "What is the capital of Italy?"]
    answers = [weft("run", smollm2, "-p", question, "-n", 60).out for question in questions]
    assert "Paris" in answers[0]
    alone = ask(smollm2, questions[0])
    assert (alone.returncode, alone.stdout, alone.stderr) == (0, answers[0], "")
    assert ask(smollm2, *questions).stdout == "".join(answers)


def test_the_example_catches_an_error_from_the_shared_library(tmp_path):
    assert b"libweft.so" in (BIN / "ask").read_bytes()
    result = ask(tmp_path / "absent.gguf", "Hello")
    assert result.returncode == 1
    assert "absent.gguf" in result.stderr
