"""A real model, SmolLM2-135M, against transformers in float32 and against itself."""

import functools
import math
import shutil

import pytest
import torch
from command_line import weft_json
from gguf_converter import convert
from locations import ROOT
from logits import LIMITS, load_reference, mean_kl, reference_logits, same_bits, weft_logits
from tokenizers import Tokenizer
from transformers import AutoTokenizer

TEXT = ROOT / "LICENSE"
QUESTION = "Why is the sky blue?"
EXACT_GREEDY = ["--dtype", "float32", "--temperature", 0]


@pytest.fixture(scope="module")
def reference(smollm2):
    return load_reference(smollm2)


@pytest.fixture(scope="module")
def tokenizer(smollm2):
    return AutoTokenizer.from_pretrained(smollm2)


@pytest.fixture(scope="module")
def tokens(smollm2):
    # AutoTokenizer would leave out the file's rule for digits.
    return Tokenizer.from_file(str(smollm2 / "tokenizer.json")).encode(TEXT.read_text()).ids[:512]


@pytest.fixture(scope="module")
def expected(reference, tokens):
    return reference_logits(reference, tokens)


@pytest.fixture(scope="module")
def files(smollm2, tmp_path_factory):
    folder = tmp_path_factory.mktemp("smollm2")
    yield {
        "safetensors": smollm2,
        "GGUF": convert(smollm2, folder / "BF16.gguf", "MOSTLY_BF16"),
        "Q8_0": convert(smollm2, folder / "Q8_0.gguf", "MOSTLY_Q8_0"),
    }
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def generate(reference, tokenizer):
    """The length of a chat's prompt, transformers' greedy reply, and the logits behind it."""

    @functools.cache
    def greedy(question, system=None, **settings):
        messages = [{"role": "system", "content": system}] if system else []
        messages.append({"role": "user", "content": question})
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        length = prompt["input_ids"].shape[1]
        wanted = {"output_logits": True, "return_dict_in_generate": True}
        out = reference.generate(**prompt, do_sample=False, max_new_tokens=32, **wanted, **settings)
        return length, out.sequences[0, length:].tolist(), torch.cat(out.logits)

    return greedy


@pytest.mark.parametrize("dtype", LIMITS)
@pytest.mark.parametrize("form", ["safetensors", "GGUF"])
def test_logits_agree_with_transformers(form, dtype, files, tokens, expected, record):
    distance = mean_kl(expected, weft_logits(files[form], tokens, dtype=dtype, threads=0))
    assert record(f"KL, SmolLM2-135M {form}, {dtype}", distance) < LIMITS[dtype]


@pytest.mark.parametrize("form", ["safetensors", "GGUF"])
@pytest.mark.parametrize(
    ("question", "system", "finish"),
    [(QUESTION, None, "length"), ("What is the capital of France?", "Answer briefly.", "stop")],
)
def test_a_greedy_chat_is_that_of_transformers(
    question, system, finish, form, files, generate, tokenizer
):
    length, reply, _ = generate(question, system)
    flags = ["--system", system] if system else []
    assert weft_json("run", files[form], "-p", question, "-n", 32, *flags, *EXACT_GREEDY) == {
        "text": tokenizer.decode(reply, skip_special_tokens=True),
        "tokens": reply,
        "finish_reason": finish,
        "prompt_tokens": length,
        "completion_tokens": len(reply),
    }


def test_the_repetition_penalty_is_that_of_transformers(smollm2, generate):
    _, reply, _ = generate(QUESTION, None, repetition_penalty=1.5)
    assert reply != generate(QUESTION, None)[1]
    flags = ["-n", 32, "--repetition-penalty", 1.5, *EXACT_GREEDY]
    assert weft_json("run", smollm2, "-p", QUESTION, *flags)["tokens"] == reply


def test_logprobs_are_those_of_transformers(smollm2, generate):
    _, reply, logits = generate(QUESTION, None)
    answer = weft_json("run", smollm2, "-p", QUESTION, "-n", 32, "--logprobs", 3, *EXACT_GREEDY)
    for entry, token, row in zip(answer["logprobs"], reply, logits.log_softmax(-1), strict=True):
        values, ids = row.topk(3)
        assert entry["token"] == token
        assert entry["logprob"] == pytest.approx(row[token].item(), abs=1e-3)
        assert [top["token"] for top in entry["top"]] == ids.tolist()
        assert [top["logprob"] for top in entry["top"]] == pytest.approx(values.tolist(), abs=1e-3)


def test_perplexity_scores_the_second_half_of_each_chunk(smollm2, reference, tokens, record):
    losses = []
    for chunk in torch.tensor(tokens[:480]).split(160):
        logits = reference_logits(reference, chunk.tolist()).double()
        losses.append(
            torch.nn.functional.cross_entropy(logits[80:-1], chunk[81:], reduction="none")
        )
    losses = torch.cat(losses)
    relative_error = losses.std().item() / len(losses) ** 0.5
    perplexity = record("perplexity, transformers", math.exp(losses.mean()))

    flags = ["--context", 160, "--chunks", 3, "--dtype", "float32"]
    scored = weft_json("perplexity", smollm2, "-f", TEXT, *flags)
    record("perplexity, Weft, float32", scored["perplexity"])
    assert scored == {
        "perplexity": pytest.approx(perplexity, rel=1e-4),
        "standard_error": pytest.approx(perplexity * relative_error, rel=1e-4),
        "scored_tokens": len(losses),
        "chunks": 3,
    }


# Most of its matrices are 576 wide, and stay at eight bits under q4_k.
@pytest.mark.parametrize(("quantize", "limit"), [("q8_0", 0.01), ("q4_0", 0.3), ("q4_k", 0.1)])
def test_quantizing_at_load_stays_close(quantize, limit, smollm2, tokens, expected, record):
    distance = mean_kl(expected, weft_logits(smollm2, tokens, quantize=quantize, threads=0))
    assert LIMITS["auto"] < record(f"KL, SmolLM2-135M, --quantize {quantize}", distance) < limit


@pytest.mark.parametrize(
    ("form", "fixed"),
    [
        ("safetensors", {}),
        pytest.param("safetensors", {"dtype": "float32"}, marks=pytest.mark.thorough),
        ("safetensors", {"quantize": "q4_0"}),
        pytest.param("safetensors", {"quantize": "q4_k"}, marks=pytest.mark.thorough),
        ("Q8_0", {}),
    ],
    ids=["bf16", "float32", "q4_0", "q4_k", "q8_0"],
)
def test_logits_keep_their_bits_however_they_are_run(form, fixed, files, tokens):
    run = functools.partial(weft_logits, files[form], **fixed)
    alone = run(tokens[:300], threads=1, chunk=300)
    ways = [
        (300, {"threads": 3, "chunk": 37, "neighbours": 3}),
        (24, {"threads": 2, "chunk": 1}),
        (24, {"threads": 2, "chunk": 2, "neighbours": 1, "max_seq_len": 128}),
    ]
    if "quantize" not in fixed:
        ways.append((100, {"threads": 2, "chunk": 64, "repack": 0}))
    for length, options in ways:
        assert same_bits(alone[:length], run(tokens[:length], **options)), options
