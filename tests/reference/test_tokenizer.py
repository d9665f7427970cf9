"""The tokenizer against Hugging Face's `tokenizers`, and against llama.cpp's expected ids."""

import bisect
import itertools
import json
import random
import subprocess
import unicodedata

import pytest
from locations import BIN, DATA, smollm2_folder
from tokenizer_pipelines import (
    PIPELINES,
    from_vocabulary,
    gguf_twin,
    read_vocabulary,
    save,
    sentencepiece,
    vocabulary_file,
    write_gguf,
)
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers
from tokenizers import pre_tokenizers as pre

CORPUS = (DATA / "multilingual.txt").read_bytes().decode()
CHARACTERS = [chr(c) for c in range(0x110000) if not 0xD800 <= c < 0xE000]
# The planes in which Unicode has assigned anything, private use apart.
IN_USE = [c for c in CHARACTERS if c < "\U00034000" or "\U000e0000" <= c < "\U000e0200"]


def ask(path, requests):
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    # The limit only ends a run that has gone quadratic.
    done = subprocess.run(
        [BIN / "tokenizer_probe", path], input=lines.encode(), capture_output=True, timeout=300
    )
    if done.returncode != 0:
        raise RuntimeError(f"exit {done.returncode}: {done.stderr.decode()}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def encode(path, texts, **options):
    return ask(path, [{"encode": text, **options} for text in texts])


def ids_of(reference, text):
    return reference.encode(text, add_special_tokens=False).ids


def assert_same(inputs, actual, expected):
    wrong = [row for row in zip(inputs, actual, expected, strict=True) if row[1] != row[2]]
    if wrong:
        shortest = min(wrong, key=lambda row: len(row[0]))
        pytest.fail(f"{len(wrong)} differ; input, Weft, reference: {ascii(shortest)[:2000]}")


def random_texts(count, markers=()):
    rng = random.Random(1)
    words = CORPUS.split(" ")
    spaces = [c for c in CHARACTERS[:0x3001] if c.isspace()]
    makers = [
        lambda: rng.choice(words),
        lambda: rng.choice(CORPUS) * rng.choice([1, 1, 2, 5, 70]),
        lambda: " " * rng.randint(1, 3),
        lambda: rng.choice(spaces),
        lambda: rng.choice(["\n", "\r\n", "'s", "'LL", "a", "B", "7", "_", "▁"]),
        lambda: chr(rng.randrange(0x80)),
        lambda: chr(rng.randrange(0x300, 0x370)),
        lambda: chr(rng.randrange(0x3000)),
        lambda: rng.choice(IN_USE),
        lambda: rng.choice(markers or words),
        lambda: rng.choice(markers or words)[:-1],
    ]
    return ["".join(rng.choice(makers)() for _ in range(rng.randrange(12))) for _ in range(count)]


def sample_texts(reference, count=2000):
    added = reference.get_added_tokens_decoder()
    markers = [added[i].content for i in sorted(added)[:24]]
    return [CORPUS, *CORPUS.split("\n"), *random_texts(count, markers)]


@pytest.fixture(scope="module", params=PIPELINES)
def model(request, tmp_path_factory):
    """A reference, and the paths that Weft should read the same tokenizer from."""
    name = request.param
    reference = PIPELINES[name]()
    scratch = tmp_path_factory.mktemp(name)
    folder = smollm2_folder() if name == "smollm2" else save(reference, scratch)
    twin = gguf_twin(name, reference, scratch)
    return reference, [folder, twin] if twin else [folder]


def test_ids_equal_the_reference(model):
    reference, paths = model
    texts = sample_texts(reference)
    expected = [ids_of(reference, text) for text in texts]
    for path in paths:
        assert_same(texts, encode(path, texts), expected)


def test_bos_is_added_as_the_reference_does_but_never_twice(model):
    reference, paths = model
    expected = reference.encode("Hello").ids
    bos = "".join(map(reference.id_to_token, reference.encode("").ids))
    for path in paths:
        actual = encode(path, ["Hello", bos + "Hello"], add_special_tokens=True)
        assert actual == [expected, ids_of(reference, bos + "Hello")]


def test_untrusted_text_is_tokenized_as_if_there_were_no_control_tokens(model):
    reference, paths = model
    texts = sample_texts(reference, 500)
    reference.encode_special_tokens = True
    expected = [ids_of(reference, text) for text in texts]
    reference.encode_special_tokens = False
    requests = [{"marked": t, "untrusted": [[0, len(t.encode())]], "marks": []} for t in texts]
    for path in paths:
        assert_same(texts, [ids for ids, _ in ask(path, requests)], expected)
    assert_same(texts, encode(paths[0], texts, parse_control_tokens=False), expected)


def test_marks_fall_where_the_references_tokens_end(model):
    reference, paths = model
    added = reference.get_added_tokens_decoder()
    marker = added[min(added) + 1].content
    lines = CORPUS.split("\n")
    text = "".join(f"{line}{marker}" for line in lines if line.strip())
    encoding = reference.encode(text, add_special_tokens=False)
    ends = [end for _, end in encoding.offsets]
    byte_offsets = [0, *itertools.accumulate(len(c.encode()) for c in text)]
    # Both sides of each marker, and the end of each word that a space follows.
    edges = [
        i
        for i in range(1, len(text) + 1)
        if text.startswith(marker, i)
        or text.endswith(marker, 0, i)
        or (text[i] == " " and text[i - 1].isalnum())
    ]
    request = {"marked": text, "untrusted": [], "marks": [byte_offsets[i] for i in edges]}
    for path in paths:
        [[ids, offsets]] = ask(path, [request])
        assert ids == encoding.ids
        assert offsets == [bisect.bisect_right(ends, edge) for edge in edges]


def test_decoding_equals_the_reference(model):
    reference, paths = model
    rng = random.Random(2)
    size = reference.get_vocab_size()
    replies = [ids_of(reference, text) for text in sample_texts(reference, 300)]
    # Low ids are bytes, so these are full of broken characters.
    noise = [rng.choices(range(rng.choice([500, size + 9])), k=6) for _ in range(2000)]
    sequences = [*replies, *noise, list(range(size))]
    decoded = [reference.decode(ids, skip_special_tokens=False) for ids in sequences]
    streamed = [reference.decode(ids, skip_special_tokens=True) for ids in replies]
    requests = [{"decode": ids} for ids in sequences] + [{"stream": ids} for ids in replies]
    for path in paths:
        assert_same(sequences + replies, ask(path, requests), decoded + streamed)


def test_200_000_repeats_are_tokenized_as_the_reference_does(model):
    reference, paths = model
    texts = [unit * 200_000 for unit in ("a", "A", " ", "7")]
    expected = [ids_of(reference, text) for text in texts]
    for path in paths:
        assert_same(texts, encode(path, texts), expected)


@pytest.mark.parametrize(
    "name",
    ["llama-spm", "llama-bpe", "qwen2", "qwen35", "phi-3", "gemma-4"]
    + ["gpt-2", "mpt", "starcoder", "refact", "command-r"],
)
def test_real_vocabularies_give_their_expected_ids(name):
    path = vocabulary_file(name)
    separator = "\n__ggml_vocab_test__\n"
    inputs = path.with_suffix(".gguf.inp").read_bytes().decode()
    texts = inputs.removesuffix(separator).split(separator)
    lines = path.with_suffix(".gguf.out").read_text().splitlines()
    expected = [[int(word) for word in line.split()] for line in lines]
    assert len(expected) > 40
    assert_same(texts, encode(path, texts, parse_control_tokens=False), expected)


def edge_revealing_tokenizer(pre_tokenizer):
    """Its ids show the edges of words: any two bytes of a word join, and none across an edge."""
    alphabet = sorted(pre.ByteLevel.alphabet())
    merges = list(itertools.product(alphabet, repeat=2))
    tokens = alphabet + [left + right for left, right in merges]
    tokenizer = Tokenizer(models.BPE({text: i for i, text in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre.Sequence([pre_tokenizer, pre.ByteLevel(False, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def in_chunks(parts, size=512):
    return ["".join(parts[i : i + size]) for i in range(0, len(parts), size)]


def assert_encodes_alike(reference, folder, texts):
    expected = [e.ids for e in reference.encode_batch_fast(texts, add_special_tokens=False)]
    assert_same(texts, encode(save(reference, folder), texts), expected)


@pytest.mark.parametrize(
    "name", [r"\s", r"\d"] + [rf"\p{{{c}}}" for c in ("L", "Lu", "Ll", "Lo", "M", "N", "P", "S")]
)
def test_every_character_is_in_the_class_that_oniguruma_puts_it_in(name, tmp_path):
    reference = edge_revealing_tokenizer(pre.Split(Regex(name + "+"), "removed", invert=True))
    assert_encodes_alike(reference, tmp_path, in_chunks(IN_USE))


def test_every_character_is_a_digit_or_not_as_in_the_reference(tmp_path):
    # The "!" joins the first byte of the character unless there is an edge between them.
    reference = edge_revealing_tokenizer(pre.Digits(individual_digits=True))
    assert_encodes_alike(reference, tmp_path, in_chunks([f"0!{c}" for c in IN_USE]))


def test_nfc_equals_the_reference_for_every_character(tmp_path):
    reference = edge_revealing_tokenizer(pre.Sequence([]))
    reference.normalizer = normalizers.NFC()
    planes = [c for c in IN_USE if c < "\U00020000" or unicodedata.decomposition(c)]
    cases = [f"{unicodedata.normalize('NFD', c)} a\u0345{c}\u0334\u0301 가{c} " for c in planes]
    texts = [*in_chunks(cases), "a" + "\u0301\u0323" * 100_000]
    answers = encode(save(reference, tmp_path), texts)
    expected = [reference.normalizer.normalize_str(text) for text in texts]
    assert_same(texts, reference.decode_batch(answers), expected)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior", ["isolated", "removed", "merged_with_previous", "merged_with_next", "contiguous"]
)
def test_split_behaves_as_the_reference_does(behavior, invert, tmp_path):
    steps = [pre.Split(p, behavior, invert) for p in (Regex(r"\s|\p{Lu}+|^\d*"), "a")]
    for step in steps:
        assert_encodes_alike(edge_revealing_tokenizer(step), tmp_path, random_texts(300))


def test_runs_of_digits_and_a_byte_level_prefix_space_equal_the_reference(tmp_path):
    reference = edge_revealing_tokenizer(pre.Sequence([]))
    reference.pre_tokenizer = pre.Sequence([pre.Digits(False), pre.ByteLevel(True)])
    assert_encodes_alike(reference, tmp_path, sample_texts(reference, 500))


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("scheme", ["always", "first", "never"])
def test_metaspace_and_unknown_characters_equal_the_reference(scheme, split, tmp_path):
    reference = from_vocabulary("llama-spm", unk_token="<unk>", fuse_unk=split)
    reference.pre_tokenizer = pre.Metaspace(prepend_scheme=scheme, split=split)
    reference.decoder = decoders.Metaspace(prepend_scheme=scheme, split=split)
    texts = sample_texts(reference, 500)
    assert_encodes_alike(reference, tmp_path, texts)
    replies = [ids_of(reference, text) for text in texts]
    expected = [reference.decode(ids, skip_special_tokens=False) for ids in replies]
    assert_same(replies, ask(tmp_path, [{"decode": ids} for ids in replies]), expected)


@pytest.mark.parametrize("style", ["prepend", "first", "gemma"])
def test_added_tokens_obey_their_flags_as_in_the_reference(style, tmp_path):
    reference = sentencepiece("llama-spm", style)
    names = ("lstrip", "rstrip", "single_word", "normalized")
    for i, flags in enumerate(itertools.product([False, True], repeat=4)):
        reference.add_tokens([AddedToken(f"[{i} x]", **dict(zip(names, flags, strict=True)))])
    reference.add_tokens([AddedToken(text, normalized=False) for text in ("[1", "x][", "\n\n")])
    assert_encodes_alike(reference, tmp_path, sample_texts(reference, 5000))


def tiny_gguf(folder, controls=(), **changes):
    fields = {
        "model": "gpt2",
        "pre": "gpt-4o",
        "tokens": ["a", "b", "ab", *controls],
        "token_type": [1, 1, 1] + [3] * len(controls),
        "merges": ["a b"],
    }
    return write_gguf(folder / "tiny.gguf", **fields | changes)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("llama-spm", {"</s>"}),
        ("llama-bpe", {"<|end_of_text|>", "<|eot_id|>"}),
        ("qwen2", {"<|endoftext|>", "<|im_end|>"}),
        ("phi-3", {"<|endoftext|>", "<|end|>"}),
        ("gemma-4", {"<eos>", "<turn|>", "<|tool_response>"}),
    ],
)
def test_a_gguf_ends_a_reply_on_its_end_of_turn_tokens(name, expected):
    [facts] = ask(vocabulary_file(name), [{}])
    assert {read_vocabulary(name)["tokens"][i] for i in facts["end_tokens"]} == expected


def test_the_end_of_a_gpt_oss_message_does_not_end_its_reply(tmp_path):
    controls = ["<|end|>", "<|return|>", "<|call|>", "<stop>"]
    [facts] = ask(tiny_gguf(tmp_path, controls, eos_token_id=4, eot_token_id=6), [{}])
    assert sorted(facts["end_tokens"]) == [4, 5, 6]


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model": None}, "tokenizer.ggml.model is missing"),
        ({"model": "bert"}, "'bert' is not supported"),
        ({"pre": None}, "tokenizer.ggml.pre is missing"),
        ({"pre": "qwen"}, "'qwen' is not supported.*qwen2"),
        ({"tokens": None}, "tokenizer.ggml.tokens is missing"),
        ({"tokens": [1, 2, 3]}, "tokenizer.ggml.tokens"),
        ({"token_type": [1]}, "1 entries for 3 tokens"),
        ({"token_type": [1, 1, 9]}, "has 9 for token 2"),
        ({"merges": None}, "tokenizer.ggml.merges is missing"),
        ({"merges": ["b a"]}, "token 'ba'"),
        ({"eos_token_id": 3}, "eos_token_id is 3"),
        ({"model": "llama", "scores": [0.5]}, "scores has 1 entries"),
    ],
)
def test_a_malformed_gguf_tokenizer_is_an_error_that_names_the_fault(changes, named, tmp_path):
    with pytest.raises(RuntimeError, match=f"exit 1: .*tiny.gguf.*{named}"):
        ask(tiny_gguf(tmp_path, **changes), [])
