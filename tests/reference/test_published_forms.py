"""The forms in which the newer families are published, beside what save_pretrained writes."""

import json
import re
from dataclasses import replace

import gguf
import pytest
import torch
from gguf_converter import convert
from logits import LIMITS, mean_kl, reference_logits, same_bits, weft_logits
from safetensors.torch import load, save_file
from tiny_models import (
    FULL,
    LINEAR,
    RECIPES,
    SLIDING,
    TOKENS,
    VOCABULARY,
    build_multimodal,
    edit_json,
    save,
    seeded,
)
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

PROMPT = TOKENS[:150]


def assert_agrees(path, reference):
    actual = weft_logits(path, PROMPT, dtype="float32")
    assert mean_kl(reference_logits(reference, PROMPT), actual) < LIMITS["float32"]


def read_tensors(folder):
    return load((folder / "model.safetensors").read_bytes())


def write_tensors(folder, tensors):
    copies = {name: tensor.contiguous().clone() for name, tensor in tensors.items()}
    save_file(copies, folder / "model.safetensors", metadata={"format": "pt"})


def tensor_names(path):
    return " ".join(tensor.name for tensor in gguf.GGUFReader(path).tensors)


def changed(name, **settings):
    return replace(RECIPES[name], settings=RECIPES[name].settings | settings)


TOWER = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
QWEN_TOWER = {"hidden_size": 32, "intermediate_size": 32, "depth": 1, "num_heads": 2}
UNIFIED = replace(
    changed("gemma4-moe", enable_moe_block=False, pad_token_id=0), family="gemma4_unified_text"
)
MULTIMODAL = {
    "mistral-small": ("mistral3", changed("mistral", sliding_window=None), TOWER),
    "ministral3": ("mistral3", changed("ministral3", tie_word_embeddings=True), TOWER),
    "gemma3": ("gemma3", changed("gemma3", query_pre_attn_scalar=48), TOWER),
    "gemma4": ("gemma4", changed("gemma4-shared", pad_token_id=0), TOWER),
    "gemma4-unified": ("gemma4_unified", UNIFIED, {"mm_embed_dim": 8, "output_proj_dims": 8}),
    "qwen3.5": ("qwen3_5", RECIPES["qwen3.5"], QWEN_TOWER),
    "qwen3.5-moe": ("qwen3_5_moe", RECIPES["qwen3.5-moe"], QWEN_TOWER),
}


def older_name(name):
    name = name.replace("model.language_model.", "language_model.model.")
    return re.sub("^lm_head", "language_model.lm_head", name).removeprefix("model.")


@pytest.mark.parametrize("name", MULTIMODAL)
def test_a_multimodal_checkpoint_gives_its_text_model_under_either_prefix(name, tmp_path):
    wrapper, recipe, tower = MULTIMODAL[name]
    model = build_multimodal(wrapper, recipe, vision_config=tower)
    model.save_pretrained(tmp_path)
    assert_agrees(convert(tmp_path, tmp_path / "tiny.gguf"), model)

    tensors = model.state_dict()
    assert any(re.search("vision|visual", key) for key in tensors)
    if model.config.tie_word_embeddings:
        del tensors["lm_head.weight"]
    for rename in [str, older_name]:
        write_tensors(tmp_path, {rename(key): tensor for key, tensor in tensors.items()})
        assert_agrees(tmp_path, model)


SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 8,
    "max_position_embeddings": 131072,
}
FEW_EXPERTS = {"num_experts": 10, "moe_intermediate_size": 16}
FEW_HEADS = {"num_hidden_layers": 4, "linear_num_key_heads": 1, "linear_num_value_heads": 2}
# Each leaves as much as it can to the family's defaults, or has keys of older releases.
SPARSE_CONFIGS = {
    "mistral": ("mistral", {}),
    "ministral-as-mistral": (
        "mistral",
        {"layer_types": [FULL, SLIDING], "sliding_window": 21, "head_dim": 16},
    ),
    "ministral3": ("ministral3", {}),
    "mixtral": ("mixtral", {}),
    "qwen3-moe": ("qwen3_moe", FEW_EXPERTS),
    "gemma2": ("gemma2", {"sliding_window": 21}),
    "gemma3": ("gemma3_text", {"num_hidden_layers": 6, "sliding_window": 21}),
    "gemma3-older": (
        "gemma3_text",
        {"sliding_window": 21, "sliding_window_pattern": 2, "rope_local_base_freq": 300.0}
        | {"rope_theta": 5e4, "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
    ),
    "gemma4": ("gemma4_text", {"sliding_window": 21, "vocab_size_per_layer_input": 310}),
    "gemma4-older": (
        "gemma4_text",
        {"hidden_size_per_layer_input": 0, "attention_k_eq_v": True}
        | {"global_head_dim": 64, "num_global_key_value_heads": 2},
    ),
    "gpt-oss": ("gpt_oss", {"num_local_experts": 6}),
    "gpt-oss-older": (
        "gpt_oss",
        {"num_local_experts": 6, "rope_theta": 9e4}
        | {
            "rope_scaling": {
                "rope_type": "yarn",
                "factor": 2,
                "original_max_position_embeddings": 64,
            }
        },
    ),
    "qwen3.5": ("qwen3_5_text", FEW_HEADS),
    "qwen3.5-moe": ("qwen3_5_moe_text", FEW_HEADS | FEW_EXPERTS | {"full_attention_interval": 2}),
}


@pytest.mark.parametrize("name", SPARSE_CONFIGS)
def test_what_a_config_leaves_out_is_filled_in_as_transformers_does(name, tmp_path):
    family, settings = SPARSE_CONFIGS[name]
    config = json.dumps({"model_type": family} | SIZES | settings)
    (tmp_path / "config.json").write_text(config)
    model = seeded(AutoModelForCausalLM, AutoConfig.from_pretrained(tmp_path))
    write_tensors(tmp_path, model.state_dict())
    assert_agrees(tmp_path, model)


@pytest.mark.parametrize("name", ["mixtral", "qwen3-moe", "qwen3.5-moe"])
def test_experts_load_fused_or_one_by_one(name, tmp_path):
    model = save(RECIPES[name], tmp_path)
    assert any(".experts.0." in key for key in read_tensors(tmp_path))
    assert_agrees(tmp_path, model)
    write_tensors(tmp_path, model.state_dict())
    assert any(key.endswith("experts.gate_up_proj") for key in read_tensors(tmp_path))
    assert_agrees(tmp_path, model)


@pytest.mark.parametrize(("name", "layer"), [("gemma4-moe", 0), ("qwen3.5-moe", 1)])
def test_a_gguf_may_fuse_its_projections(name, layer, tmp_path):
    model = save(RECIPES[name], tmp_path)
    path = convert(tmp_path, tmp_path / "tiny.gguf", fuse_gate_up_exps=True, fuse_qkv=True)
    assert "ffn_gate_up_exps" in tensor_names(path)
    assert f"blk.{layer}.attn_qkv" in tensor_names(path)
    assert_agrees(path, model)


def test_an_early_mixtral_gguf_has_a_tensor_for_each_expert(tmp_path):
    model = save(RECIPES["mixtral"], tmp_path)
    reader = gguf.GGUFReader(convert(tmp_path, tmp_path / "tiny.gguf"))
    writer = gguf.GGUFWriter(tmp_path / "early.gguf", "llama")
    for key, field in reader.fields.items():
        if key.startswith("llama."):
            writer.add_key_value(key, field.contents(), field.types[0])
    for tensor in reader.tensors:
        if "_exps" in tensor.name:
            for expert, matrix in enumerate(tensor.data):
                writer.add_tensor(tensor.name.replace("_exps", f".{expert}"), matrix)
        else:
            writer.add_tensor(tensor.name, tensor.data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert_agrees(tmp_path / "early.gguf", model)


@pytest.mark.parametrize(("name", "layers"), [("gemma2", 46), ("gemma3", 62)])
def test_a_gguf_as_deep_as_gemma_27b_scales_queries_by_the_hidden_size(name, layers, tmp_path):
    thin = {"hidden_size": 64, "num_attention_heads": 2, "head_dim": 16, "intermediate_size": 16}
    model = save(
        changed(name, num_hidden_layers=layers, query_pre_attn_scalar=32, **thin), tmp_path
    )
    assert_agrees(convert(tmp_path, tmp_path / "tiny.gguf"), model)


def test_weights_for_k_and_v_in_a_layer_that_shares_them_are_passed_over(tmp_path):
    model = save(RECIPES["gemma4-shared"], tmp_path)
    tensors = read_tensors(tmp_path)
    for part in ["k_proj", "v_proj", "k_norm"]:
        name = f"model.layers.{{}}.self_attn.{part}.weight"
        assert name.format(3) not in tensors
        tensors[name.format(3)] = tensors[name.format(0)]
    write_tensors(tmp_path, tensors)
    assert_agrees(tmp_path, model)
    assert_agrees(convert(tmp_path, tmp_path / "tiny.gguf"), model)


def test_layers_for_multi_token_prediction_are_passed_over(tmp_path):
    model = save(changed("qwen3.5", layer_types=[LINEAR, LINEAR, FULL]), tmp_path)
    tensors = read_tensors(tmp_path)
    drafter = {
        key.replace("model.layers.2.", "mtp.layers.0."): tensor
        for key, tensor in tensors.items()
        if key.startswith("model.layers.2.")
    }
    write_tensors(tmp_path, tensors | drafter | {"mtp.fc.weight": torch.ones(128, 256)})
    edit_json(tmp_path / "config.json", mtp_num_hidden_layers=1)
    assert_agrees(tmp_path, model)
    path = convert(tmp_path, tmp_path / "tiny.gguf")
    assert "blk.3.nextn" in tensor_names(path)
    assert_agrees(path, model)


@pytest.fixture(scope="module")
def mxfp4(tmp_path_factory):
    """A gpt-oss folder whose experts are random blocks, and transformers' reading of them."""
    folder = tmp_path_factory.mktemp("mxfp4")
    model = save(changed("gpt-oss", swiglu_limit=7.0), folder)
    tensors = read_tensors(folder)
    generator = torch.Generator().manual_seed(1)
    for name in [name for name in tensors if name.endswith("_proj")]:
        experts, columns, rows = tensors.pop(name).shape
        shape = (experts, rows, columns // 32)
        exponent = 118 if name.endswith("down_proj") else 122
        blocks = torch.randint(256, (*shape, 16), generator=generator, dtype=torch.uint8)
        scales = torch.randint(exponent - 1, exponent + 2, shape, generator=generator).byte()
        tensors |= {f"{name}_blocks": blocks, f"{name}_scales": scales}
        model.get_parameter(name).data = convert_moe_packed_tensors(blocks, scales).float()
    write_tensors(folder, tensors)
    edit_json(folder / "config.json", quantization_config={"quant_method": "mxfp4"})
    return folder, model


def test_mxfp4_experts_agree_with_transformers_from_either_format(mxfp4, tmp_path):
    folder, model = mxfp4
    path = convert(folder, tmp_path / "tiny.gguf")
    assert "MXFP4" in {tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}
    assert_agrees(folder, model)
    assert_agrees(path, model)
    assert same_bits(weft_logits(folder, PROMPT), weft_logits(path, PROMPT))


def test_mxfp4_experts_give_the_same_bits_however_they_are_run(mxfp4):
    expected = weft_logits(mxfp4[0], PROMPT)
    for options in [{"chunk": 1}, {"chunk": 7, "threads": 3, "neighbours": 2}, {"repack": 0}]:
        assert same_bits(expected, weft_logits(mxfp4[0], PROMPT, **options)), options


@pytest.mark.parametrize("name", ["gpt-oss", "qwen3.5-moe", "gemma4-moe", "gemma4-shared"])
def test_tensors_that_are_cut_apart_can_run_from_the_file_or_be_quantized(name, tmp_path):
    expected = reference_logits(save(RECIPES[name], tmp_path, torch.bfloat16), PROMPT)
    repacked = weft_logits(tmp_path, PROMPT)
    assert same_bits(repacked, weft_logits(tmp_path, PROMPT, repack=0))
    # Eight bits cost about 1e-3 here, and rows out of order cost over 0.1.
    cost = mean_kl(expected, weft_logits(tmp_path, PROMPT, quantize="q8_0"))
    # Not by the AVX-512 kernels, whose bf16 activations would count as the weights' rounding.
    unquantized = mean_kl(expected, weft_logits(tmp_path, PROMPT, isa="portable"))
    assert 10 * unquantized < cost < 1e-2
