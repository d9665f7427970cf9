"""/v1/responses, through the official client."""

import itertools

import openai
import pydantic
import pytest
from api_clients import openai_client, user
from reciter import (
    CALLS,
    FUNCTIONS,
    REASONING,
    REASONING_PIECES,
    TEXT,
    chat_tools,
    named_arguments,
    responses_tools,
)

QUESTION = "What is the capital of France?"


def responses(server):
    return openai_client(server).responses


def streamed(server, **fields):
    """The last response, and every event."""
    with responses(server).stream(**fields) as stream:
        seen = list(stream)
    assert [event.sequence_number for event in seen] == list(range(len(seen)))
    return seen[-1].response, seen


def deltas(seen, kind):
    return "".join(event.delta for event in seen if event.type == f"response.{kind}.delta")


def test_a_model_answers_streamed_and_not(talker):
    server, plain_text, word = talker
    request = {"model": "m", "instructions": "Be brief.", "input": QUESTION, "temperature": 0}
    request["extra_body"] = {"stop": "."}
    whole, (last, seen) = responses(server).create(**request), streamed(server, **request)
    assert word in whole.output_text
    assert whole.output_text == last.output_text == deltas(seen, "output_text")
    prompt = plain_text.chat([{"role": "system", "content": "Be brief."}, *user(QUESTION)])
    for response in [whole, last]:
        assert (response.status, response.instructions) == ("completed", "Be brief.")
        assert response.usage.input_tokens == len(prompt)
    assert last.usage.input_tokens_details.cached_tokens == len(prompt) - 1
    assert [
        kind.removeprefix("response.") for kind, _ in itertools.groupby(e.type for e in seen)
    ] == [
        *["created", "in_progress", "output_item.added", "content_part.added", "output_text.delta"],
        *["output_text.done", "content_part.done", "output_item.done", "completed"],
    ]


def test_parse_gives_an_object_of_the_model(quick_server):
    class Answer(pydantic.BaseModel):
        is_in_europe: bool

    response = responses(quick_server).parse(
        model="m", input=QUESTION, text_format=Answer, temperature=0
    )
    assert isinstance(response.output_parsed, Answer)


def test_a_cut_response_is_incomplete_and_has_the_logprobs_of_a_chat(quick_server):
    common = {"model": "m", "temperature": 0, "top_logprobs": 2}
    chat = openai_client(quick_server).chat.completions.create(
        **common, messages=user(QUESTION), max_tokens=4, logprobs=True
    )
    expected = [token.to_dict() for token in chat.choices[0].logprobs.content]
    request = common | {"input": QUESTION, "max_output_tokens": 4}
    last, seen = streamed(quick_server, **request)
    assert seen[-1].type == "response.incomplete"
    for response in [responses(quick_server).create(**request), last]:
        assert response.status == response.output[0].status == "incomplete"
        assert response.incomplete_details.reason == "max_output_tokens"
        assert [token.to_dict() for token in response.output[0].content[0].logprobs] == expected


def test_reasoning_text_and_calls_are_items(tool_server):
    request = {"model": "m", "input": QUESTION, "tools": responses_tools()}
    last, seen = streamed(tool_server, **request)
    for response in [responses(tool_server).create(**request), last]:
        reasoning, _, *calls = response.output
        assert (reasoning.content[0].text, response.output_text) == (REASONING, TEXT)
        assert named_arguments(calls) == CALLS
        assert len({call.call_id for call in calls}) == 2
        assert response.usage.output_tokens_details.reasoning_tokens == len(REASONING_PIECES)
    assert deltas(seen, "reasoning_text") == REASONING
    assert deltas(seen, "function_call_arguments") == "".join(c.arguments for c in last.output[2:])
    done = [(e.output_index, e.item.id) for e in seen if e.type == "response.output_item.done"]
    assert done == list(enumerate(item.id for item in last.output))


def test_a_custom_tool_in_a_namespace_goes_round_as_a_function(tool_server, tool_text):
    save = {"type": "custom", "name": "save", "description": FUNCTIONS[1]["description"]}
    notes = {"type": "namespace", "name": "notes", "description": "", "tools": [save]}
    request = {"model": "m", "tools": [responses_tools()[0], notes]}
    last, seen = streamed(tool_server, **request, input=QUESTION)
    text = CALLS[1][1]["input"]
    for response in [responses(tool_server).create(**request, input=QUESTION), last]:
        call = response.output[-1]
        assert (call.type, call.namespace, call.name) == ("custom_tool_call", "notes", "save")
        assert call.input == text == deltas(seen, "custom_tool_call_input")

    result = {"type": "custom_tool_call_output", "call_id": call.call_id, "output": "Saved."}
    usage = responses(tool_server).create(**request, input=[*user(QUESTION), call, result]).usage
    function = {"name": CALLS[1][0], "arguments": CALLS[1][1]}
    history = [
        *user(QUESTION),
        {"role": "assistant", "content": "", "tool_calls": [{"function": function}]},
        {"role": "tool", "content": "Saved."},
    ]
    assert usage.input_tokens == len(tool_text.chat(history, tools=chat_tools()))


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"conversation": "conv_1"}, "conversation"),
        ({"background": True}, "background"),
        ({"input": None}, "input"),
        ({"input": []}, "input"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0]"),
        ({"input": [{"type": "compaction", "encrypted_content": "a"}]}, "input[0].type"),
        ({"input": user([{"type": "input_image", "image_url": "a"}])}, "input[0].content[0].type"),
        ({"tools": [{"type": "web_search"}]}, "tools[0]"),
        ({"tool_choice": {"type": "function", "name": "absent"}}, "tool_choice"),
        ({"text": {"format": {"type": "json_schema", "name": "a"}}}, "text.format.schema"),
        ({"n": 2}, "n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_field(quick_server, fields, param):
    with pytest.raises(openai.BadRequestError) as refused:
        responses(quick_server).create(model="m", input="a", max_output_tokens=1, extra_body=fields)
    assert refused.value.param == param
    assert param in refused.value.body["message"]


def test_a_failure_in_mid_stream_is_the_last_event(quick_server):
    banned = {"logit_bias": dict.fromkeys(map(str, range(49152)), -1e99)}
    last, seen = streamed(quick_server, model="m", input="a", extra_body=banned)
    assert (seen[-1].type, last.status) == ("response.failed", "failed")
    assert "bans them all" in last.error.message
