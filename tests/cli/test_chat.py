"""The interactive chat, on a pseudo-terminal."""

import json
import os
import re
import select
import subprocess
import time
from pathlib import Path

import pytest
from command_line import environment
from locations import BIN
from tokenizers import Tokenizer

CTRL_C = "\x03"
CTRL_D = "\x04"
PROMPT = r"\n> $"
PATIENCE = 120  # Seconds. It only ends a run that has hung.


class Chat:
    def __init__(self, *arguments):
        self.terminal, far_end = os.openpty()
        # Only a controlling terminal turns Ctrl-C into a signal.
        command = ["setsid", "--ctty", BIN / "weft", "run", *map(str, arguments)]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], far_end)
        self.process = subprocess.Popen(command, env=environment(), **streams)
        os.close(far_end)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)

    def read_until(self, pattern):
        shown = b""
        while not re.search(pattern.encode(), shown):
            assert select.select([self.terminal], [], [], PATIENCE)[0], shown
            shown += os.read(self.terminal, 4096)
        return shown.decode(errors="replace")

    def type(self, keys, until=PROMPT):
        os.write(self.terminal, keys.encode())
        return self.read_until(until)

    def ask(self, message):
        """For a chat with --json."""
        return json.loads(re.search(r"\{.*\}", self.type(message + "\n"))[0])

    def wait_until_asleep(self):
        while Path(f"/proc/{self.process.pid}/stat").read_text().split()[2] not in "SZ":
            time.sleep(0.01)

    def leave(self, keys):
        os.write(self.terminal, keys.encode())
        return self.process.wait(PATIENCE)


@pytest.fixture
def start(request):
    def start_chat(*arguments):
        chat = Chat(*arguments)
        request.addfinalizer(chat.close)
        chat.read_until(PROMPT)
        return chat

    return start_chat


def test_the_second_turn_knows_the_first_until_the_chat_is_cleared(start, smollm2):
    chat = start(smollm2, "--json", "-n", 24, "--system", "Answer briefly.")
    first = chat.ask("My dog is called Biscuit.")
    assert "Biscuit" in chat.ask("What is my dog called?")["text"]
    chat.type("/clear\n")
    assert chat.ask("My dog is called Biscuit.") == first
    assert chat.leave(CTRL_D) == 0


def test_ctrl_c_stops_a_reply_and_not_the_chat(start, smollm2):
    chat = start(smollm2, "--ignore-eos")
    for country, capital in [("France", "Paris"), ("Italy", "Rome")]:
        chat.type(f"What is the capital of {country}?\n", until=capital)
        assert "is full" not in chat.type(CTRL_C)
    assert chat.leave(CTRL_D) == 0


def test_ctrl_c_at_the_prompt_drops_the_line_and_says_how_to_leave(start, babbler):
    chat = start(babbler)
    chat.type("half a thought", until="thought")
    chat.wait_until_asleep()
    assert "Ctrl-D" in chat.type(CTRL_C)
    assert chat.leave("/exit\n") == 0


def test_an_overlong_message_is_refused_and_forgotten(start, babbler):
    chat = start(babbler, "--json", "-n", 2, "--max-seq-len", 64)
    assert re.search(r"error: the prompt has \d+ tokens.* 64", chat.type("word " * 100 + "\n"))
    assert chat.ask("Hello")["completion_tokens"] == 2


def test_a_model_cannot_send_escape_codes_to_the_terminal(start, babbler):
    (escape,) = Tokenizer.from_file(str(babbler / "tokenizer.json")).encode("\x1b").ids
    shown = start(babbler, "-n", 3, "--logit-bias", f"{escape}=100").type("Hello\n")
    assert "wrote 3" in shown
    assert "\x1b" not in shown
