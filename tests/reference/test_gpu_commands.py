"""`weft run` and `weft serve` on a GPU, with a real tokenizer, against the CPU back end."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from command_line import weft
from gpus import GPUS, kl_over_likeliest
from locations import ROOT
from logits import mean_kl, weft_logits
from serving import serve
from tokenizers import Tokenizer

LIMIT = 1e-3  # Of the KL divergence from the CPU back end.
# A log probability that is off by this much would alone cost about as much as that.
LOGPROB_LIMIT = (2 * LIMIT) ** 0.5
SMALL_CACHE = {"kv_cache_config": {"max_tokens": 16384}}

each_gpu = pytest.mark.parametrize("gpu", GPUS, ids=str)


def encode(model, text):
    return Tokenizer.from_file(str(model / "tokenizer.json")).encode(text).ids


def chat_prompt(model, question):
    return encode(model, f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n")


@each_gpu
@pytest.mark.parametrize("split", [{}, {"gpu_layers": 1}], ids=["whole", "split"])
def test_teacher_forced_logits_are_those_of_the_cpu(gpu, split, babbler, record):
    tokens = encode(babbler, (ROOT / "LICENSE").read_text())[: 2000 if gpu.is_real else 12]
    distance = mean_kl(weft_logits(babbler, tokens), gpu.logits(babbler, tokens, **split))
    assert record(f"KL from the CPU, a real vocabulary, {gpu}", distance) < LIMIT


@each_gpu
@pytest.mark.parametrize("split", [[], ["--gpu-layers", 1]], ids=["whole", "split"])
def test_run_answers_as_the_cpu_would(gpu, split, babbler, tmp_path):
    length = 100 if gpu.is_real else 8
    config = SMALL_CACHE | ({} if gpu.is_real else {"speculative_config": None})
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    flags = ["--backend", gpu.backend, "--config", tmp_path / "config.yaml", *split]
    flags += ["-n", length, "--ignore-eos", "--logprobs", 100, "--json"]
    result = weft("run", babbler, "-p", "Why is the sky blue?", *flags, env=gpu.environment)
    gpu.assert_ran(result.err)

    reply = json.loads(result.out)
    tokens = chat_prompt(babbler, "Why is the sky blue?") + reply["tokens"]
    assert len(tokens) == reply["prompt_tokens"] + length
    likeliest = [[(x["token"], x["logprob"]) for x in one["top"]] for one in reply["logprobs"]]
    assert reply["tokens"] == [top[0][0] for top in likeliest]
    expected = weft_logits(babbler, tokens[:-1])[-length:]
    assert kl_over_likeliest(expected, likeliest) < LIMIT


def request(number, gpu):
    """Of several lengths, and by turns greedy, drawn with filters, and held to a pattern."""
    words = ["tides", "bees", "Moon", "bread", "glaciers", "chess", "rain", "violins"]
    repeats = 1 + number * 5 if gpu.is_real else 1
    ways = [
        {"temperature": 0, "ignore_eos": True},
        {"top_p": 0.9, "top_k": 40, "presence_penalty": 0.5, "seed": number, "ignore_eos": True},
        {"temperature": 0, "structured_outputs": {"regex": "( [a-z]+){100}"}},
    ]
    return {
        "prompt": f"{number}: " + " ".join(words[number % 8 :] * repeats),
        "max_tokens": 20 + number if gpu.is_real else 6,
        "logprobs": 5,
        **ways[number % 3],
    }


def complete(server, body):
    response = server.post("/v1/completions", json=body)
    assert response.status_code == 200, response.text
    return response.json()["choices"][0]


def compare_until_they_part(actual, expected):
    """Rounding may tip a close choice, and nothing after it compares. Returns the tokens before."""
    for index, (own, other) in enumerate(zip(actual["tokens"], expected["tokens"], strict=True)):
        best = [max(one["top_logprobs"][index].values()) for one in (actual, expected)]
        assert best[0] == pytest.approx(best[1], abs=LOGPROB_LIMIT)
        if own != other:
            return index
        chosen = [one["token_logprobs"][index] for one in (actual, expected)]
        assert chosen[0] == pytest.approx(chosen[1], abs=LOGPROB_LIMIT)
    return len(actual["tokens"])


@each_gpu
def test_concurrent_clients_get_what_the_cpu_gives_them(gpu, babbler):
    bodies = [request(number, gpu) for number in range(32 if gpu.is_real else 3)]
    with serve(babbler, "--backend", "cpu") as server:
        expected = [complete(server, body) for body in bodies]

    config = SMALL_CACHE | {"cuda_graph_config": {"enable_padding": True}}
    if not gpu.is_real:  # Each graph is a step at start-up.
        config |= {"max_batch_size": 4, "speculative_config": None}
    with serve(babbler, "--backend", gpu.backend, config=config, env=gpu.environment) as server:
        with ThreadPoolExecutor(len(bodies)) as pool:
            actual = list(pool.map(complete, [server] * len(bodies), bodies))
        metrics = server.metrics()
        gpu.assert_ran(server.log())

    alike = [
        compare_until_they_part(own["logprobs"], other["logprobs"])
        for own, other in zip(actual, expected, strict=True)
    ]
    for way in range(3):
        assert sum(alike[way::3]) > sum(body["max_tokens"] for body in bodies[way::3]) / 4
    assert all(re.fullmatch("( [a-z]+)+ ?", one["text"]) for one in actual[2::3])
    assert metrics["weft_graph_steps_total"] > 0
    assert metrics["weft_steps_total"] < metrics["weft_generated_tokens_total"]
