"""`weft run` with one prompt: where the text comes from, the flags, and what comes out."""

import json
import os
import re
import signal
import subprocess

import pytest
from command_line import environment, refusal, weft, weft_json
from locations import BIN
from tiny_models import edit_json
from tokenizers import Tokenizer

PROMPT = "Grüße from the café"
COUNTING = ["--raw", "-p", "one, two, three,", "-n", 8]


def reply(model, *flags, **options):
    """With log probabilities, which differ if a single token of the prompt does."""
    return weft_json("run", model, "-n", 6, "--logprobs", 0, *flags, **options)


def sampled(model, *flags):
    return reply(model, "-p", PROMPT, *flags)["tokens"]


def test_the_answer_is_on_stdout_and_all_else_on_stderr(smollm2):
    result = weft("run", smollm2, "-p", "What is the capital of France?", "-n", 7)
    assert result.out == "The capital of France is Paris.\n"
    assert "kernels" in result.err
    assert "wrote 7" in result.err


def test_the_log_can_be_silenced(babbler):
    assert weft("run", babbler, "-p", PROMPT, "-n", 3, env={"WEFT_LOG": "off"}).err == ""


@pytest.mark.parametrize(
    "contents",
    [PROMPT, PROMPT + "\n", PROMPT + "\r\n", "\ufeff" + PROMPT],
    ids=["bare", "lf", "crlf", "bom"],
)
def test_a_file_or_a_pipe_gives_the_same_prompt_as_the_flag(contents, babbler, tmp_path):
    expected = reply(babbler, "-p", PROMPT)
    (tmp_path / "prompt.txt").write_bytes(contents.encode())
    assert reply(babbler, "-f", tmp_path / "prompt.txt") == expected
    assert reply(babbler, stdin=contents.encode()) == expected
    assert reply(babbler, "-f", "-", stdin=contents.encode()) == expected


@pytest.mark.parametrize("end", ["\r\n", "\r"], ids=["crlf", "cr"])
def test_only_a_raw_prompt_keeps_the_line_ends_of_its_file(end, babbler):
    lines = ["Grüße", "", "from the café"]
    saved, typed = end.join(lines), "\n".join(lines)
    assert reply(babbler, stdin=saved.encode()) == reply(babbler, "-p", typed)
    raw = reply(babbler, "--raw", stdin=saved.encode())
    assert raw == reply(babbler, "--raw", "-p", saved) != reply(babbler, "--raw", "-p", typed)


