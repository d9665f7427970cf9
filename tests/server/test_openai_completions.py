"""/v1/completions, through the official client."""

import openai
import pytest
import torch
from api_clients import ReferenceText, events, openai_client
from logits import load_reference
from serving import serve

ROUTE = "/v1/completions"
SEEDED = {"model": "m", "max_tokens": 5, "seed": 3, "temperature": 1}
COLUMNS = ["tokens", "token_logprobs", "top_logprobs", "text_offset"]

# The client has given up on this route, which evaluation harnesses still use.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")


# The client's types lack the nulls that OpenAI itself sends in streams and with echo.
def completions(server, strict=False):
    return openai_client(server, strict).completions


def test_a_model_completes_streamed_and_not(talker):
    server, _, word = talker
    request = {"model": "m", "prompt": "The capital of France is", "temperature": 0, "stop": "."}
    whole = completions(server, strict=True).create(**request, logprobs=1).choices[0]
    assert word in whole.text
    assert "." not in whole.text
    chunks = [chunk.choices[0] for chunk in completions(server).create(**request, stream=True)]
    assert "".join(chunk.text for chunk in chunks) == whole.text
    assert chunks[-1].finish_reason == whole.finish_reason


@pytest.mark.parametrize("name", ["smollm2", "babbler"])
def test_echo_scores_a_prompt_as_transformers_does(request, name, record):
    model = request.getfixturevalue(name)
    prompt = "Grüße aus Zürich! The capital of France is Paris."
    tokens = ReferenceText(model).encode(prompt)
    with torch.no_grad():
        expected = load_reference(model)(torch.tensor([tokens])).logits[0].log_softmax(-1)[:-1]
    with serve(model, "--dtype", "float32") as server:
        fields = {"model": "m", "prompt": prompt, "echo": True, "logprobs": 2, "max_tokens": 0}
        answer, again = (completions(server).create(**fields) for _ in range(2))
    assert again.choices == answer.choices  # The cache has the prompt, but not its scores.
    assert (answer.choices[0].text, answer.usage.completion_tokens) == (prompt, 0)
    scores = answer.choices[0].logprobs
    assert (scores.token_logprobs[0], scores.top_logprobs[0]) == (None, None)
    chosen = expected[range(len(expected)), tokens[1:]]
    error = (torch.tensor(scores.token_logprobs[1:]) - chosen).abs().max().item()
    assert record(f"{name}, echoed log probabilities: largest error", error) < 1e-3
    likeliest = torch.tensor([list(top.values())[:2] for top in scores.top_logprobs[1:]])
    assert torch.allclose(likeliest, expected.topk(2).values, atol=1e-3)


def test_offsets_count_characters_and_streams_join_to_the_whole(quick_server, plain_text):
    prompt = 'é 🦉 "a"\\\t\x00\u2028<|im_end|>' * 3
    request = SEEDED | {"prompt": prompt, "echo": True, "logprobs": 2}
    request["logit_bias"] = {str(plain_text.encode(" cat")[0]): 100}
    whole = quick_server.post(ROUTE, json=request).json()["choices"][0]
    assert whole["text"] == prompt + " cat" * 5
    scores = whole["logprobs"]
    starts = [start for start, _ in plain_text.tokenizer.encode(whole["text"]).offsets]
    assert scores["text_offset"] == starts
    assert any(token.startswith("bytes:") for token in scores["tokens"])
    rows = zip(*(scores[column][1:] for column in COLUMNS[:3]), strict=True)
    assert all(top[token] == logprob for token, logprob, top in rows)

    *chunks, _ = events(quick_server.post(ROUTE, json=request | {"stream": True}))
    parts = [chunk["choices"][0] for chunk in chunks]
    assert "".join(part["text"] for part in parts) == whole["text"]
    for column in COLUMNS:
        assert [item for part in parts for item in part["logprobs"][column]] == scores[column]


def test_prompts_come_as_texts_or_ids_and_alone_or_in_lists(quick_server, plain_text):
    def texts(prompt, **fields):
        answer = completions(quick_server, True).create(**SEEDED | fields, prompt=prompt, echo=True)
        assert [choice.index for choice in answer.choices] == list(range(len(answer.choices)))
        return [choice.text for choice in answer.choices], answer.usage

    prompts = ["One fish", "Two red fish"]
    ids = [plain_text.encode(prompt) for prompt in prompts]
    alone = [texts(prompt, seed=seed)[0][0] for prompt in prompts for seed in [3, 4]]
    assert texts(ids[1])[0] == [alone[2]]
    for batch in [prompts, ids]:
        together, usage = texts(batch, n=2)
        assert together == alone
        assert (usage.prompt_tokens, usage.completion_tokens) == (len(ids[0] + ids[1]), 20)


def test_the_default_length_is_16_and_null_is_no_limit(quick_server):
    request = {"prompt": [500] * 2020, "ignore_eos": True}
    for fields, length in [({}, 16), ({"max_tokens": None}, 28)]:
        usage = quick_server.post(ROUTE, json=request | fields).json()["usage"]
        assert usage["completion_tokens"] == length


def test_a_prompt_one_token_over_the_context_is_told_both_counts(quick_server):
    with pytest.raises(openai.BadRequestError, match="2049.*2048") as refused:
        completions(quick_server).create(model="m", prompt=[500] * 2049)
    assert refused.value.code == "context_length_exceeded"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"prompt": ""}, "empty"),
        ({"prompt": []}, "empty"),
        ({"prompt": ["a", ""]}, "empty"),
        ({"prompt": None}, "prompt is missing"),
        ({"prompt": 5}, "prompt is 5"),
        ({"prompt": [5, "a"]}, "token id in prompt"),
        ({"prompt": [-1]}, "token -1"),
        ({"prompt": ["a"] * 129}, "at most 128 prompts"),
        ({"suffix": "b"}, "suffix"),
        ({"logprobs": 10_000}, "logprobs is 10000"),
        ({"top_p": 2}, "top_p is 2"),
    ],
)
def test_a_bad_request_is_refused_and_the_server_lives(quick_server, fields, words):
    with pytest.raises(openai.BadRequestError, match=words):
        completions(quick_server).create(**SEEDED, prompt="a", extra_body=fields)
    assert completions(quick_server).create(**SEEDED, prompt="a").usage.completion_tokens == 5
