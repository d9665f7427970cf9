"""A model that cannot run ends in one clear line and a failure."""

import json
import re

import gguf
import pytest
import torch
from command_line import ASK, attempt, refusal, weft
from gguf_converter import convert
from safetensors.torch import load, save_file
from tiny_models import RECIPES, edit_json, save

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


def run_error(model, **options):
    return refusal("run", model, *ASK, **options)


@pytest.fixture(scope="module")
def gguf_bytes(babbler, tmp_path_factory):
    path = convert(babbler, tmp_path_factory.mktemp("gguf") / "whole.gguf", "MOSTLY_BF16", "gpt-2")
    assert weft("run", path, *ASK).out == weft("run", babbler, *ASK).out
    return path.read_bytes()


@pytest.fixture(params=["model.safetensors", "model.gguf"])
def weights(request, folder, gguf_bytes):
    """The file of weights in either format. It also serves as the model's name."""
    (folder / "model.gguf").write_bytes(gguf_bytes)
    return folder / request.param


@pytest.mark.parametrize("command", ["run", "tokenize", "perplexity", "bench", "pull"])
@pytest.mark.parametrize("name", ["./absent.gguf", "/absent/folder", "nobody/absent"])
def test_a_missing_model_is_named(name, command, tmp_path):
    assert name in refusal(command, name, stdin=b"Hello", env={"HF_HUB_CACHE": str(tmp_path)})


def test_info_still_shows_the_device_when_the_model_is_missing():
    result = attempt("info", "./absent.gguf")
    assert result.status == 1
    assert "kernels" in result.out
    assert re.fullmatch("weft: error: .*absent.gguf.*\n", result.err)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_file_missing_from_a_folder_is_named(name, folder):
    (folder / name).unlink()
    assert name in run_error(folder)


@pytest.mark.parametrize("keep", [0, 6, 100, 100_000, -1000])
def test_cut_off_weights_say_to_download_again(keep, weights):
    weights.write_bytes(weights.read_bytes()[:keep])
    assert re.search(f"{weights.name} is (cut off|empty).*download it again", run_error(weights))


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (LFS_POINTER, "Git LFS pointer.*git lfs pull"),
        ("<!DOCTYPE html><title>Not found</title>", "web page"),
        ("These are not weights. " * 20, "not a (safetensors|GGUF) file"),
    ],
    ids=["lfs", "html", "prose"],
)
def test_something_else_in_place_of_the_weights_is_called_what_it_is(contents, words, weights):
    weights.write_text(contents)
    assert re.search(f"{weights.name}.*{words}", run_error(weights))


def test_a_missing_shard_is_named(tmp_path):
    save(RECIPES["llama2"], tmp_path, max_shard_size="500KB")
    convert(tmp_path, tmp_path / "tiny.gguf", split_max_tensors=8)
    for pattern in ["*.safetensors", "*.gguf"]:
        first, second, *_ = sorted(tmp_path.glob(pattern))
        second.unlink()
        assert re.search(f"{second.name}.* missing", run_error(first))


@pytest.mark.parametrize("name", ["config.json", "generation_config.json", "tokenizer.json"])
def test_cut_off_json_is_named(name, folder):
    (folder / name).write_bytes((folder / name).read_bytes()[:50])
    assert re.search(f"/{name}.*JSON", run_error(folder))


def test_an_unknown_family_lists_the_known_ones(folder, gguf_bytes):
    edit_json(folder / "config.json", model_type="okapi")
    (folder / "okapi.gguf").write_bytes(gguf_bytes.replace(b"llama", b"okapi", 1))
    for model in [folder, folder / "okapi.gguf"]:
        assert re.search("'okapi'.*llama.*qwen2.*qwen3.*phi3", run_error(model))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"hidden_size": None}, "'hidden_size' is missing"),
        ({"hidden_size": "64"}, "'hidden_size' must be a number"),
        ({"hidden_size": 128}, r"\[49152, 64\].*\[49152, 128\]"),
        ({"num_attention_heads": 0}, "'num_attention_heads' is 0"),
        ({"num_key_value_heads": 3}, "'num_key_value_heads' is 3"),
        ({"num_hidden_layers": 3}, "'model.layers.2.* is missing"),
        ({"num_hidden_layers": 1}, "'model.layers.1.* has no place"),
        ({"vocab_size": 2**40}, "'vocab_size' is 1099511627776"),
        ({"hidden_act": "gelu"}, "'hidden_act' is 'gelu'"),
        ({"quantization_config": {"quant_method": "awq"}}, "'quantization_config'.*--quantize"),
        ({"model_type": "gemma3"}, "'text_config' is missing"),
        ({"model_type": "mixtral"}, "'model.layers.0.block_sparse_moe.gate.weight' is missing"),
        ({"rope_scaling": "linear"}, "config.json: 'rope_scaling"),
        ({"rope_scaling": {"factor": 4.0}}, "'rope_scaling.type' is missing"),
    ],
    ids=lambda value: json.dumps(value) if isinstance(value, dict) else "",
)
def test_a_malformed_config_names_the_setting(changes, words, folder):
    edit_json(folder / "config.json", **changes)
    assert re.search(words, run_error(folder))


@pytest.mark.parametrize(
    ("name", "key", "value", "words"),
    [
        ("gemma4-moe", "gemma4.block_count", 3, "'gemma4.attention.head_count_kv' has 2 entries"),
        ("gemma4-moe", "gemma4.expert_used_count", 7, "'gemma4.expert_used_count' is 7"),
        ("gemma4-moe", "gemma4.expert_count", 5, "ffn_gate_inp.weight' has shape"),
        ("gemma4-moe", "gemma4.attention.shared_kv_layers", 1, "shared_kv_layers' leaves layer 1"),
        ("qwen3.5", "qwen35.ssm.time_step_rank", 0, "'qwen35.ssm.time_step_rank' is 0"),
        ("qwen3.5", "qwen35.ssm.inner_size", 97, "'qwen35.ssm.inner_size.*must be whole"),
    ],
)
def test_a_bad_setting_in_a_gguf_is_named_as_the_file_spells_it(name, key, value, words, tmp_path):
    save(RECIPES[name], tmp_path)
    path = convert(tmp_path, tmp_path / "tiny.gguf")
    reader = gguf.GGUFReader(path, "r+")
    reader.fields[key].parts[-1][0] = value
    reader.data.flush()
    result = attempt("info", path)
    assert result.status == 1
    assert re.search(words, result.err)


def test_weights_that_are_not_numbers_are_an_error_and_not_a_reply(folder):
    tensors = load((folder / "model.safetensors").read_bytes())
    tensors["model.layers.0.mlp.up_proj.weight"][3, 5] = torch.nan
    save_file(tensors, folder / "model.safetensors")
    assert "damaged" in run_error(folder)
    assert "damaged" in refusal("perplexity", folder, "-p", " a" * 8, "-c", 8)
