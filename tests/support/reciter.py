"""A model that always gives one reply, with reasoning, text and two calls, in Qwen3's format.

Each piece of the reply is a token of its own, and the weights are a table of what follows what.
"""

import json
import shutil

import torch
from locations import LLAMA_CPP
from tokenizers import AddedToken, Tokenizer
from transformers import LlamaConfig, LlamaForCausalLM

TEMPLATE = LLAMA_CPP / "models/templates/Qwen-Qwen3-0.6B.jinja"

REASONING = "First the sky, then a note."
TEXT = 'Looking up "Zürich" now.'
CALLS = [("weather", {"city": "Zürich"}), ("notes__save", {"input": "Line one\nline two"})]
REASONING_PIECES = ["<think>\nFirst the sky,", " then a note.", "\n</think>\n\n"]
PIECES = [
    *REASONING_PIECES,
    'Looking up "Zü',
    'rich" now.',
    '\n<tool_call>\n{"name": "wea',
    'ther", "arguments": {"city": ',
    '"Zürich"}}\n</tool_call>',
    '\n<tool_call>\n{"name": "notes__save", "arguments": {"input": "Line',
    " one\\nline",
    ' two"}}\n</tool_call>',
]
END = "<|im_end|>"


def save_reciter(babbler, folder):
    tokenizer = Tokenizer.from_file(str(babbler / "tokenizer.json"))
    tokenizer.add_tokens([AddedToken(piece, normalized=False) for piece in PIECES])
    tokenizer.save(str(folder / "tokenizer.json"))
    shutil.copy(babbler / "tokenizer_config.json", folder)
    script = [tokenizer.token_to_id(piece) for piece in [*PIECES, END]]

    config = LlamaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=1,
        max_position_embeddings=8192,
        tie_word_embeddings=False,
        eos_token_id=script[-1],
    )
    model = LlamaForCausalLM(config).requires_grad_(False)
    for name, weight in model.named_parameters():
        weight.fill_("norm" in name)
    # A token's embedding is the place in the script that comes after it.
    places = torch.zeros(config.vocab_size, dtype=torch.long)
    places[script[:-1]] = torch.arange(1, len(script))
    model.model.embed_tokens.weight[torch.arange(config.vocab_size), places] = 1
    model.lm_head.weight[script, torch.arange(len(script))] = 10
    model.save_pretrained(folder)
    return folder


def function(name, **properties):
    """A function's declaration, as Responses has it and chats nest it."""
    schema = {
        "type": "object",
        "properties": {key: {"type": kind} for key, kind in properties.items()},
        "required": list(properties),
    }
    return {"name": name, "description": f"Does {name}.", "parameters": schema}


FUNCTIONS = [function("weather", city="string"), function("notes__save", input="string")]


def chat_tools(functions=FUNCTIONS):
    return [{"type": "function", "function": declared} for declared in functions]


def responses_tools(functions=FUNCTIONS):
    return [{"type": "function", **declared} for declared in functions]


def anthropic_tools(functions=FUNCTIONS):
    return [
        {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]}
        for f in functions
    ]


def named_arguments(calls):
    return [(call.name, json.loads(call.arguments)) for call in calls]
