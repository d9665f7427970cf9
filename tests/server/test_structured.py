"""Structured output from a real server, written by a model that knows nothing of JSON."""

import contextlib
import http.client
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import openai
import pytest
from locations import LLAMA_CPP
from schemas import Cat, Owner, closed_object
from serving import serve, wait_for

CHAT = "/v1/chat/completions"
MESSAGES = [{"role": "user", "content": "Describe someone and their pet."}]
OWNER = Owner.model_json_schema()


def of_schema(schema):
    return {
        "response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
    }


def request(**fields):
    return {
        "model": "m",
        "messages": MESSAGES,
        "temperature": 1,
        "seed": 1,
        "max_tokens": 300,
    } | fields


def choices(server, **fields):
    response = server.post(CHAT, json=request(**fields))
    assert response.status_code == 200, response.text
    return response.json()["choices"]


def whole_texts(server, **fields):
    """Those that the length limit did not cut."""
    made = choices(server, **fields)
    assert {choice["finish_reason"] for choice in made} <= {"stop", "length"}
    return [choice["message"]["content"] for choice in made if choice["finish_reason"] == "stop"]


def favouring(server, *texts):
    """A random model would seldom come to the end of a string by itself."""
    tokens = [server.post("/tokenize", json={"prompt": text}).json()["tokens"] for text in texts]
    return {"logit_bias": {str(token): 12 for (token,) in tokens}}


def test_200_samples_at_temperature_1_all_validate(quick_server, record):
    texts = [
        text
        for seed in (0, 1000)
        for text in whole_texts(quick_server, n=100, seed=seed, **of_schema(OWNER))
    ]
    record("schema-constrained samples cut by the length limit, of 200", 200 - len(texts))
    assert len(set(texts)) >= 180
    for text in texts:
        jsonschema.validate(json.loads(text), OWNER)


def test_the_openai_client_parses_into_a_pydantic_model(quick_server):
    with openai.OpenAI(base_url=f"{quick_server.url}/v1", api_key="none") as client:
        completion = client.chat.completions.parse(**request(), response_format=Cat)
    assert completion.choices[0].message.parsed.kind == "cat"


def test_json_object_gives_objects(quick_server):
    bias = favouring(quick_server, '"', "}", "]")
    texts = whole_texts(quick_server, n=20, response_format={"type": "json_object"}, **bias)
    assert len(texts) > 10
    assert all(isinstance(json.loads(text), dict) for text in texts)


def test_a_pattern_holds_in_chats_and_completions(quick_server):
    pattern = r"(Mr|Ms) [A-Z][a-zé]{2,9}, \d{2}"
    texts = whole_texts(quick_server, n=8, structured_outputs={"regex": pattern})
    body = {"prompt": "A name:", "n": 8, "max_tokens": 40, "structured_outputs": {"regex": pattern}}
    texts += [c["text"] for c in quick_server.post("/v1/completions", json=body).json()["choices"]]
    assert len(texts) == 16
    assert all(re.fullmatch(pattern, text) for text in texts)


def test_recursive_rules_hold(quick_server):
    rules = 'root ::= "(" root ")" | [0-9]'
    bias = favouring(quick_server, "(", "1")
    texts = whole_texts(quick_server, n=20, structured_outputs={"grammar": rules}, **bias)
    depths = [text.count("(") for text in texts]
    assert max(depths) > 1
    for text, depth in zip(texts, depths, strict=True):
        assert re.fullmatch(rf"\({{{depth}}}\d\){{{depth}}}", text)


ARGUMENTS = {
    "weather": closed_object(city={"type": "string", "maxLength": 12}, unit={"enum": ["C", "F"]}),
    "dice": closed_object(sides={"type": "integer", "minimum": 2, "maximum": 20}),
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": name, "parameters": schema}}
    for name, schema in ARGUMENTS.items()
]