@pytest.mark.parametrize("mark", ["\ufeff", ""], ids=["bom", "bare"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_refused_with_the_remedy(encoding, mark, babbler, tmp_path):
    (tmp_path / "prompt.txt").write_bytes((mark + PROMPT).encode(encoding))
    error = refusal("run", babbler, "-n", 1, "-f", tmp_path / "prompt.txt")
    assert re.search("prompt.txt.*UTF-16.*UTF-8", error)


@pytest.mark.parametrize("mode", [[], ["--raw"]], ids=["chat", "raw"])
def test_half_a_character_becomes_a_replacement_character_with_a_warning(mode, babbler, tmp_path):
    (tmp_path / "prompt.txt").write_bytes(PROMPT.encode()[:-1])
    flags = ["-f", tmp_path / "prompt.txt", *mode]
    assert reply(babbler, *flags) == reply(babbler, "-p", PROMPT[:-1] + "\ufffd", *mode)
    assert re.search("warning: .*prompt.txt.*UTF-8", weft("run", babbler, "-n", 1, *flags).err)


def test_a_missing_prompt_file_is_named(babbler, tmp_path):
    assert "absent.txt" in refusal("run", babbler, "-f", tmp_path / "absent.txt")


@pytest.mark.parametrize("mode", [[], ["--raw"]], ids=["chat", "raw"])
def test_an_empty_prompt_is_refused(mode, babbler):
    assert "empty" in refusal("run", babbler, *mode)


def test_raw_continues_the_text_with_no_template(smollm2):
    result = weft_json("run", smollm2, *COUNTING)
    assert (result["text"], result["prompt_tokens"]) == (" four, five, six, seven,", 6)
    assert (result["finish_reason"], result["completion_tokens"]) == ("length", 8)


def test_a_turn_marker_is_a_token_in_a_raw_prompt_and_text_in_a_message(babbler):
    assert reply(babbler, "--raw", "-p", "<|im_end|>")["prompt_tokens"] == 1
    one_token = reply(babbler, "-p", "a")["prompt_tokens"]
    assert reply(babbler, "-p", "<|im_end|>")["prompt_tokens"] > one_token + 2


def test_a_model_without_a_template_needs_raw(folder):
    edit_json(folder / "tokenizer_config.json", remove=["chat_template"])
    assert "--raw" in refusal("run", folder, "-p", PROMPT)
    assert reply(folder, "--raw", "-p", PROMPT)["completion_tokens"] == 6


def test_a_stop_string_that_spans_tokens_is_never_printed(smollm2):
    flags = [*COUNTING, "--stop", "never", "--stop", "ve, si"]
    assert weft("run", smollm2, *flags).out == " four, fi\n"
    assert weft_json("run", smollm2, *flags)["finish_reason"] == "stop"


@pytest.mark.parametrize("stop", ["", os.fsdecode(b"\xc3")], ids=["empty", "half a character"])
def test_a_stop_string_that_is_no_text_is_refused(stop, babbler):
    assert "stop string" in refusal("run", babbler, "-p", PROMPT, "--stop", stop)


def test_a_seed_fixes_the_reply_whatever_the_threads_and_chunks(babbler):
    warm = ["--temperature", 1]
    first = sampled(babbler, *warm, "--seed", 1)
    assert sampled(babbler, *warm, "--seed", 1, "-t", 3, "--max-num-tokens", 5) == first
    assert sampled(babbler, *warm, "--seed", 2) != first
    assert sampled(babbler, *warm) != sampled(babbler, *warm)


@pytest.mark.parametrize("narrow", ["--top-k=1", "--top-p=0", "--min-p=1"])
def test_the_narrowest_filter_is_greedy(narrow, babbler):
    assert sampled(babbler, "--temperature", 1, narrow) == sampled(babbler, "--temperature", 0)


def test_sampling_defaults_come_from_the_generation_config(babbler, folder):
    edit_json(folder / "generation_config.json", do_sample=True, temperature=0.7, top_k=5)
    expected = sampled(babbler, "--seed", 1, "--temperature", 0.7, "--top-k", 5)
    assert sampled(folder, "--seed", 1) == expected != sampled(babbler)
    assert sampled(folder, "--temperature", 0) == sampled(babbler)


def test_logit_bias_forces_and_bans_tokens(babbler):
    assert sampled(babbler, "--logit-bias", "500=+100") == [500] * 6
    favourite = sampled(babbler)[0]
    assert favourite not in sampled(babbler, "--logit-bias", f"{favourite}=-inf")


def test_presence_counts_a_token_once_and_frequency_each_time(babbler):
    biases = ["--logit-bias", "500=100", "--logit-bias", "600=55"]
    assert sampled(babbler, *biases, "--presence-penalty", 30) == [500] * 6
    assert sampled(babbler, *biases, "--presence-penalty", 60) == [500, 600] + [500] * 4
    assert sampled(babbler, *biases, "--frequency-penalty", 30)[:5] == [500, 500, 600, 500, 600]


@pytest.mark.parametrize("file", ["config.json", "generation_config.json"])
def test_any_end_token_in_a_list_stops_the_reply_unless_ignored(file, folder):
    edit_json(folder / file, eos_token_id=[400, 500])
    result = reply(folder, "-p", PROMPT, "--logit-bias", "500=100")
    assert (result["text"], result["tokens"], result["finish_reason"]) == ("", [500], "stop")
    assert sampled(folder, "--logit-bias", "500=100", "--ignore-eos") == [500] * 6


def test_bytes_that_make_no_character_still_give_valid_json(babbler):
    lead_byte = Tokenizer.from_file(str(babbler / "tokenizer.json")).token_to_id("Ã")
    result = reply(babbler, "-p", PROMPT, "--logit-bias", f"{lead_byte}=100")
    assert result["text"] == "\ufffd" * 6


def test_a_reply_ends_with_a_warning_when_the_context_is_full(babbler):
    result = weft("run", babbler, "--raw", "-p", " a" * 63, "--max-seq-len", 64, "--json")
    assert json.loads(result.out)["completion_tokens"] == 1
    assert "warning: the context of 64 tokens is full" in result.err


@pytest.mark.parametrize(("length", "flags"), [(2049, []), (65, ["--max-seq-len", 64])])
def test_an_overlong_prompt_is_refused_with_both_counts(length, flags, babbler):
    error = refusal("run", babbler, "--raw", "-p", " a" * length, *flags)
    assert re.search(f"{length} tokens.*{length - 1}", error)


def test_an_interrupt_ends_the_reply_with_the_usual_status(smollm2):
    command = [BIN / "weft", "run", smollm2, "-p", PROMPT, "--ignore-eos"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=600)
    assert process.returncode == 130


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("-n many", 2, "'many'"),
        ("-n 1.5", 2, "'1.5'"),
        ("-n 99999999999", 2, "99999999999"),
        ("-n 0", 1, "max_tokens is 0"),
        ("--temperature 0,7", 2, "--temperature.*'0,7'"),
        ("--temperature -1", 1, "temperature is -1"),
        ("--temperature nan", 1, "temperature is nan"),
        ("--top-p 1.5", 1, "top_p is 1.5"),
        ("--top-k -2", 1, "top_k is -2"),
        ("--seed -1", 2, "--seed.*'-1'"),
        ("--threads -1", 1, "threads is -1"),
        ("--logit-bias 5", 2, "ID=BIAS"),
        ("--logit-bias 49152=1", 1, "49152.*49151"),
        ("--logit-bias 5=nan", 1, "nan"),
        ("--logprobs 2", 1, "--json"),
        ("--dtype int3", 1, "'int3'.*float32"),
        ("--backend abacus", 1, "'abacus'.*cpu"),
        ("--quantize q1", 1, "'q1'.*q4_k"),
        ("--quantize q8_0 --no-repack", 1, "--no-repack"),
        ("--max-seq-len 4096", 1, "4096.*2048"),
        ("--max-num-tokens 0", 1, "max_num_tokens is 0"),
        ("--raw --system Hi", 2, "--raw"),
        ("-f prompt.txt", 2, "--file"),
        ("--colour", 2, "--colour"),
    ],
)
def test_a_bad_flag_is_one_line_that_names_it(flags, status, words, babbler):
    assert re.search(words, refusal("run", babbler, "-p", PROMPT, *flags.split(), status=status))
