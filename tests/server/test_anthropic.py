"""/v1/messages and its count_tokens, through the official client."""

import itertools
import re

import anthropic
import pydantic
import pytest
from api_clients import anthropic_client, events, user
from reciter import CALLS, PIECES, REASONING, TEXT, anthropic_tools

CAPITAL = user("What is the capital of France?")
ASK = {"model": "m", "messages": CAPITAL}
GREEDY = {"extra_body": {"temperature": 0}}


def messages(server):
    return anthropic_client(server).messages


def both_ways(server, **fields):
    whole = messages(server).create(**fields)
    with messages(server).stream(**fields) as stream:
        return whole, stream.get_final_message()


def test_a_model_answers_streamed_and_not(talker):
    server, plain_text, word = talker
    whole, joined = both_ways(server, **ASK, **GREEDY, system="Answer.", max_tokens=30)
    assert word in whole.content[0].text
    assert [block.text for block in joined.content] == [whole.content[0].text]
    count = len(plain_text.chat([{"role": "system", "content": "Answer."}, *CAPITAL]))
    assert messages(server).count_tokens(**ASK, system="Answer.").input_tokens == count
    for message in [whole, joined]:
        assert message.stop_reason == whole.stop_reason
        assert message.usage.input_tokens + message.usage.cache_read_input_tokens == count
        assert message.usage.output_tokens == whole.usage.output_tokens
    assert joined.usage.input_tokens == 1


def test_a_last_assistant_message_is_continued_up_to_a_stop_sequence(tool_server):
    begun = [*CAPITAL, {"role": "assistant", "content": 'Looking up "Zü'}]
    request = {"model": "m", "messages": begun, "max_tokens": 9, "stop_sequences": ["?", "."]}
    for message in both_ways(tool_server, **request):
        assert [block.text for block in message.content] == ['rich" now']
        assert (message.stop_reason, message.stop_sequence) == ("stop_sequence", ".")


def test_parse_gives_an_object_of_the_model(quick_server):
    class Answer(pydantic.BaseModel):
        is_in_europe: bool

    message = messages(quick_server).parse(**ASK, **GREEDY, max_tokens=99, output_format=Answer)
    assert isinstance(message.parsed_output, Answer)


def test_the_two_limits_of_length_are_told_apart(quick_server):
    endless = {"model": "m", "extra_body": {"ignore_eos": True}}
    for message in both_ways(quick_server, **endless, messages=CAPITAL, max_tokens=3):
        assert (message.stop_reason, message.usage.output_tokens) == ("max_tokens", 3)
    full = messages(quick_server).create(**endless, messages=user(" a" * 2010), max_tokens=100)
    assert full.stop_reason == "model_context_window_exceeded"


def test_thinking_text_and_calls_are_blocks(tool_server):
    for message in both_ways(tool_server, **ASK, tools=anthropic_tools(), max_tokens=99):
        thinking, text, *calls = message.content
        assert (thinking.thinking, text.text) == (REASONING, TEXT)
        assert thinking.signature
        assert [(call.name, call.input) for call in calls] == CALLS
        assert len({call.id for call in calls}) == 2
        assert (message.stop_reason, message.usage.output_tokens) == ("tool_use", len(PIECES) + 1)


def test_a_stream_opens_and_closes_each_block_in_turn(tool_server):
    request = ASK | {"tools": anthropic_tools(), "max_tokens": 99, "stream": True}
    seen = [
        e for e in events(tool_server.post("/v1/messages", json=request)) if e["type"] != "ping"
    ]
    assert [key for key, _ in itertools.groupby((e["type"], e.get("index")) for e in seen)] == [
        ("message_start", None),
        *[(f"content_block_{step}", i) for i in range(4) for step in ["start", "delta", "stop"]],
        ("message_delta", None),
        ("message_stop", None),
    ]


def test_a_call_that_was_cut_short_still_has_an_object(tool_server):
    request = ASK | {"tools": anthropic_tools(), "max_tokens": len(PIECES) - 1}
    message = messages(tool_server).create(**request)
    assert message.stop_reason == "max_tokens"
    assert message.content[-1].input == {"INVALID_JSON": '{"input": "Line one\\nline'}


@pytest.mark.parametrize(
    ("choice", "names"),
    [
        ({"type": "none"}, []),
        ({"type": "auto", "disable_parallel_tool_use": True}, ["weather"]),
        ({"type": "tool", "name": "now"}, ["now"]),
    ],
)
def test_the_choice_of_tools_is_kept(tool_server, choice, names):
    empty = {"type": "object", "properties": {}, "additionalProperties": False}
    tools = [*anthropic_tools(), {"name": "now", "input_schema": empty}]
    request = ASK | {"tools": tools, "tool_choice": choice, "extra_body": {"seed": 1}}
    message = messages(tool_server).create(**request, max_tokens=60)
    assert [block.name for block in message.content if block.type == "tool_use"] == names
    assert message.stop_reason == ("tool_use" if names else "end_turn")


def test_omitted_thinking_is_not_shown_but_comes_back(tool_server):
    def count_after(message):
        history = [*CAPITAL, {"role": "assistant", "content": message.content}]
        history += user([{"type": "tool_result", "tool_use_id": message.content[-1].id}])
        return messages(tool_server).count_tokens(model="m", messages=history).input_tokens

    request = ASK | {"tools": anthropic_tools(), "max_tokens": 99}
    shown = messages(tool_server).create(**request)
    omitted = {"type": "adaptive", "display": "omitted"}
    for message in both_ways(tool_server, **request, thinking=omitted):
        assert message.content[0].thinking == ""
        assert count_after(message) == count_after(shown)


def test_blocks_and_thinking_reach_the_template(tool_server, tool_text):
    source = {"type": "text", "media_type": "text/plain", "data": "It rains."}
    history = [
        *user([{"type": "document", "title": "News", "source": source}]),
        *user("Well?"),
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}],
        },
        *user([{"type": "tool_result", "tool_use_id": "a", "content": "No.", "is_error": True}]),
    ]
    call = {"function": {"name": "f", "arguments": {}}}
    expected = [
        *user("News\nIt rains.\nWell?"),
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "Error: No."},
    ]
    counted = messages(tool_server).count_tokens(
        model="m", messages=history, thinking={"type": "disabled"}
    )
    assert counted.input_tokens == len(tool_text.chat(expected, enable_thinking=False))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"messages": []}, "messages is []"),
        ({"messages": user([{"type": "image", "source": {}}])}, "messages[0].content[0].type"),
        ({"messages": user(" a" * 2048)}, "prompt is too long"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "tools[0].type"),
        ({"tool_choice": {"type": "any"}}, "tool_choice"),
        ({"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}, "edits[0]"),
        ({"container": "c"}, "container"),
        ({"stop_sequence": "."}, "stop_sequence"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_has_anthropics_shape_and_names_its_cause(quick_server, fields, words):
    with pytest.raises(anthropic.BadRequestError, match=re.escape(words)) as refused:
        messages(quick_server).create(**ASK, max_tokens=1, extra_body=fields)
    body = anthropic.types.ErrorResponse.model_validate(refused.value.body)
    assert body.error.type == "invalid_request_error"


def test_a_failure_in_mid_stream_is_raised(quick_server):
    banned = {"logit_bias": dict.fromkeys(map(str, range(49152)), -1e99)}
    stream = messages(quick_server).create(**ASK, max_tokens=1, stream=True, extra_body=banned)
    with pytest.raises(anthropic.APIStatusError, match="bans them all"):
        list(stream)
