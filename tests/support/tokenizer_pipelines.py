"""Each model's tokenizer, rebuilt in Hugging Face's `tokenizers` from a real GGUF vocabulary."""

import functools
import json
import struct

import gguf
from locations import LLAMA_CPP, smollm2_folder
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors
from tokenizers import pre_tokenizers as pre

CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
OTHER = r" ?[^\s\p{L}\p{N}]+"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
PATTERNS = {
    "llama-bpe": [CONTRACTIONS, LEAD + r"\p{L}+", r"\p{N}{1,3}", OTHER + r"[\r\n]*"],
    "qwen2": [CONTRACTIONS, LEAD + r"\p{L}+", r"\p{N}", OTHER + r"[\r\n]*"],
    "qwen35": [CONTRACTIONS, LEAD + r"[\p{L}\p{M}]+", r"\p{N}", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"],
    "tekken": [f"{LEAD}{UPPER}*{LOWER}+", f"{LEAD}{UPPER}+{LOWER}*", r"\p{N}", OTHER + r"[\r\n/]*"],
    "gpt-4o": [
        f"{LEAD}{UPPER}*{LOWER}+{CONTRACTIONS}?",
        f"{LEAD}{UPPER}+{LOWER}*{CONTRACTIONS}?",
        r"\p{N}{1,3}",
        OTHER + r"[\r\n/]*",
    ],
}


def vocabulary_file(name):
    return LLAMA_CPP / "models" / f"ggml-vocab-{name}.gguf"


@functools.cache
def read_vocabulary(name):
    """The tokenizer.ggml keys of a real file. Quicker than gguf.GGUFReader."""
    data = vocabulary_file(name).read_bytes()
    offset = 16

    def read(kind):
        nonlocal offset
        if kind == gguf.GGUFValueType.STRING:
            size = read(gguf.GGUFValueType.UINT64)
            offset += size
            return data[offset - size : offset].decode()
        if kind == gguf.GGUFValueType.ARRAY:
            item = read(gguf.GGUFValueType.UINT32)
            return [read(item) for _ in range(read(gguf.GGUFValueType.UINT64))]
        layout = "<" + "BbHhIif?..Qqd"[kind]
        (value,) = struct.unpack_from(layout, data, offset)
        offset += struct.calcsize(layout)
        return value

    fields = {}
    for _ in range(read(gguf.GGUFValueType.UINT64)):
        key = read(gguf.GGUFValueType.STRING).removeprefix("tokenizer.ggml.")
        fields[key] = read(read(gguf.GGUFValueType.UINT32))
    return fields


def write_gguf(path, **fields):
    writer = gguf.GGUFWriter(path, "llama")
    for key, value in fields.items():
        if value is not None:
            writer.add_key_value(f"tokenizer.ggml.{key}", value, gguf.GGUFValueType.get_type(value))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def merges_from_scores(fields):
    """Every way to make each token from two, best score first, as transformers converts."""
    ids = {text: i for i, text in enumerate(fields["tokens"])}
    merges = [
        (-score, -len(text), -cut, text[:cut], text[cut:])
        for text, score in zip(fields["tokens"], fields["scores"], strict=True)
        for cut in range(1, len(text))
        if text[:cut] in ids and text[cut:] in ids
    ]
    return [merge[3:] for merge in sorted(merges)]


def from_vocabulary(name, rstrip=lambda text: False, **options):
    fields = read_vocabulary(name)
    tokens = [
        (text, i, kind)
        for i, (text, kind) in enumerate(zip(fields["tokens"], fields["token_type"], strict=True))
        if text != f"[PAD{i}]"
    ]
    if "merges" in fields:
        merges = [tuple(merge.split(" ")) for merge in fields["merges"]]
    else:
        merges = merges_from_scores(fields)
    tokenizer = Tokenizer(models.BPE({text: i for text, i, _ in tokens}, merges, **options))
    tokenizer.add_tokens(
        [
            AddedToken(text, special=kind != 4, normalized=False, rstrip=rstrip(text))
            for text, _, kind in tokens
            if kind in (2, 3, 4)
        ]
    )
    if fields.get("add_bos_token", name == "llama-bpe"):
        bos = fields["bos_token_id"]
        tokenizer.post_processor = processors.TemplateProcessing(
            single="B $A", special_tokens=[{"id": "B", "ids": [bos], "tokens": ["B"]}]
        )
    return tokenizer


def byte_level(vocabulary, pattern, nfc=False):
    tokenizer = from_vocabulary(vocabulary, ignore_merges=vocabulary == "llama-bpe")
    if nfc:
        tokenizer.normalizer = normalizers.NFC()
    regex = Regex("|".join([*PATTERNS[pattern], SPACES]))
    inverted = pattern == "gpt-4o"
    split = pre.Split(regex, "removed" if inverted else "isolated", invert=inverted)
    tokenizer.pre_tokenizer = pre.Sequence([split, pre.ByteLevel(False, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def sentencepiece(vocabulary, style, **options):
    tokenizer = from_vocabulary(
        vocabulary, unk_token="<unk>", fuse_unk=True, byte_fallback=True, **options
    )
    mark_spaces = normalizers.Replace(" ", "▁")
    decoding = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    if style == "gemma":
        tokenizer.normalizer = mark_spaces
        tokenizer.pre_tokenizer = pre.Split(" ", "merged_with_previous")
    elif style == "prepend":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), mark_spaces])
    else:
        tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme=style, split=False)
    if style != "gemma":
        decoding.append(decoders.Strip(" ", 1, 0))
    tokenizer.decoder = decoders.Sequence(decoding)
    return tokenizer


