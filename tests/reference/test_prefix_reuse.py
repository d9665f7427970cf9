"""How much of a chat is computed again under real templates, counted with transformers' tokens."""

import json
import os
import shutil

import pytest
from chat_tokenizer import save_chat_tokenizer
from command_line import weft
from locations import LLAMA_CPP
from tiny_models import RECIPES, Recipe, save
from transformers import AddedToken, PreTrainedTokenizerFast

BLOCK = 32
STRIDE = 1024
WINDOWS = ["--max-attention-window", "48,48,2048"]

TEMPLATES = {
    "gemma4": "google-gemma-4-31B-it.jinja",
    "qwen3": "Qwen-Qwen3-0.6B.jinja",
    "qwen3.5": "Qwen3.5-4B.jinja",
    # It moves the system message into the first turn of the user.
    "gemma3-style": None,
}
MARKERS = ["<|turn>", "<turn|>", "<|channel>", "<channel|>", "<think>", "</think>"]
MERGING = (
    "{% for m in messages[1:] %}<|turn>{{ m.role }}\n"
    "{% if loop.first %}{{ messages[0].content }}\n\n{% endif %}{{ m.content | trim }}<turn|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|turn>assistant\n{% endif %}"
)
WORDS = ["red", "green", "blue", "cat", "dog", "tree", "rain"]


def words(count, start=0):
    """One token each."""
    return " ".join(WORDS[(start + i * i // 3) % len(WORDS)] for i in range(count))


class Chats:
    """A tiny model with a small vocabulary, a real template, and that template's markers."""

    def __init__(self, folder, tokenizer_file, template, recipe):
        self.folder = folder
        self.tokenizer = PreTrainedTokenizerFast(
            tokenizer_file=str(tokenizer_file), bos_token="<|endoftext|>"
        )
        self.tokenizer.add_tokens([AddedToken(m, special=True, normalized=False) for m in MARKERS])
        file = TEMPLATES[template]
        source = (LLAMA_CPP / "models" / "templates" / file).read_text() if file else MERGING
        self.tokenizer.chat_template = source
        self.tokenizer.save_pretrained(folder)
        sizes = {"vocab_size": len(self.tokenizer), "hidden_size": 64}
        save(Recipe(recipe.family, recipe.settings | sizes), folder)

    def ask(self, chats, max_tokens):
        """One after another, in one process. Replies are words that tokenise as they were drawn."""
        bias = {self.tokenizer.encode(" " + word)[0]: 100 for word in WORDS}
        lines = [
            json.dumps({"messages": chat, "logit_bias": bias, "temperature": 1, "seed": 1})
            for chat in chats
        ]
        flags = ["--max-batch-size", 1, "-t", 1, "-n", max_tokens, *WINDOWS]
        done = weft("generate", self.folder, *flags, stdin="\n".join(lines).encode())
        return [json.loads(line) for line in done.out.splitlines()]

    def recomputed(self, chats, max_tokens):
        """For each chat, its tokens that an earlier one had computed, and those not reused."""
        seen, counts = [[]], []
        for chat, answer in zip(chats, self.ask(chats, max_tokens), strict=True):
            prompt = self.tokenizer.apply_chat_template(chat, add_generation_prompt=True).input_ids
            assert answer["usage"]["prompt_tokens"] == len(prompt)
            old = max(len(os.path.commonprefix([prompt, earlier])) for earlier in seen)
            assert answer["usage"]["cached_tokens"] <= old
            counts.append((old, old - answer["usage"]["cached_tokens"]))
            seen.append(prompt + answer["choices"][0]["tokens"][:-1])
        return counts


def turn(role, content):
    return {"role": role, "content": content}


@pytest.fixture(scope="module")
def tokenizer_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    save_chat_tokenizer(folder, 8192)
    return folder / "tokenizer.json"


@pytest.fixture
def make_chats(tmp_path, tokenizer_file):
    def make(template, recipe="llama3"):
        return Chats(tmp_path / "model", tokenizer_file, template, RECIPES[recipe])

    yield make
    shutil.rmtree(tmp_path / "model")


@pytest.mark.parametrize(
    ("template", "recipe"),
    [("gemma4", "gemma3"), ("qwen3", "qwen3"), ("qwen3.5", "qwen3.5"), ("gemma3-style", "llama3")],
)
def test_repeats_turns_and_new_questions_recompute_at_most_a_block(
    template, recipe, make_chats, record
):
    chats = make_chats(template, recipe)
    reply_tokens = 90
    firsts = [
        [turn("system", f"{i:02} {words(200 + i)}"), turn("user", words(150, 1))]
        for i in range(BLOCK)
    ]
    script = []
    for first, answer in zip(firsts, chats.ask(firsts, reply_tokens), strict=True):
        reply = turn("assistant", answer["choices"][0]["text"])
        script += [first, first, [*first, reply, turn("user", "And then?")]]
        script.append([first[0], turn("user", "Something else.")])
    counts = chats.recomputed(script, reply_tokens)
    for offset, kind in [(1, "a repeat"), (2, "the next turn"), (3, "a new question")]:
        olds, recomputed = zip(*counts[offset::4], strict=True)
        assert min(olds) > 200
        assert len({old % BLOCK for old in olds}) == BLOCK
        assert record(f"old tokens recomputed for {kind} (worst)", max(recomputed)) <= BLOCK


def test_a_fork_inside_a_message_costs_at_most_a_stride_and_then_a_block(make_chats):
    chats = make_chats("qwen3")
    text = words(1900)
    forks = [f"{text[:5500]} {other} {words(300, 3)}" for other in ["seven", "eight"]]
    _, first, second = chats.recomputed([[turn("user", one)] for one in [text, *forks]], 2)
    assert first[0] > STRIDE + 100
    assert BLOCK < first[1] <= STRIDE
    assert second[1] <= BLOCK
