import shutil

import pytest
import torch
from tiny_models import Recipe, save


@pytest.fixture(scope="session")
def babbler(smollm2, tmp_path_factory):
    """A tiny model with SmolLM2's tokenizer: quick to start, and swayed by every prompt token."""
    folder = tmp_path_factory.mktemp("babbler")
    settings = {"vocab_size": 49152, "hidden_size": 64, "tie_word_embeddings": True}
    save(Recipe("llama", settings), folder, torch.bfloat16)
    for name in ["tokenizer.json", "tokenizer_config.json"]:
        shutil.copy(smollm2 / name, folder)
    return folder


@pytest.fixture
def folder(babbler, tmp_path):
    """A copy that a test may spoil."""
    yield shutil.copytree(babbler, tmp_path / "model")
    shutil.rmtree(tmp_path / "model")
