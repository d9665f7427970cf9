"""An agent's conversation in each API shape: what the model is shown, and what the cache saves.

Each agent sends back the objects that its client gave it, with the fields that the real one adds.
"""

import uuid

import pytest
from api_clients import anthropic_client, openai_client, user
from reciter import (
    CALLS,
    END,
    FUNCTIONS,
    PIECES,
    REASONING,
    TEXT,
    anthropic_tools,
    chat_tools,
    function,
    responses_tools,
)

SYSTEM = "You are a coding agent. Read before you write, and keep changes small."
TOOLS = FUNCTIONS + [function(f"tool_{i}", path="string", line="integer") for i in range(34)]
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}


class ChatAgent:
    """As OpenCode."""

    def __init__(self, server, salt):
        self.client, self.salt = openai_client(server), salt
        self.history = [{"role": "developer", "content": SYSTEM}]

    def say(self, text):
        self.history += user([{"type": "text", "text": text, **CACHE_MARK}])

    def report(self, call_id, text):
        self.history.append({"role": "tool", "tool_call_id": call_id, "content": text})

    def ask(self):
        """The ids of the calls, the prompt's length, and how much of it was cached."""
        with self.client.chat.completions.stream(
            model="m",
            messages=self.history,
            tools=chat_tools(TOOLS),
            tool_choice="auto",
            max_tokens=32000,
            store=False,
            stream_options={"include_usage": True},
            extra_body={"cache_salt": self.salt},
        ) as stream:
            answer = stream.until_done().current_completion_snapshot
        message, usage = answer.choices[0].message, answer.usage
        self.history.append(message.model_dump())
        ids = [call.id for call in message.tool_calls]
        return ids, usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens


class ResponsesAgent:
    """As Codex."""

    def __init__(self, server, salt):
        self.client, self.salt = openai_client(server), salt
        self.history = [{"type": "message", "role": "developer", "content": SYSTEM}]

    def say(self, text):
        self.history += user([{"type": "input_text", "text": text}])

    def report(self, call_id, text):
        self.history.append({"type": "function_call_output", "call_id": call_id, "output": text})

    def ask(self):
        tools = [tool | {"strict": False} for tool in responses_tools(TOOLS)]
        with self.client.responses.stream(
            model="m",
            input=self.history,
            tools=[*tools, {"type": "web_search", "external_web_access": False}],
            tool_choice="auto",
            parallel_tool_calls=True,
            reasoning={"effort": "medium", "summary": "auto"},
            include=["reasoning.encrypted_content"],
            store=False,
            prompt_cache_key="thread",
            extra_body={"cache_salt": self.salt, "client_metadata": {"turn": "1"}},
        ) as stream:
            response = stream.get_final_response()
        self.history += [item.to_dict(warnings=False) for item in response.output]
        ids = [item.call_id for item in response.output if item.type == "function_call"]
        return ids, response.usage.input_tokens, response.usage.input_tokens_details.cached_tokens


class MessagesAgent:
    """As Claude Code."""

    def __init__(self, server, salt):
        self.client, self.salt = anthropic_client(server), salt
        self.history = []

    def add_block(self, block):
        if not self.history or self.history[-1]["role"] != "user":
            self.history += user([])
        self.history[-1]["content"].append(block | CACHE_MARK)

    def say(self, text):
        self.add_block({"type": "text", "text": text})

    def report(self, call_id, text):
        content = [{"type": "text", "text": text}]
        self.add_block({"type": "tool_result", "tool_use_id": call_id, "content": content})

    def ask(self):
        billing = f"x-anthropic-billing-header: cc_entrypoint=cli; cch={uuid.uuid4().hex[:5]};"
        with self.client.beta.messages.stream(
            model="m",
            system=[{"type": "text", "text": text, **CACHE_MARK} for text in [billing, SYSTEM]],
            messages=self.history,
            tools=anthropic_tools(TOOLS),
            max_tokens=32000,
            thinking={"type": "enabled", "budget_tokens": 31999},
            context_management={"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
            output_config={"effort": "high"},
            metadata={"user_id": "u"},
            extra_body={"cache_salt": self.salt},
        ) as stream:
            message = stream.get_final_message()
        self.history.append({"role": "assistant", "content": message.content})
        ids = [block.id for block in message.content if block.type == "tool_use"]
        cached = message.usage.cache_read_input_tokens
        return ids, message.usage.input_tokens + cached, cached


REPLY = {
    "role": "assistant",
    "content": TEXT,
    "reasoning_content": REASONING,
    "tool_calls": [{"function": {"name": name, "arguments": values}} for name, values in CALLS],
}


def shared_length(one, other):
    pairs = enumerate(zip(one, other, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(one), len(other)))


@pytest.mark.parametrize("kind", [ChatAgent, ResponsesAgent, MessagesAgent])
def test_each_turn_computes_only_what_is_new(tool_server, tool_text, kind):
    agent = kind(tool_server, salt=uuid.uuid4().hex)
    history = [{"role": "system", "content": SYSTEM}]
    # The reply's last token ends it, so the model never reads that one.
    recited = [tool_text.tokenizer.token_to_id(piece) for piece in [*PIECES, END]][:-1]
    computed = [[]]
    # At a new request, the template drops all the reasoning so far, and the prompt forks there.
    for turn, request in enumerate(["Fix the bug.", None, None, "Now add a test.", None]):
        if request:
            agent.say(request)
            history += user(request)
        call_ids, length, cached = agent.ask()

        prompt = tool_text.chat(history, tools=chat_tools(TOOLS))
        assert length == len(prompt)
        assert cached == max(shared_length(prompt, earlier) for earlier in computed)
        if not request:
            assert cached == len(computed[-1])
        computed.append(prompt + recited)

        history.append(REPLY)
        for call_id, (name, _) in zip(call_ids, CALLS, strict=True):
            result = f"{name} at turn {turn}:\n" + "    all is well\n" * 10
            agent.report(call_id, result)
            history.append({"role": "tool", "content": result})


def test_the_three_shapes_show_the_model_the_same_tokens(tool_server):
    salt = uuid.uuid4().hex
    for index, kind in enumerate([ChatAgent, ResponsesAgent, MessagesAgent]):
        agent = kind(tool_server, salt)
        agent.say("Fix the bug.")
        for call_id in agent.ask()[0]:
            agent.report(call_id, "Done.")
        _, length, cached = agent.ask()
        assert (cached == length - 1) == (index > 0)
