"""Runs `weft generate` on a list of requests."""

import json

from command_line import weft

# Three blocks and a little more.
LONG_PROMPT = list(range(1000, 1100))
SHORT = ["-n", 4, "--logprobs", 0]  # Log probabilities differ if one token of the prompt does.


def jsonl(*requests):
    return "".join(json.dumps(request, ensure_ascii=False) + "\n" for request in requests).encode()


def parse(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def generate(model, requests, *flags, **options):
    return parse(weft("generate", model, *SHORT, *flags, stdin=jsonl(*requests), **options).out)


def said(choice):
    return [choice[key] for key in ["text", "tokens", "logprobs", "finish_reason"]]
