"""Two replicas behind the real vllm-router, all on loopback."""

import contextlib
import random
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2
import openai
import pytest
from serving import PATIENCE, serve, wait_for
from transformers import AutoTokenizer

KEY = "sesame"
MESSAGES = [{"role": "user", "content": "Grüße"}]


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in held]


@contextlib.contextmanager
def route(replicas, policy):
    """Starts a router, and yields a client of it."""
    port, metrics_port = free_ports(2)
    flags = (
        f"--host 127.0.0.1 --port {port} --prometheus-host 127.0.0.1 "
        f"--prometheus-port {metrics_port} --policy {policy} --api-key {KEY} "
        f"--cb-failure-threshold 2 --worker-urls {' '.join(replica.url for replica in replicas)}"
    )
    with tempfile.NamedTemporaryFile() as log, httpx2.Client(trust_env=False) as http:
        command = [Path(sys.executable).with_name("vllm-router"), *flags.split()]
        # With an empty environment it finds no proxy, and no service to check keys with.
        process = subprocess.Popen(command, stdout=log, stderr=log, env={})

        def is_ready():
            assert process.poll() is None, Path(log.name).read_text()
            with contextlib.suppress(httpx2.TransportError):
                return http.get(f"http://127.0.0.1:{port}/health").is_success

        try:
            wait_for(is_ready, "the router to listen")
            url = f"http://127.0.0.1:{port}/v1"
            yield openai.OpenAI(
                base_url=url, api_key=KEY, http_client=http, max_retries=0, timeout=PATIENCE
            )
        finally:
            process.kill()
            process.wait()


@pytest.fixture
def replicas(babbler):
    with serve(babbler, "--api-key", KEY) as first, serve(babbler, "--api-key", KEY) as second:
        yield first, second


def document(seed):
    return " ".join(map(str, random.Random(seed).choices(range(1000), k=100)))


def chat(client, text, **options):
    messages = [{"role": "user", "content": text}]
    options = {"max_tokens": 4, "temperature": 1, "seed": 1} | options
    return client.chat.completions.create(model="any", messages=messages, **options)


def chat_hits(client, text):
    usage = chat(client, text).usage
    return usage.prompt_tokens_details.cached_tokens > 0.9 * usage.prompt_tokens


def response_hits(client, text):
    usage = client.responses.create(model="any", input=text, max_output_tokens=16).usage
    return usage.input_tokens_details.cached_tokens > 0.9 * usage.input_tokens


def give_each_a_document(client, replicas, ask):
    """Returns the replica that the router likes best, of two that are idle.

    A new prompt goes to the least busy replica, so that one is kept busy for a moment.
    """

    def have_worked():
        return [one for one in replicas if one.metrics()["weft_prompt_tokens_total"]]

    endless = {"n": 64, "max_tokens": 1500, "extra_body": {"ignore_eos": True}}
    with chat(client, document("filler"), stream=True, **endless):
        (favourite,) = wait_for(have_worked, "a replica to begin")
        assert not ask(client, document(1))
    assert len(have_worked()) == 2
    favourite.wait_until_idle()
    assert not ask(client, document(0))
    return favourite


@pytest.mark.parametrize("ask", [chat_hits, response_hits])
@pytest.mark.parametrize(("policy", "misses"), [("cache_aware", 0), ("round_robin", 2)])
def test_only_cache_aware_routing_always_finds_the_prefix(replicas, policy, misses, ask):
    with route(replicas, policy) as client:
        give_each_a_document(client, replicas, ask)
        seeds = [0, 0, 1, 1, 0, 1, 1, 0]
        hits = [ask(client, f"{document(seed)} Part {turn}?") for turn, seed in enumerate(seeds)]
    assert hits.count(False) == misses


def test_requests_succeed_after_a_replica_is_killed(replicas):
    with route(replicas, "cache_aware") as client:
        favourite = give_each_a_document(client, replicas, chat_hits)
        before = [chat(client, document(seed)).choices for seed in (0, 1)]
        favourite.process.kill()
        favourite.process.wait()
        for _ in range(3):
            assert [chat(client, document(seed)).choices for seed in (0, 1)] == before
        # A client's mistakes must not count against the replica that is left.
        for _ in range(3):
            with pytest.raises(openai.BadRequestError, match="too long"):
                chat(client, document(0) * 30)
        assert all(chat_hits(client, f"{document(seed)} Again?") for seed in (0, 1))


def test_each_api_passes_through_the_router(replicas):
    with route(replicas, "cache_aware") as client:
        for path, body, kind in [
            ("/completions", {"prompt": "Hi", "max_tokens": 3}, "text_completion"),
            ("/responses", {"input": "Hi", "max_output_tokens": 16}, "response"),
            ("/messages", {"messages": MESSAGES, "max_tokens": 3}, "message"),
        ]:
            answer = client.post(path, body=body | {"model": "any"}, cast_to=object)
            assert answer.get("object", answer.get("type")) == kind


def test_the_tokens_that_a_router_asks_for_are_those_of_transformers(quick_server, babbler):
    tokenizer = AutoTokenizer.from_pretrained(babbler)
    tokens = tokenizer.apply_chat_template(MESSAGES, add_generation_prompt=True, return_dict=False)

    def render(route, **body):
        return quick_server.post(f"/v1/{route}/render", json=body).json()

    assert render("chat/completions", messages=MESSAGES, stream=True) == {"token_ids": tokens}
    assert render("responses", input="Grüße") == {"token_ids": tokens}
    prompts = ["One", "And two"]
    expected = [{"token_ids": tokenizer.encode(prompt)} for prompt in prompts]
    assert render("completions", prompt=prompts) == expected
