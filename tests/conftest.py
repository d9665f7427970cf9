"""Fixtures for all the Python tests, and the table of measured figures that ends a run."""

import os
import shutil

import pytest
from locations import smollm2_folder

os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
# On small matrices or a busy machine, the threads of torch mostly wait for one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")

_figures = {}


@pytest.fixture(scope="session")
def smollm2():
    return smollm2_folder()


@pytest.fixture(scope="session")
def babbler(smollm2, tmp_path_factory):
    """A tiny model with SmolLM2's tokenizer: quick to start, and swayed by every prompt token."""
    import torch
    from tiny_models import Recipe, save

    folder = tmp_path_factory.mktemp("babbler")
    settings = {"vocab_size": 49152, "hidden_size": 64, "tie_word_embeddings": True}
    save(Recipe("llama", settings), folder, torch.bfloat16)
    for name in ["tokenizer.json", "tokenizer_config.json"]:
        shutil.copy(smollm2 / name, folder)
    return folder


@pytest.fixture(scope="session")
def record():
    """Notes a figure for the closing table, which shows the largest under each label."""

    def note(label, value):
        _figures[label] = max(value, _figures.get(label, value))
        return value

    return note


def pytest_terminal_summary(terminalreporter):
    if _figures:
        terminalreporter.section("measured")
    for label, value in _figures.items():
        terminalreporter.line(f"{value:>12.6g}  {label}")