def phi3_strips(text):
    return text not in ("<unk>", "<s>", "<|endoftext|>")


# Each model's pipeline, over its real vocabulary. Tekken and GPT-4o borrow Llama 3's.
PIPELINES = {
    "smollm2": lambda: Tokenizer.from_file(str(smollm2_folder() / "tokenizer.json")),
    "llama-spm": lambda: sentencepiece("llama-spm", "prepend"),
    "mistral": lambda: sentencepiece("llama-spm", "first"),
    "phi-3": lambda: sentencepiece("phi-3", "prepend", rstrip=phi3_strips),
    "gemma-4": lambda: sentencepiece("gemma-4", "gemma"),
    "llama-bpe": lambda: byte_level("llama-bpe", "llama-bpe"),
    "qwen2": lambda: byte_level("qwen2", "qwen2", nfc=True),
    "qwen35-json": lambda: byte_level("qwen35", "qwen35", nfc=True),
    "qwen35": lambda: byte_level("qwen35", "qwen35"),
    "tekken": lambda: byte_level("llama-bpe", "tekken"),
    "gpt-4o": lambda: byte_level("llama-bpe", "gpt-4o"),
}


def save(reference, folder):
    reference.save(str(folder / "tokenizer.json"), pretty=False)
    return folder


def gguf_twin(name, reference, folder):
    if vocabulary_file(name).exists():
        return vocabulary_file(name)
    # From a GGUF, every piece gets a space and not only the first, and Qwen3.5 gets no NFC.
    if name in ("mistral", "qwen35-json"):
        return None
    if name == "smollm2":
        tokens = [reference.id_to_token(i) for i in range(reference.get_vocab_size())]
        added = reference.get_added_tokens_decoder()
        fields = {
            "tokens": tokens,
            "token_type": [3 if i in added else 1 for i in range(len(tokens))],
            "merges": [" ".join(m) for m in json.loads(reference.to_str())["model"]["merges"]],
            "pre": "smollm",
        }
    else:
        real = read_vocabulary("llama-bpe")
        fields = {key: real[key] for key in ("tokens", "token_type", "merges", "bos_token_id")}
        fields |= {"pre": name, "add_bos_token": True}
    return write_gguf(folder / "vocabulary.gguf", model="gpt2", **fields)
