"""Valid inputs for each target of the fuzzer."""

import json
import random

import gguf
import soak_requests
import tokenizer_pipelines
from api_requests import POSTS
from conversations import CONVERSATIONS
from gguf_converter import convert
from locations import LLAMA_CPP, ROOT
from ptx_statements import checked_statements
from snippets import SNIPPETS, as_template, must_fail
from tiny_models import RECIPES, save
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

FAMILIES = ["llama3", "phi4-mini-long", "gemma2", "gemma4-shared", "gpt-oss", "qwen3.5-moe"]
SAMPLE = "<s>The  théme's 12345\n\t世界 😀</s>"


def joined(*parts):
    return b"\n--8<--\n".join(part.encode() if isinstance(part, str) else part for part in parts)


def tiny_folders(scratch):
    for name in FAMILIES:
        save(RECIPES[name], scratch / name)
        yield scratch / name


def gguf_seeds(scratch):
    for folder in tiny_folders(scratch):
        path = convert(folder, folder / "tiny.gguf")
        # RoPE's factors come first, and may not be zeros.
        yield path.read_bytes()[: gguf.GGUFReader(path).data_offset + 256]


def safetensors_seeds(scratch):
    for folder in tiny_folders(scratch):
        data = (folder / "model.safetensors").read_bytes()
        header = data[8 : 8 + int.from_bytes(data[:8], "little")]
        config = json.dumps(json.loads((folder / "config.json").read_text()))
        yield joined(config, header)
    names = [name for name in json.loads(header) if name != "__metadata__"]
    index = {"weight_map": dict.fromkeys(names, "shard.safetensors")}
    yield joined(config, header, json.dumps(index))


def tokenizer_seeds(scratch):
    tokens = ["<unk>", "<s>", "</s>", "▁", "t", "h", "e", "th", "the", "▁the"]
    merges = [("t", "h"), ("th", "e"), ("▁", "the")]
    config = json.dumps({"bos_token": "<s>", "eos_token": "</s>", "chat_template": "{{ 1 }}"})
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    escapes = [f"<0x{byte:02X}>" for byte in range(256)]

    def built(extra, **options):
        vocabulary = {text: number for number, text in enumerate(dict.fromkeys(tokens + extra))}
        tokenizer = Tokenizer(models.BPE(vocabulary, merges, **options))
        tokenizer.add_special_tokens(tokens[:3])
        tokenizer.post_processor = processors.TemplateProcessing(
            single="<s> $A", special_tokens=[("<s>", 1)]
        )
        return tokenizer

    byte_level = built(alphabet)
    byte_level.normalizer = normalizers.NFC()
    pattern = Regex(r"\p{L}+|\p{N}{1,3}|\s+(?!\S)|\s+")
    byte_level.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Digits(True),
            pre_tokenizers.Split(pattern, "isolated"),
            pre_tokenizers.ByteLevel(False),
        ]
    )
    byte_level.decoder = decoders.ByteLevel()
    yield joined(SAMPLE, byte_level.to_str(), config)

    pieces = built(escapes, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    pieces.normalizer = normalizers.Replace(" ", "▁")
    pieces.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    pieces.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    yield joined(SAMPLE, pieces.to_str(), config)

    kinds = [2, 3, 3] + [1] * 7
    letters = [letter for letter in alphabet if letter not in tokens]
    for fields in (
        {"model": "llama", "tokens": tokens + escapes, "token_type": kinds + [6] * 256}
        | {"scores": [-float(number) for number in range(266)]},
        {"model": "gpt2", "tokens": tokens + letters, "token_type": kinds + [1] * len(letters)}
        | {"merges": [" ".join(pair) for pair in merges], "pre": "qwen2"},
    ):
        path = tokenizer_pipelines.write_gguf(scratch / "words.gguf", bos_token_id=1, **fields)
        yield joined(SAMPLE, path.read_bytes())


def jinja_seeds(_):
    for name in ["Qwen-Qwen3-0.6B", "Qwen3-Coder", "meta-llama-Llama-3.1-8B-Instruct"]:
        yield (LLAMA_CPP / f"models/templates/{name}.jinja").read_bytes()
    for snippet in SNIPPETS:
        if not must_fail(snippet) and "messages" not in snippet and "data" not in snippet:
            yield as_template(snippet).encode()


def tool_calls_seeds(_):
    values = '{"a": "é\\u00e9\\"", "b": [1.5, {"c": null}]}'
    call = f'{{"name": "f", "arguments": {values}}}'
    parameter = "<parameter={}>\n{}\n</parameter>\n".format
    xml = f"<function=f>\n{parameter('a', 'é')}{parameter('b', '[1]')}</function>"
    # In the order of CallSyntax.
    replies = [
        "Plain, until STOP.",
        f"<tool_call>\n{call}\n</tool_call>",
        f"<tool_call>\n{xml}\n</tool_call>",
        "<|python_tag|>" + call.replace("arguments", "parameters"),
        f"[TOOL_CALLS][{call}, {call}]",
        f"[TOOL_CALLS]f[CALL_ID]abcdefghi[ARGS]{values}",
        f"<|tool_call|>[{call}]<|/tool_call|>",
        '<|tool_call>call:f{a:<|"|>é<|"|>,b:[1,{c:true}]}<tool_call|>',
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
        f"<|channel|>commentary to=functions.f <|constrain|>json<|message|>{values}",
    ]
    for syntax, reply in enumerate(replies):
        yield bytes([syntax, 0]) + reply.encode()
        yield bytes([syntax, 16]) + f"<think>\nHm.\n</think>\n\n{reply}".encode()


def configuration_seeds(_):
    yield from (path.read_bytes() for path in sorted(ROOT.glob("examples/*.yaml")))
    yield b"max_batch_size: &n 4\ncuda_graph_config: {<<: {enable_padding: on}, batch_sizes: [*n]}"


def request_seeds(_):
    rng = random.Random(1)
    bodies = list(POSTS.items())
    for path, make in soak_requests.MAKERS.items():
        bodies += [(path, make(rng, 16) | {"stream": turn % 2 == 0}) for turn in range(12)]
    for name in ("tool call", "content parts"):
        chat = json.loads(json.dumps(CONVERSATIONS[name], ensure_ascii=False).replace("§", ""))
        bodies.append(("/v1/chat/completions", chat))
    use = {"type": "tool_use", "id": "c", "name": "f", "input": {"a": 1}}
    turns = ["Hi", [use], [{"type": "tool_result", "tool_use_id": "c", "content": "21"}]]
    roles = ["user", "assistant", "user"]
    messages = [{"role": role, "content": turn} for role, turn in zip(roles, turns, strict=True)]
    bodies.append(("/v1/messages", {"messages": messages, "max_tokens": 2}))
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "21"},
    ]
    bodies.append(("/v1/responses", {"input": items}))
    for path, body in bodies:
        yield joined(path, json.dumps({"model": "m"} | body, ensure_ascii=False))


def ptx_seeds(scratch):
    statements = checked_statements(scratch)
    for line in random.Random(1).sample(statements, 400):
        yield line.encode()


SEEDS = {
    "gguf": gguf_seeds,
    "safetensors": safetensors_seeds,
    "tokenizer": tokenizer_seeds,
    "jinja": jinja_seeds,
    "tool_calls": tool_calls_seeds,
    "configuration": configuration_seeds,
    "request": request_seeds,
    "ptx": ptx_seeds,
}
