"""Logits across every mix of reuse, scratch, drafts, preemption and chunk size, bit for bit."""

import subprocess

import pytest
from locations import BIN
from tiny_models import RECIPES, Recipe, save


def faults(folder, lengths, kv_dtype="auto"):
    command = [BIN / "schedules_probe", folder, kv_dtype, *map(str, lengths)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_no_schedule_changes_a_logit_at_any_length_modulo_the_block(tmp_path):
    shape = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 3, "head_dim": 16}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "vocab_size": 32}
    save(Recipe("llama", shape | heads), tmp_path)
    assert faults(tmp_path, range(176, 209)) == []


@pytest.mark.parametrize(
    ("name", "kv_dtype"),
    [("gemma4-shared", "auto"), ("gpt-oss", "int8"), ("qwen3.5-moe", "auto")],
)
def test_no_schedule_changes_a_logit_in_any_kind_of_layer(name, kv_dtype, tmp_path):
    save(RECIPES[name], tmp_path)
    assert faults(tmp_path, [161], kv_dtype) == []
