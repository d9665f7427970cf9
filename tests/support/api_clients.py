"""The official clients, set to check each answer against their types, and what they should see."""

import json

import anthropic
import httpx2
import openai
from serving import PATIENCE
from tokenizers import Tokenizer
from transformers import AutoTokenizer


def _client_options(strict):
    return {
        "api_key": "-",
        "max_retries": 0,
        "http_client": httpx2.Client(trust_env=False, timeout=PATIENCE),
        "_strict_response_validation": strict,
    }


def openai_client(server, strict=True):
    return openai.OpenAI(base_url=server.url + "/v1", **_client_options(strict))


def anthropic_client(server):
    return anthropic.Anthropic(base_url=server.url, **_client_options(True))


def user(content):
    return [{"role": "user", "content": content}]


def events(response):
    """The data of each server-sent event, parsed if it is JSON."""
    assert response.status_code == 200, response.text
    # splitlines() knows more line ends than the format does, and so do some clients.
    lines = response.content.decode().splitlines()
    data = [line.removeprefix("data: ") for line in lines if line.startswith("data: ")]
    return [text if text == "[DONE]" else json.loads(text) for text in data]


class ReferenceText:
    """Prompts as Hugging Face's libraries make them."""

    def __init__(self, folder, template=None):
        # AutoTokenizer would leave out the file's rule for digits.
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._renderer = AutoTokenizer.from_pretrained(folder)
        self._template = template.read_text() if template else None

    def encode(self, text):
        return self.tokenizer.encode(text).ids

    def chat(self, messages, **options):
        options.setdefault("add_generation_prompt", not options.get("continue_final_message"))
        return self.encode(
            self._renderer.apply_chat_template(
                messages, chat_template=self._template, tokenize=False, **options
            )
        )
