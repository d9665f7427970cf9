"""Each family, as a tiny seeded model on a GPU, against transformers and to the CPU's limits."""

import functools

import pytest
import torch
from gpus import GPUS, OPENCL_GPUS, PLAIN_GPUS, SYCL_GPUS, cases, kl_over_likeliest
from logits import LIMITS, mean_kl, reference_logits, weft_logits
from tiny_models import RECIPES, TOKENS, save

# Between them, these have every operation and every kind of layer.
VARIED = ["gemma4-shared", "gemma4-moe", "gpt-oss", "qwen3.5-moe"]


def thorough_if(is_repeat, pairs):
    return [pytest.param(*pair, marks=[pytest.mark.thorough] * is_repeat(*pair)) for pair in pairs]


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Gives a recipe's folder and its reference."""

    @functools.cache
    def saved(name):
        folder = tmp_path_factory.mktemp("tiny")
        reference = save(RECIPES[name], folder, torch.bfloat16)
        if name == "gpt-oss":  # A bundle uses the machine's transformers, and 5.17 always takes 7.
            for layer in reference.model.layers:
                layer.mlp.experts.limit = reference.config.swiglu_limit
        return folder, reference

    return saved


def tokens_for(gpu):
    """Even the shorter has pages that leave every window."""
    return TOKENS if gpu.is_real else TOKENS[:100]


def distance(gpu, tiny, name, **options):
    folder, reference = tiny(name)
    tokens = tokens_for(gpu)
    actual = gpu.logits(folder, tokens, **RECIPES[name].options, **options)
    return mean_kl(reference_logits(reference, tokens), actual)


@pytest.mark.parametrize(
    ("gpu", "name"),
    cases(RECIPES, RECIPES)
    + thorough_if(lambda gpu, _: gpu.lanes == 16, cases(VARIED, [], OPENCL_GPUS)),
    ids=str,
)
def test_prefill_and_decode_agree_with_transformers(gpu, name, tiny, record):
    assert record(f"KL, tiny models (worst), {gpu}", distance(gpu, tiny, name)) < LIMITS["auto"]


@pytest.mark.parametrize(("gpu", "name"), cases(VARIED, RECIPES), ids=str)
def test_float32_rounds_nothing(gpu, name, tiny, record):
    measured = distance(gpu, tiny, name, dtype="float32")
    assert record(f"KL, tiny models (worst), {gpu}, float32", measured) < LIMITS["float32"]


@pytest.mark.parametrize(
    ("gpu", "name"),
    thorough_if(
        lambda gpu, _: gpu.backend == "sycl" and gpu.lanes < 64, cases(VARIED, VARIED, PLAIN_GPUS)
    ),
    ids=str,
)
def test_plain_kernels_agree_at_every_warp_width(gpu, name, tiny, record):
    assert record(f"KL, tiny models (worst), {gpu}", distance(gpu, tiny, name)) < LIMITS["auto"]


@pytest.mark.parametrize(("gpu", "name"), cases(["gpt-oss"], ["llama3", *VARIED]), ids=str)
def test_an_8_bit_cache_costs_what_it_does_on_the_cpu(gpu, name, tiny, record):
    folder, reference = tiny(name)
    tokens = tokens_for(gpu)
    cost = mean_kl(
        reference_logits(reference, tokens), weft_logits(folder, tokens, kv_dtype="int8")
    )
    measured = distance(gpu, tiny, name, kv_dtype="int8")
    assert record(f"KL, tiny models (worst), {gpu}, 8-bit cache", measured) < 2 * cost


@pytest.mark.parametrize(("gpu", "name"), cases(VARIED, ["llama3", *VARIED]), ids=str)
def test_a_model_may_leave_layers_on_the_cpu(gpu, name, tiny, record):
    measured = distance(gpu, tiny, name, gpu_layers=1, dtype="float32")
    assert record(f"KL, tiny models (worst), {gpu}, split, float32", measured) < LIMITS["float32"]


@pytest.mark.parametrize("gpu", GPUS, ids=str)
def test_a_model_may_leave_only_its_experts_on_the_cpu(gpu, tiny, record):
    measured = distance(gpu, tiny, "gpt-oss", gpu_expert_layers=0, dtype="float32")
    assert record(f"KL, tiny models (worst), {gpu}, split, float32", measured) < LIMITS["float32"]


def answer_together(gpu, tiny, name, **options):
    """Three requests in a batch of four. Returns the engine's counts, and the worst reply's KL."""
    folder, reference = tiny(name)
    # The first is long enough for a chunk to leave whole blocks behind the window, in scratch. Each
    # ends in the tokens that replies are drawn from, so drafts begin at once.
    start, reply = (TOKENS[:420], 40) if gpu.is_real else (TOKENS[:100], 16)
    tail = [0, 0, 0, 1, 0, 1, 1, 1]
    prompts = [start + tail, start + 2 * tail, TOKENS[-5:] + tail]
    options |= RECIPES[name].options
    result = gpu.replies(folder, prompts, chunk=len(start) + 16, reply=reply, **options)
    distances = []
    for prompt, one in zip(prompts, result["replies"], strict=True):
        assert one["tokens"][:-reply] == prompt
        expected = reference_logits(reference, one["tokens"][:-1])[-reply:]
        distances.append(kl_over_likeliest(expected, one["likeliest"]))
    for count in ("cached", "drafted", "accepted"):
        result[count] = sum(one[count] for one in result["replies"])
    return result, max(distances)


@pytest.mark.parametrize(
    ("gpu", "name"),
    cases(VARIED, RECIPES, GPUS + OPENCL_GPUS[-1:])
    + thorough_if(lambda _, name: name not in VARIED, cases(RECIPES, [], SYCL_GPUS)),
    ids=str,
)
def test_replies_agree_with_windows_scratch_reuse_drafts_and_padding_on(gpu, name, tiny, record):
    counts, measured = answer_together(gpu, tiny, name, drafts=3)
    assert record(f"KL, tiny models' replies (worst), {gpu}", measured) < LIMITS["auto"]
    assert 0 < counts["accepted"] < counts["drafted"]
    assert counts["graph_steps"] > 0 and counts["padded_rows"] > 0
    assert counts["cached"] > 0


@pytest.mark.parametrize(("gpu", "name"), cases(VARIED, ["llama3", *VARIED]), ids=str)
def test_replies_agree_when_steps_are_planned_ahead(gpu, name, tiny, record):
    counts, measured = answer_together(gpu, tiny, name, drafts=0)
    assert record(f"KL, tiny models' replies (worst), {gpu}", measured) < LIMITS["auto"]
    assert counts["overlapped_steps"] > 0 and counts["graph_steps"] > 0


@pytest.mark.parametrize(("gpu", "name"), cases(["qwen3.5-moe"], VARIED, GPUS + SYCL_GPUS), ids=str)
def test_replies_agree_when_the_model_is_split(gpu, name, tiny, record):
    counts, measured = answer_together(gpu, tiny, name, drafts=3, gpu_layers=1)
    assert record(f"KL, tiny models' replies (worst), {gpu}, split", measured) < LIMITS["auto"]
    assert 0 < counts["accepted"] < counts["drafted"]
