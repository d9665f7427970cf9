"""The routes that are no part of a chat: models, tokens, metrics, and starting up."""

import socket

import anthropic
import openai
import pytest
from command_line import refusal, weft
from serving import serve, wait_for
from transformers import AutoTokenizer

CHAT = [{"role": "user", "content": "Grüße, 世界!"}]


@pytest.fixture(scope="module")
def tokenizer(babbler):
    return AutoTokenizer.from_pretrained(babbler)


def test_health_and_version(quick_server):
    assert quick_server.get("/health").json() == {"status": "ok"}
    assert quick_server.client.head("/health").status_code == 200
    assert quick_server.get("/version").json() == {"version": weft("--version").out.split()[1]}


def test_a_wrong_path_or_method_is_named(quick_server):
    missing = quick_server.post("/v1/embeddings", json={})
    assert missing.status_code == 404
    assert "/v1/embeddings" in missing.json()["error"]["message"]
    wrong = quick_server.get("/v1/messages")
    assert (wrong.status_code, wrong.headers["allow"]) == (405, "POST")
    assert wrong.json()["type"] == "error"


@pytest.mark.filterwarnings("ignore:deprecated")  # The client says so of completions.
def test_a_served_name_is_listed_and_required(babbler):
    name = 'team/my "model"'
    with serve(babbler, "--served-model-name", name, config={"max_seq_len": 300}) as server:
        client = openai.OpenAI(base_url=server.url + "/v1", api_key="-", max_retries=0)
        assert [(model.id, model.max_model_len) for model in client.models.list()] == [(name, 300)]
        assert client.models.retrieve(name).id == name
        other = anthropic.Anthropic(base_url=server.url, api_key="-", max_retries=0)
        assert [model.id for model in other.models.list()] == [name]
        assert client.completions.create(model=name, prompt="Hi", max_tokens=1).model == name
        with pytest.raises(openai.NotFoundError, match="gpt-4o"):
            client.completions.create(model="gpt-4o", prompt="Hi", max_tokens=1)
        with pytest.raises(openai.NotFoundError):
            client.models.retrieve("gpt-4o")


def test_tokenize_and_detokenize_agree_with_transformers(quick_server, tokenizer):
    for text in ["", "Grüße, 世界!<|im_end|>"]:
        tokens = tokenizer.encode(text)
        answer = quick_server.post("/tokenize", json={"prompt": text}).json()
        assert answer == {"count": len(tokens), "max_model_len": 2048, "tokens": tokens}
        assert quick_server.post("/detokenize", json={"tokens": tokens}).json() == {"prompt": text}
    chat = tokenizer.apply_chat_template(CHAT, add_generation_prompt=True, return_dict=False)
    assert quick_server.post("/tokenize", json={"messages": CHAT}).json()["tokens"] == chat
    outside = quick_server.post("/detokenize", json={"tokens": [49152]})
    assert outside.status_code == 400
    assert "49152" in outside.json()["error"]["message"]


def test_a_template_from_a_file_replaces_the_models(babbler, tokenizer, tmp_path):
    (tmp_path / "chat.jinja").write_text("{% for m in messages %}Q: {{ m.content }}{% endfor %}")
    with serve(babbler, "--chat-template", tmp_path / "chat.jinja") as server:
        tokens = server.post("/tokenize", json={"messages": CHAT}).json()["tokens"]
    assert tokens == tokenizer.encode("Q: " + CHAT[0]["content"])


def test_metrics_add_up_to_what_clients_were_told(babbler):
    # A reply of one token, over and over, which drafts guess well.
    body = {"prompt": list(range(100, 200)), "max_tokens": 30, "logit_bias": {"500": 100}, "n": 2}
    with serve(babbler) as server:
        usages = [server.post("/v1/completions", json=body).json()["usage"] for _ in range(2)]
        metrics = server.metrics()
    cached = usages[1]["prompt_tokens_details"]["cached_tokens"]
    assert cached > 0
    expected = {
        "weft_prompt_tokens_total": 200,
        "weft_cached_tokens_total": cached,
        "weft_generated_tokens_total": 120,
        'weft_replies_total{finish="length"}': 4,
        'weft_http_responses_total{status="200"}': 2,
        "weft_time_to_first_token_seconds_count": 4,
        "weft_inter_token_seconds_count": 116,
        "weft_request_seconds_count": 4,
        "vllm:num_requests_running": 0,
        "vllm:num_requests_waiting": 0,
        "vllm:kv_cache_usage_perc": 0,
    }
    assert {name: metrics[name] for name in expected} == expected
    assert 0 < metrics["weft_accepted_tokens_total"] <= metrics["weft_drafted_tokens_total"]


def test_the_gauges_for_routers_show_the_load(long_babbler):
    body = {"prompt": "Once", "max_tokens": 100_000, "ignore_eos": True, "n": 5, "stream": True}
    with serve(long_babbler, "--max-batch-size", 2) as server:
        with server.client.stream("POST", "/v1/completions", json=body):
            wait_for(lambda: server.metrics()["vllm:num_requests_running"] == 2, "two to run")
            metrics = server.metrics()
        assert metrics["vllm:num_requests_waiting"] == 3
        assert 0 < metrics["vllm:kv_cache_usage_perc"] < 1


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"n": 65, "prompt": ["a", "b"]}, "is 130"),
        ({"stop": ["x" * 1025]}, "1025 bytes"),
        ({"stop": list(map(str, range(65)))}, "65 strings"),
        ({"stop_token_ids": [49152]}, "token 49152"),
        ({"cache_salt": "x" * 1025}, "cache_salt"),
        ({"min_tokens": 2, "response_format": {"type": "json_object"}}, "min_tokens"),
    ],
)
def test_a_request_past_a_limit_is_told_which(quick_server, fields, words):
    response = quick_server.post("/v1/completions", json={"prompt": "a"} | fields)
    assert response.status_code == 400
    assert words in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--port", 70000], "--port is 70000"),
        (["--api-key", ""], "key is empty"),
        (["--max-queue", -1], "--max-queue is -1"),
        (["--port", 0, "--allow-origin", "example.com"], "like https://"),
        (["--port", 0, "--chat-template", "absent.jinja"], "absent.jinja"),
        (["--extra_llm_api_options", "absent.yaml"], "absent.yaml"),
    ],
)
def test_a_bad_flag_is_named(babbler, flags, words):
    assert words in refusal("serve", babbler, *flags)


def test_a_busy_port_shows_before_the_model_is_read():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in refusal("serve", "./no-such-model", "--port", port)
