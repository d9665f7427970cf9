"""/v1/chat/completions, through the official client."""

import json
import re

import openai
import pydantic
import pytest
from api_clients import events, openai_client, user
from command_line import weft
from reciter import CALLS, PIECES, REASONING, REASONING_PIECES, TEXT, chat_tools, named_arguments

ROUTE = "/v1/chat/completions"
CAPITAL = user("What is the capital of France?")
SEEDED = {"model": "m", "messages": user("Hi"), "max_tokens": 8, "seed": 5, "temperature": 1}


def chats(server):
    return openai_client(server).chat.completions


def streamed(server, **fields):
    with chats(server).stream(stream_options={"include_usage": True}, **fields) as stream:
        return stream.until_done().current_completion_snapshot


def babble(server, **fields):
    response = server.post(ROUTE, json=SEEDED | fields)
    assert response.status_code == 200, response.text
    return response.json()["choices"][0]["message"]["content"]


def test_a_model_answers_streamed_and_not(talker):
    server, plain_text, word = talker
    request = {"model": "m", "messages": CAPITAL, "temperature": 0, "max_completion_tokens": 30}
    whole, joined = chats(server).create(**request), streamed(server, **request)
    text = whole.choices[0].message.content
    assert word in text
    for answer in [whole, joined]:
        assert answer.choices[0].message.content == text
        assert answer.choices[0].finish_reason == whole.choices[0].finish_reason
        assert answer.usage.prompt_tokens == len(plain_text.chat(CAPITAL))
        assert answer.usage.completion_tokens == whole.usage.completion_tokens
    assert joined.usage.prompt_tokens_details.cached_tokens == joined.usage.prompt_tokens - 1


def test_parse_gives_an_object_of_the_model(quick_server):
    class Answer(pydantic.BaseModel):
        is_in_europe: bool

    answer = chats(quick_server).parse(model="m", messages=CAPITAL, response_format=Answer, seed=1)
    assert isinstance(answer.choices[0].message.parsed, Answer)


def test_n_choices_are_those_of_the_next_seeds_with_their_logprobs(quick_server):
    request = SEEDED | {"logprobs": True, "top_logprobs": 3}
    whole, joined = (
        chats(quick_server).create(**request, n=3),
        streamed(quick_server, **request, n=3),
    )
    assert len({choice.message.content for choice in whole.choices}) == 3
    for index, (choice, parts) in enumerate(zip(whole.choices, joined.choices, strict=True)):
        alone = chats(quick_server).create(**request | {"seed": 5 + index})
        assert (choice.index, choice.finish_reason, parts.finish_reason) == (index, *["length"] * 2)
        assert choice.message.content == parts.message.content == alone.choices[0].message.content
        assert (
            choice.logprobs.content == parts.logprobs.content == alone.choices[0].logprobs.content
        )
        assert [len(token.top_logprobs) for token in choice.logprobs.content] == [3] * 8
    for usage in [whole.usage, joined.usage]:
        assert (usage.prompt_tokens, usage.completion_tokens) == (alone.usage.prompt_tokens, 24)
        assert usage.total_tokens == usage.prompt_tokens + 24