@pytest.mark.parametrize("template", ["Qwen-Qwen2.5-7B-Instruct", "Qwen3-Coder"])
def test_tool_choice_forces_valid_calls(babbler, template):
    def names_called(**fields):
        made = choices(server, n=12, max_tokens=400, tools=TOOLS, **fields)
        whole = [choice["message"] for choice in made if choice["finish_reason"] != "length"]
        assert len(whole) > 6
        calls = [[call["function"] for call in message["tool_calls"]] for message in whole]
        for call in sum(calls, []):
            jsonschema.validate(json.loads(call["arguments"]), ARGUMENTS[call["name"]])
        assert not any(message["content"] for message in whole)
        return {tuple(call["name"] for call in reply) for reply in calls}

    with serve(
        babbler, "--chat-template", LLAMA_CPP / f"models/templates/{template}.jinja"
    ) as server:
        assert set(sum(names_called(tool_choice="required"), ())) == set(ARGUMENTS)
        single = names_called(tool_choice="required", parallel_tool_calls=False)
        assert single == {("weather",), ("dice",)}
        named = {"type": "function", "function": {"name": "dice"}}
        assert names_called(tool_choice=named) == {("dice",)}


def test_speculation_changes_nothing(babbler):
    # The repeated keys make n-grams that the grammar allows, and the digits some that it does not.
    item = closed_object(the_same_long_key={"type": "integer", "minimum": 0, "maximum": 300})
    fields = of_schema({"type": "array", "items": item, "minItems": 8, "maxItems": 8})
    fields |= {"logprobs": True, "max_tokens": 600}
    with serve(babbler, "--speculate", "off") as plain, serve(babbler) as drafting:
        for sampling in ({"temperature": 0}, {"n": 3}):
            expected = choices(plain, **fields, **sampling)
            assert choices(drafting, **fields, **sampling) == expected
            assert {choice["finish_reason"] for choice in expected} == {"stop"}
        assert plain.metrics()["weft_drafted_tokens_total"] == 0
        metrics = drafting.metrics()
    assert metrics["weft_drafted_tokens_total"] > metrics["weft_accepted_tokens_total"] > 0


ENDLESS = {"type": "null", "allOf": [{"anyOf": [{"minimum": 0}, {"maximum": 9}]}] * 40}
HOSTILE = [
    (of_schema({"description": "x" * 300_000}), "bytes"),
    (of_schema({"$ref": "#"}), "circle"),
    (of_schema({"type": "array", "uniqueItems": True}), "uniqueItems"),
    ({"structured_outputs": {"regex": "(" * 5000}}, "nests"),
    ({"structured_outputs": {"grammar": "root ::= " + "(" * 50_000}}, "grammar"),
    ({"structured_outputs": {"grammar": "root ::= root"}}, "no token"),
]


def helpers(server):
    """The ids of the server's child processes."""
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{server.process.pid}\n" in status.read_text():
                found.append(status.parent.name)
    return found


def test_hostile_grammars_are_refused_while_a_stream_goes_on(long_babbler):
    endless = request(stream=True, ignore_eos=True, max_tokens=100_000)
    with serve(long_babbler) as server, server.client.stream("POST", CHAT, json=endless) as stream:
        events = (line for line in stream.iter_lines() if line.startswith("data:"))
        for fields, words in HOSTILE:
            response = server.post(CHAT, json=request(**fields))
            assert response.status_code == 400
            assert words in response.json()["error"]["message"]
            assert "error" not in json.loads(next(events)[5:])
        assert server.metrics()["vllm:num_requests_running"] == 1


def test_a_slow_grammar_holds_up_nobody_and_ends_when_its_client_leaves(quick_server):
    connection = http.client.HTTPConnection("127.0.0.1", quick_server.port)
    body = json.dumps(request(**of_schema(ENDLESS)))
    connection.request("POST", CHAT, body, {"Content-Type": "application/json"})
    slow = wait_for(lambda: helpers(quick_server), "the compiler to start")
    assert whole_texts(quick_server, structured_outputs={"regex": "quick"}) == ["quick"]
    assert helpers(quick_server) == slow
    connection.close()
    quick_server.wait_until_idle()
    wait_for(lambda: not helpers(quick_server), "the compiler to end")


def test_a_reply_that_grows_too_costly_fails_alone(quick_server):
    rules = "root ::= s s s\ns ::= s s s | s s | [a-z ]"
    costly = request(structured_outputs={"grammar": rules}, logit_bias={"2": -100})
    alone = choices(quick_server, **of_schema(OWNER))
    with ThreadPoolExecutor() as pool:
        failed = pool.submit(quick_server.post, CHAT, json=costly)
        while not failed.done():
            assert choices(quick_server, **of_schema(OWNER)) == alone
    assert failed.result().status_code == 400
    assert "too costly" in failed.result().json()["error"]["message"]
