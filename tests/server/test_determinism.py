"""What else the server is doing never changes a reply."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from chat_tokenizer import VOCABULARY, save_chat_tokenizer
from serving import serve
from tiny_models import Recipe, save

TOPICS = ["tides", "bees", "the Moon", "bread", "glaciers", "chess", "rain", "violins"]
SYSTEM = "You are a patient teacher. Answer in plain words, and give one example each time."


def question(number):
    """Greedy and seeded by turns, of several lengths, half of them with a shared prefix."""
    text = f"Question {number}: tell me about {', '.join(TOPICS[number % 8 :])}."
    system = [{"role": "system", "content": SYSTEM}] if number % 4 < 2 else []
    seeded = {"temperature": 1.0, "top_p": 0.95, "presence_penalty": 0.5, "seed": number}
    return {
        "messages": [*system, {"role": "user", "content": text}],
        "max_tokens": 6 + number % 7,
        "logprobs": True,
        "top_logprobs": 3,
        **(seeded if number % 2 else {"temperature": 0}),
    }


def ask(server, body, stream=False):
    """The text, and each token's log probabilities as they were written."""
    response = server.post("/v1/chat/completions", json=body | {"stream": stream})
    assert response.status_code == 200, response.text
    if not stream:
        choice = response.json()["choices"][0]
        return choice["message"]["content"], choice["logprobs"]["content"]
    lines = [line for line in response.text.split("\n") if line.startswith("data: {")]
    choices = [json.loads(line.removeprefix("data: "))["choices"][0] for line in lines]
    text = "".join(choice["delta"].get("content") or "" for choice in choices)
    return text, [entry for c in choices if c.get("logprobs") for entry in c["logprobs"]["content"]]


def ask_at_once(server, bodies):
    with ThreadPoolExecutor(len(bodies)) as pool:
        streams = [number % 3 == 0 for number in range(len(bodies))]
        return list(pool.map(ask, [server] * len(bodies), bodies, streams))


@pytest.fixture(params=[pytest.param("smollm2", marks=pytest.mark.thorough), "babbler"])
def model(request):
    return request.getfixturevalue(request.param)


def test_32_requests_at_once_get_what_each_gets_alone(model):
    bodies = [question(number) for number in range(32)]
    with serve(model, "--no-prefix-reuse", "--speculate", "off") as plain:
        alone = [ask(plain, body) for body in bodies]
    assert all(len(entries) > 1 for _, entries in alone)

    with serve(model, "--threads", 2, "--max-num-tokens", 96) as busy:
        assert ask_at_once(busy, bodies) == alone
        metrics = busy.metrics()
    # They did share steps and pages.
    assert metrics["weft_steps_total"] < metrics["weft_generated_tokens_total"] / 2
    assert metrics["weft_cached_tokens_total"] > 0


def test_one_greedy_prompt_on_eight_connections(quick_server):
    body = question(0) | {"max_tokens": 40}
    alone = ask(quick_server, body | {"cache_salt": "alone"})
    assert ask_at_once(quick_server, [body] * 8) == [alone] * 8


@pytest.fixture
def windowed(tmp_path):
    """A full layer, and one with a window of 21 tokens."""
    settings = {"vocab_size": VOCABULARY, "hidden_size": 64, "tie_word_embeddings": True}
    window = {"use_sliding_window": True, "sliding_window": 21, "max_window_layers": 1}
    save(Recipe("qwen2", settings | window), tmp_path, torch.bfloat16)
    save_chat_tokenizer(tmp_path)
    return tmp_path


def test_a_prompt_longer_than_the_window_is_computed_once(windowed):
    body = {"prompt": list(range(100, 400)), "max_tokens": 50, "temperature": 0, "logprobs": 1}
    with serve(windowed) as server:
        first, second = (server.post("/v1/completions", json=body).json() for _ in range(2))
        metrics = server.metrics()
    assert second["choices"] == first["choices"]
    assert first["usage"]["prompt_tokens_details"]["cached_tokens"] == 0
    assert second["usage"]["prompt_tokens_details"]["cached_tokens"] >= 300 - 32
    full = metrics['weft_cache_pages{group="0",kind="full",state="cached"}']
    assert 0 < metrics['weft_cache_pages{group="1",kind="window 21",state="cached"}'] < full
