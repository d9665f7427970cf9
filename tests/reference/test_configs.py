"""The ways in which published folders spell one model."""

import pytest
import torch
from logits import LIMITS, load_reference, mean_kl, reference_logits, weft_logits
from safetensors.torch import load_file, save_file
from tiny_models import LLAMA3, RECIPES, TOKENS, WINDOWED, Recipe, build, edit_json, save, yarn

TIED = Recipe("llama", {"tie_word_embeddings": True})


def assert_agrees(folder, reference, **options):
    actual = weft_logits(folder, TOKENS, dtype="float32", **options)
    assert mean_kl(reference_logits(reference, TOKENS), actual) < LIMITS["float32"]


@pytest.mark.parametrize("kind_key", ["type", "rope_type"])
@pytest.mark.parametrize("name", ["llama3", "llama-linear", "qwen2-yarn", "phi4-mini-long"])
def test_rope_scaling_beside_a_top_level_theta_is_the_same_model(name, kind_key, tmp_path):
    reference = save(RECIPES[name], tmp_path)
    scaling = dict(RECIPES[name].settings["rope_parameters"])
    scaling[kind_key] = scaling.pop("rope_type")
    top = {
        key: scaling.pop(key) for key in ["rope_theta", "partial_rotary_factor"] & scaling.keys()
    }
    edit_json(tmp_path / "config.json", remove=["rope_parameters"], rope_scaling=scaling, **top)
    assert_agrees(tmp_path, reference)


def test_rope_scaling_added_beside_rope_parameters_keeps_their_theta(tmp_path):
    reference = save(RECIPES["qwen2-yarn"], tmp_path)
    scaling = yarn()["rope_parameters"]
    plain = {"rope_type": "default", "rope_theta": scaling.pop("rope_theta")}
    edit_json(tmp_path / "config.json", rope_parameters=plain, rope_scaling=scaling)
    assert_agrees(tmp_path, reference)


def test_a_null_rope_scaling_is_plain_rope_with_the_top_level_theta(tmp_path):
    reference = save(RECIPES["qwen2"], tmp_path)
    edit_json(tmp_path / "config.json", ["rope_parameters"], rope_scaling=None, rope_theta=1e6)
    assert_agrees(tmp_path, reference)


@pytest.mark.parametrize("kind", ["su", "yarn"])
def test_the_early_names_of_longrope_are_longrope(kind, tmp_path):
    reference = save(RECIPES["phi4-mini-long"], tmp_path)
    parameters = RECIPES["phi4-mini-long"].settings["rope_parameters"] | {"rope_type": kind}
    edit_json(tmp_path / "config.json", rope_parameters=parameters)
    assert_agrees(tmp_path, reference)


@pytest.mark.parametrize(
    "changes",
    [
        {"attention_factor": 0.9},
        {"beta_fast": 8, "beta_slow": 2},
        {"truncate": False},
        {"mscale": 2.0, "mscale_all_dim": 0.5},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_the_optional_settings_of_yarn_are_followed(changes, tmp_path):
    assert_agrees(tmp_path, save(Recipe("qwen2", yarn(**changes)), tmp_path))


def test_each_layer_type_can_have_its_own_rope(tmp_path):
    recipe = Recipe("qwen2", WINDOWED | yarn())
    reference = save(recipe, tmp_path)
    local = {"rope_type": "llama3", "rope_theta": 500.0, **LLAMA3}
    by_type = {"full_attention": yarn()["rope_parameters"], "sliding_attention": local}
    edit_json(tmp_path / "config.json", rope_parameters=by_type)

    # Qwen2 in transformers has one table for all layers, so the second is handed in.
    rotary = build(recipe, rope_parameters=local).model.rotary_emb
    table = rotary(torch.zeros(1), torch.arange(len(TOKENS))[None])
    reference.model.layers[1].register_forward_pre_hook(
        lambda _, args, named: (args, named | {"position_embeddings": table}), with_kwargs=True
    )
    assert_agrees(tmp_path, reference)


@pytest.mark.parametrize(
    "spelling",
    [
        {"rope_scaling": {"type": "spiral", "factor": 2.0}},
        {"rope_scaling": {"rope_type": "spiral", "factor": 2.0}},
        {"rope_parameters": {"rope_type": "spiral"}},
        {"rope_parameters": {"full_attention": {"rope_type": "spiral"}}},
    ],
)
def test_an_unknown_kind_of_rope_is_an_error(spelling, tmp_path):
    save(RECIPES["llama2"], tmp_path)
    edit_json(tmp_path / "config.json", remove=["rope_parameters"], **spelling)
    with pytest.raises(RuntimeError, match="exit 1: .*config.json.*'spiral'.*yarn"):
        weft_logits(tmp_path, TOKENS)


def test_windows_follow_max_window_layers_when_no_layer_types_are_listed(tmp_path):
    reference = save(RECIPES["qwen2-window"], tmp_path)
    edit_json(tmp_path / "config.json", remove=["layer_types"])
    assert_agrees(tmp_path, reference)


def test_a_window_that_is_set_but_not_in_use_is_passed_over(tmp_path):
    reference = save(RECIPES["qwen2"], tmp_path)
    unused = WINDOWED | {"use_sliding_window": False}
    edit_json(tmp_path / "config.json", remove=["layer_types"], **unused)
    assert_agrees(tmp_path, reference)


@pytest.mark.parametrize("head", ["absent", "equal", "different", "alone"])
def test_tied_embeddings_agree_with_transformers_whatever_lm_head_holds(head, tmp_path):
    save(TIED, tmp_path)
    tensors = load_file(tmp_path / "model.safetensors")
    tensors = {name: tensor.clone() for name, tensor in tensors.items()}
    assert "lm_head.weight" not in tensors
    embedding = tensors["model.embed_tokens.weight"]
    if head != "absent":
        tensors["lm_head.weight"] = embedding.flip(0) if head == "different" else embedding.clone()
    if head == "alone":
        del tensors["model.embed_tokens.weight"]
    save_file(tensors, tmp_path / "model.safetensors", metadata={"format": "pt"})
    assert_agrees(tmp_path, load_reference(tmp_path))


def test_an_untied_model_without_lm_head_is_an_error(tmp_path):
    save(TIED, tmp_path)
    edit_json(tmp_path / "config.json", tie_word_embeddings=False)
    with pytest.raises(RuntimeError, match="exit 1: .*'lm_head.weight' is missing"):
        weft_logits(tmp_path, TOKENS)