@pytest.mark.parametrize(
    "fields",
    [
        {"temperature": 0.3},
        {"top_p": 0.2},
        {"top_k": 3},
        {"min_p": 0.5},
        {"seed": 2**64 - 1},
        {"repetition_penalty": 0.01},
        {"presence_penalty": -20},
        {"frequency_penalty": -20},
        {"logit_bias": {"700": 100}},
        {"max_completion_tokens": 3},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_sampling_field_does_what_it_does_in_generate(quick_server, babbler, fields):
    line = {key: value for key, value in (SEEDED | fields).items() if key != "model"}
    result = weft("generate", babbler, stdin=json.dumps(line).encode())
    expected = json.loads(result.out)["choices"][0]["text"]
    assert babble(quick_server, **fields) == expected != babble(quick_server)


def test_the_ways_to_end_a_reply(quick_server, plain_text):
    word, end = plain_text.encode(" cat<|im_end|>")
    cats, ends = {str(word): 50}, {str(word): 50, str(end): 100}
    assert babble(quick_server, logit_bias=cats, stop=["dog", "at c"]) == " c"
    assert babble(quick_server, logit_bias=cats, stop_token_ids=[word]) == ""
    assert babble(quick_server, logit_bias=ends) == ""
    assert babble(quick_server, logit_bias=ends, min_tokens=3) == " cat" * 3
    assert babble(quick_server, logit_bias=ends, max_tokens=-1) == ""
    shown = babble(quick_server, logit_bias=ends, ignore_eos=True, skip_special_tokens=False)
    assert shown == "<|im_end|>" * 8


def test_a_salt_keeps_prompts_apart(quick_server):
    def cached(salt):
        usage = chats(quick_server).create(**SEEDED, extra_body={"cache_salt": salt}).usage
        return usage.prompt_tokens_details.cached_tokens > 0

    assert [cached("one"), cached("two"), cached("one")] == [False, False, True]


def test_fields_that_ask_for_nothing_change_nothing(quick_server):
    harmless = {
        **{"store": False, "user": "u", "metadata": {"a": "b"}, "prompt_cache_key": "k"},
        **{"modalities": ["text"], "tools": [], "tool_choice": "auto", "never_heard_of": None},
        **{"top_k": -1, "best_of": 1, "length_penalty": 1.0, "use_beam_search": False},
        **{"response_format": {"type": "text"}, "logprobs": False, "top_logprobs": 0},
        "messages": user([{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]),
    }
    plain, dressed = (quick_server.post(ROUTE, json=SEEDED | more) for more in [{}, harmless])
    assert dressed.json()["choices"] == plain.json()["choices"]


def test_a_stream_has_the_chunks_that_openais_has(quick_server):
    request = SEEDED | {"stream": True, "stream_options": {"include_usage": True}}
    first, *middle, last, usage, done = events(quick_server.post(ROUTE, json=request))
    assert first["choices"][0]["delta"] == {"role": "assistant", "content": ""}
    assert {chunk["choices"][0]["finish_reason"] for chunk in middle} == {None}
    assert (last["choices"][0]["finish_reason"], last["usage"]) == ("length", None)
    assert (usage["choices"], usage["usage"]["completion_tokens"], done) == ([], 8, "[DONE]")
    assert len({chunk["id"] for chunk in [first, *middle, last, usage]}) == 1
    assert "usage" not in events(quick_server.post(ROUTE, json=SEEDED | {"stream": True}))[-2]


def test_half_characters_keep_their_bytes_and_the_json_valid(quick_server, plain_text):
    lead = plain_text.tokenizer.token_to_id("â")  # The byte 0xE2.
    request = SEEDED | {"logit_bias": {str(lead): 100}, "logprobs": True}
    for answer in [chats(quick_server).create(**request), streamed(quick_server, **request)]:
        assert answer.choices[0].message.content == "\ufffd" * 8
        tokens = answer.choices[0].logprobs.content
        assert [(token.token, token.bytes) for token in tokens] == [("\ufffd", [0xE2])] * 8


SCHEMA = {"enum": ["yes"]}
FORMATS = [
    ({"response_format": {"type": "json_schema", "json_schema": SCHEMA}}, '"yes"'),
    ({"response_format": {"type": "json", "schema": SCHEMA}}, '"yes"'),
    ({"response_format": {"type": "json_object", "schema": SCHEMA}}, '"yes"'),
    ({"response_format": {"type": "regex", "regex": "[ab]{3}"}}, "[ab]{3}"),
    ({"response_format": {"type": "ebnf", "ebnf": 'root ::= "ab"'}}, "ab"),
    ({"structured_outputs": {"json": '{"enum": ["yes"]}'}}, '"yes"'),
    ({"structured_outputs": {"regex": "[ab]{3}"}}, "[ab]{3}"),
    ({"structured_outputs": {"grammar": 'root ::= "ab"'}}, "ab"),
    ({"structured_outputs": {"choice": ['a"|\\', "é\n"]}}, r'a"\|\\|é\n'),
    ({"guided_json": SCHEMA}, '"yes"'),
    ({"guided_regex": "[ab]{3}"}, "[ab]{3}"),
    ({"guided_grammar": 'root ::= "ab"'}, "ab"),
    ({"guided_choice": ["a.", "b."]}, r"[ab]\."),
]


@pytest.mark.parametrize(("fields", "pattern"), FORMATS)
def test_other_servers_spellings_of_a_format(quick_server, fields, pattern):
    assert re.fullmatch(pattern, babble(quick_server, **fields))


def test_reasoning_text_and_two_calls_come_apart(tool_server):
    request = {"model": "m", "messages": CAPITAL, "tools": chat_tools()}
    for answer in [chats(tool_server).create(**request), streamed(tool_server, **request)]:
        message = answer.choices[0].message
        assert (message.content, answer.choices[0].finish_reason) == (TEXT, "tool_calls")
        assert message.reasoning_content == message.reasoning == REASONING
        assert named_arguments(call.function for call in message.tool_calls) == CALLS
        assert len({call.id for call in message.tool_calls}) == 2
        assert answer.usage.completion_tokens == len(PIECES) + 1
        assert answer.usage.completion_tokens_details.reasoning_tokens == len(REASONING_PIECES)


def test_two_streamed_calls_have_the_indexes_0_and_1_in_each_choice(tool_server):
    stream = chats(tool_server).create(
        model="m", messages=CAPITAL, tools=chat_tools(), n=2, stream=True
    )
    choices = [chunk.choices[0] for chunk in stream]
    for index in [0, 1]:
        calls = [call for c in choices if c.index == index for call in c.delta.tool_calls or []]
        begun = [(call.index, call.function.name) for call in calls if call.id]
        assert begun == [(0, "weather"), (1, "notes__save")]
        assert len(calls) > 2


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        ({"tool_choice": "none"}, []),
        ({"parallel_tool_calls": False}, ["weather"]),
        ({"tool_choice": {"type": "function", "function": {"name": "now"}}}, ["now"]),
    ],
)
def test_the_choice_of_tools_is_kept(tool_server, fields, names):
    empty = {"type": "object", "properties": {}, "additionalProperties": False}
    tools = chat_tools() + chat_tools([{"name": "now", "parameters": empty}])
    request = {"model": "m", "messages": CAPITAL, "tools": tools, "max_tokens": 60, "seed": 1}
    choice = chats(tool_server).create(**request, **fields).choices[0]
    assert [call.function.name for call in choice.message.tool_calls or []] == names
    assert choice.finish_reason == ("tool_calls" if names else "stop")


def test_a_call_that_was_cut_short_does_not_end_the_conversation(tool_server, tool_text):
    request = {"model": "m", "tools": chat_tools(), "max_tokens": len(PIECES) - 1}
    cut = chats(tool_server).create(**request, messages=CAPITAL).choices[0]
    call = cut.message.tool_calls[1]
    assert (cut.finish_reason, call.function.arguments) == ("length", '{"input": "Line one\\nline')
    result = {"role": "tool", "tool_call_id": call.id, "content": "Bad JSON."}
    usage = chats(tool_server).create(**request, messages=[*CAPITAL, cut.message, result]).usage
    call.function.arguments = json.dumps({"INVALID_JSON": call.function.arguments})
    shown = tool_text.chat([*CAPITAL, cut.message.to_dict(), result], tools=chat_tools())
    assert usage.prompt_tokens == len(shown)


BEGUN = [*CAPITAL, {"role": "assistant", "content": "It is"}]
ALLOWED = {"mode": "auto", "tools": [{"type": "function", "function": {"name": "weather"}}]}


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({"chat_template_kwargs": {"enable_thinking": False}}, {"enable_thinking": False}),
        ({"reasoning_effort": "none"}, {"enable_thinking": False}),
        ({"add_generation_prompt": False}, {"add_generation_prompt": False}),
        ({"continue_final_message": True}, {"continue_final_message": True}),
        (
            {
                "tools": chat_tools(),
                "tool_choice": {"type": "allowed_tools", "allowed_tools": ALLOWED},
            },
            {"tools": chat_tools()[:1]},
        ),
    ],
)
def test_fields_for_the_template_reach_it(tool_server, tool_text, fields, options):
    usage = tool_server.post(ROUTE, json={"messages": BEGUN, **fields}).json()["usage"]
    expected = len(tool_text.chat(BEGUN, **options))
    assert usage["prompt_tokens"] == expected != len(tool_text.chat(BEGUN))


IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"messages": None}, "messages"),
        ({"messages": []}, "messages"),
        ({"messages": ["Hi"]}, "messages[0]"),
        ({"messages": [{"role": "human", "content": "Hi"}]}, "messages[0].role"),
        ({"messages": [{"role": "user"}]}, "messages[0].content"),
        ({"messages": [{"role": "user", "content": "a", "images": ["b"]}]}, "messages[0].images"),
        ({"messages": user([{"type": "text", "text": "a"}, IMAGE])}, "messages[0].content[1].type"),
        ({"temperature": "hot"}, "temperature"),
        ({"max_tokens": -2}, "max_tokens"),
        ({"min_tokens": 9}, "min_tokens"),
        ({"n": 0}, "n"),
        ({"best_of": 4}, "best_of"),
        ({"logit_bias": {"cat": 1}}, "logit_bias"),
        ({"tempreture": 0}, "tempreture"),
        ({"use_beam_search": True}, "use_beam_search"),
        ({"truncate_prompt_tokens": 5}, "truncate_prompt_tokens"),
        ({"modalities": ["text", "audio"]}, "modalities"),
        ({"web_search_options": {}}, "web_search_options"),
        ({"functions": [{"name": "f"}]}, "functions"),
        ({"chat_template": "{{ 1 }}"}, "chat_template"),
        ({"reasoning_effort": "some"}, "reasoning_effort"),
        ({"response_format": {"type": "structural_tag"}}, "response_format.type"),
        ({"response_format": {"type": "json_object"}, "guided_regex": "a"}, "response_format"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tool_choice": {"type": "function", "function": {"name": "f"}}}, "tool_choice"),
        ({"tools": chat_tools() * 2}, "tools[2]"),
        ({"tools": chat_tools([{"name": 'a"b'}])}, "tools[0].function.name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_field(quick_server, fields, param):
    with pytest.raises(openai.BadRequestError) as refused:
        chats(quick_server).create(**SEEDED, stream=True, extra_body=fields)
    assert (refused.value.param, refused.value.type) == (param, "invalid_request_error")
    assert param in refused.value.body["message"]


def test_tools_are_refused_where_the_template_would_drop_them(quick_server):
    with pytest.raises(openai.BadRequestError, match="--chat-template"):
        chats(quick_server).create(**SEEDED, tools=chat_tools())


def test_a_failure_in_mid_stream_is_raised(quick_server):
    banned = dict.fromkeys(map(str, range(49152)), -1e99)
    stream = chats(quick_server).create(**SEEDED, stream=True, extra_body={"logit_bias": banned})
    with pytest.raises(openai.APIError, match="bans them all"):
        list(stream)
