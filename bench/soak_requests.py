"""The soak's mix of requests: every API and feature, some abandoned and some malformed."""

import json
import random
from dataclasses import dataclass
from enum import Enum
from typing import Any

Body = dict[str, Any]

# SmolLM2's own template has no tools. This one writes calls as Hermes and Qwen do.
TEMPLATE = """\
{% if tools %}<|im_start|>system
Call a tool with <tool_call>
{"name": ..., "arguments": ...}
</tool_call>. The tools: {{ tools | tojson }}<|im_end|>
{% endif %}
{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""

MAX_BODY_BYTES = 100_000
WORDS = ["river", "stone", "seven", "blue", "why", "does", "the", "été", "雨", "🙂", "<|im_end|>"]
PREAMBLES = ["", "Answer in a few words. " * 8, "You are a careful guide. " * 16]
JUNK: list[Any] = [None, True, -1, 0, 2**63, 1e300, "", "\0", [], [[]], [-1], {}, {"type": 1}]


class Fate(Enum):
    COMPLETED = "completed"
    CANCELLED = "cancelled"  # The client hangs up, at any point from its first byte on.
    MALFORMED = "malformed"  # It must be refused.
    GARBLED = "garbled"  # One value is junk. That may still be a valid request.


@dataclass(frozen=True)
class Request:
    path: str
    body: bytes
    fate: Fate
    streamed: bool


def _text(rng: random.Random) -> str:
    return rng.choice(PREAMBLES) + " ".join(rng.choices(WORDS, k=rng.randint(1, 30)))


def _schema(rng: random.Random) -> Body:
    """One of a few, or the grammar cache would still be filling when memory is compared."""
    name = f"field{rng.randrange(8)}"
    return {
        "type": "object",
        "properties": {name: {"enum": ["a", "b"]}, "sure": {"type": "boolean"}},
        "required": [name],
        "additionalProperties": False,
    }


def _sampling(rng: random.Random) -> Body:
    return rng.choice([{"temperature": 0}, {"temperature": 1}, {"temperature": 0.7, "top_p": 0.9}])


def _chat(rng: random.Random, tokens: int) -> Body:
    tools = [{"type": "function", "function": {"name": "look", "parameters": _schema(rng)}}]
    schema = {"name": "answer", "schema": _schema(rng)}
    features: list[Body] = [
        {},
        {"n": rng.randint(2, 4), "seed": rng.randrange(100)},
        {"logprobs": True, "top_logprobs": 5},
        {"stop": ["e", "the"], "presence_penalty": 1, "cache_salt": rng.choice(WORDS)},
        {"response_format": {"type": "json_object"}},
        {"response_format": {"type": "json_schema", "json_schema": schema}, "n": 2},
        {"tools": tools, "tool_choice": rng.choice(["auto", "required"])},
    ]
    messages = [{"role": "user", "content": _text(rng)}]
    return {"messages": messages, "max_tokens": tokens} | rng.choice(features)


def _completion(rng: random.Random, tokens: int) -> Body:
    features: list[Body] = [
        {"ignore_eos": True},
        {"prompt": [_text(rng), _text(rng)], "n": 2},
        {"prompt": rng.choices(range(10, 256), k=rng.randint(1, 200))},
        {"prompt": rng.choice(WORDS) * 3, "echo": True, "logprobs": 3},
        {"guided_regex": f"[a-z ]{{{rng.randint(1, 9)}}}[0-9]+"},
        {"guided_grammar": 'root ::= "(" root ")" | "x"'},
    ]
    return {"prompt": _text(rng), "max_tokens": tokens} | rng.choice(features)


def _response(rng: random.Random, tokens: int) -> Body:
    tools = [{"type": "function", "name": "look", "parameters": _schema(rng)}]
    features: list[Body] = [
        {"instructions": _text(rng), "store": False},
        {"text": {"format": {"type": "json_schema", "name": "answer", "schema": _schema(rng)}}},
        {"tools": tools, "tool_choice": rng.choice(["auto", "required"])},
    ]
    return {"input": _text(rng), "max_output_tokens": tokens} | rng.choice(features)


def _message(rng: random.Random, tokens: int) -> Body:
    tools = [{"name": "look", "input_schema": _schema(rng)}]
    features: list[Body] = [
        {"system": _text(rng), "top_k": 20},
        {"stop_sequences": ["a"]},
        {"tools": tools, "tool_choice": {"type": rng.choice(["auto", "any"])}},
    ]
    messages = [{"role": "user", "content": [{"type": "text", "text": _text(rng)}]}]
    return {"messages": messages, "max_tokens": tokens} | rng.choice(features)


MAKERS = {
    "/v1/chat/completions": _chat,
    "/v1/completions": _completion,
    "/v1/responses": _response,
    "/v1/messages": _message,
}


def _garble(rng: random.Random, value: Any) -> None:
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if value[key] and isinstance(value[key], dict | list) and rng.random() < 0.8:
        _garble(rng, value[key])
    else:
        value[key] = rng.choice(JUNK)


def _malform(rng: random.Random, body: Body) -> bytes:
    text = json.dumps(body).encode()
    field = next(name for name in ["messages", "prompt", "input"] if name in body)
    too_long = "long " * 5000
    overflow = [{"role": "user", "content": too_long}] if field == "messages" else too_long
    return rng.choice(
        [
            text[: rng.randrange(len(text))],
            text.replace(b'"', b'"\xff', 1),
            b"[" * 5000,
            rng.randbytes(100),
            text.ljust(MAX_BODY_BYTES + 1),
            json.dumps(body | {field: overflow}).encode(),
            json.dumps(body | {"temperature": -1}).encode(),
        ]
    )


def make_request(rng: random.Random, number: int) -> Request:
    """Of each twelve, two are cancelled, two are malformed and one is garbled."""
    odd = {
        0: Fate.CANCELLED,
        3: Fate.MALFORMED,
        6: Fate.CANCELLED,
        9: Fate.MALFORMED,
        11: Fate.GARBLED,
    }
    fate = odd.get(number % 12, Fate.COMPLETED)
    path = rng.choice(list(MAKERS))
    streamed = rng.random() < 0.5
    tokens = 300 if fate is Fate.CANCELLED else rng.choice([1, 2, 5, 10, 20, 80])
    body = {"model": "soak", "stream": streamed} | _sampling(rng) | MAKERS[path](rng, tokens)
    if fate is Fate.GARBLED:
        _garble(rng, body)
    sent = _malform(rng, body) if fate is Fate.MALFORMED else json.dumps(body).encode()
    return Request(path, sent, fate, streamed)
