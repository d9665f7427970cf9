"""A short form of `make soak`."""

import json
import subprocess
import sys

import pytest
import torch
from command_line import environment
from locations import ROOT
from tiny_models import Recipe, save
from tokenizers import ByteLevelBPETokenizer

BENCH = ROOT / "bench"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Under ThreadSanitizer, a real vocabulary would take nearly all of the time."""
    folder = tmp_path_factory.mktemp("soak")
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train(
        str(BENCH / "soak_requests.py"),
        min_frequency=1,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        show_progress=False,
    )
    sizes = {"vocab_size": tokenizer.get_vocab_size(), "hidden_size": 64, "intermediate_size": 64}
    save(Recipe("llama", sizes), folder, torch.bfloat16)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "<|im_end|>"}))
    return folder


def soak(model, *flags):
    command = map(str, [sys.executable, BENCH / "soak.py", "--model", model, *flags])
    done = subprocess.run(list(command), env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_mixed_requests_cause_no_failure_and_no_leak(model):
    soak(model, "--requests", 1000, "--threads", 1)


@pytest.mark.thorough
def test_mixed_requests_cause_no_data_race(model):
    """A race that the sanitizer sees becomes the server's exit status."""
    soak(model, "--race", "--requests", 200, "--threads", 2)
