"""Chats in OpenAI's shape for the template tests. A model wrote their text.

Each holds MARK in every string that a user could fill freely.
"""

import json

MARK = "§"


def message(role, content, **more):
    return {"role": role, "content": content, **more}


def call(id_, name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": id_, "type": "function", "function": function}


def result(id_, name, content):
    return message("tool", content, tool_call_id=id_, name=name)


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def tool(name, description, properties, required):
    parameters = {"type": "object", "properties": properties, "required": required}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


WEATHER = tool(
    "weather§",
    'Today\'s "weather" in a <city> & around§',
    {
        "city§": {"type": "string", "description": "Such as Zürich§"},
        "unit": {"type": "string", "description": "Unit§", "enum": ["°C§", "°F§"]},
    },
    ["city§"],
)
SEARCH = tool(
    "search§",
    "Finds pages.§\nBest first.§",
    {
        "terms": {"type": "array", "description": "Words§", "items": {"type": "string"}},
        "limit": {"type": "integer", "description": "Count§", "minimum": 1, "default": 10},
        "score": {"type": "number", "description": "Least§", "maximum": 0.5},
        "exact": {"type": "boolean", "description": "Whole words§"},
        "filter": {
            "type": "object",
            "description": "Where§",
            "properties": {"site§": {"type": "string", "description": "Host§"}},
            "required": ["site§"],
        },
    },
    ["terms"],
)
UNUSUAL = tool(
    "unusual§",
    "Rarer schemas§",
    {
        "maybe": {"type": ["string", "null"], "nullable": True, "default": None},
        "either": {"oneOf": [{"type": "string"}, {"type": "integer", "description": "N§"}]},
        "items": {"type": "array", "items": WEATHER["function"]["parameters"]},
        "when": {"type": "string", "format": "date", "examples": ["soon§"]},
    },
    [],
)

SYSTEM = message("system", "Be brief.§")
QUESTION = message("user", "How warm is Zürich?§")
ANSWER = message("assistant", "It is 21 °C.§")
FOLLOW_UP = message("user", "And tomorrow?§")
WEATHER_CALL = call("call0001§", "weather§", **{"city§": "Zürich§"})
SEARCH_CALL = call(
    "call0002§",
    "search§",
    terms=['a "b"§', "c\nd§"],
    limit=3,
    score=0.25,
    exact=True,
    filter={"site§": None},
)
WEATHER_RESULT = result("call0001§", "weather§", '{"degrees§": 21}')
SEARCH_RESULT = result("call0002§", "search§", "No pages.§")
THOUGHT = "The user wants a number.§"

CONVERSATIONS = {
    "plain": {"messages": [QUESTION]},
    "system": {"messages": [SYSTEM, QUESTION]},
    "developer": {"messages": [message("developer", "Be kind.§"), QUESTION]},
    "multi-turn": {"messages": [SYSTEM, QUESTION, ANSWER, FOLLOW_UP]},
    "ends with an answer": {"messages": [QUESTION, ANSWER]},
    "roles out of order": {"messages": [QUESTION, FOLLOW_UP, SYSTEM, ANSWER, ANSWER]},
    "unknown role": {"messages": [QUESTION, message("critic§", "Too vague.§", name="Ann§")]},
    "empty": {"messages": [message(role, "") for role in ("system", "user", "assistant", "user")]},
    "non-ASCII": {
        "messages": [
            message("system", "\u3000请用中文回答§\u00a0"),
            message("user", "\n  Grüße 😀 {{ x }} \\ ' \" \t§\r\n"),
            message("assistant", "\n\nمرحبا§ e\u0301\u2028"),
            message("user", "§ΟΔΟΣ"),
        ]
    },
    "reasoning": {
        "messages": [
            QUESTION,
            ANSWER | {"reasoning_content": THOUGHT},
            FOLLOW_UP,
            ANSWER | {"reasoning": THOUGHT},
        ],
        "variables": {"enable_thinking": True, "thinking": True, "reasoning_effort": "high"},
    },
    "reasoning inside the content": {
        "messages": [
            QUESTION,
            message("assistant", f"<think>\n{THOUGHT}\n</think>\n\nWarm.§"),
            FOLLOW_UP,
            message("assistant", f"<think>\n{THOUGHT}\n</think>\n\nCold.§"),
        ]
    },
    "thinking off": {
        "messages": [SYSTEM, QUESTION],
        "variables": {"enable_thinking": False, "date_string": "1 May§", "model_identity": "Bo§"},
    },
    "content parts": {
        "messages": [
            message("system", parts("Be brief.§")),
            message("user", parts("One§", "Two§")),
            message("assistant", parts("Three§")),
            message("user", parts("Four§")),
        ]
    },
    "image part": {"messages": [message("user", [{"type": "image"}, *parts("What is it?§")])]},
    "documents": {
        "messages": [QUESTION],
        "variables": {"documents": [{"doc_id": 1, "title": "Alps§", "text": "High.§"}]},
    },
    "tools": {"messages": [QUESTION], "tools": [WEATHER, SEARCH]},
    "no tools": {"messages": [QUESTION], "tools": []},
    "unusual tools": {"messages": [SYSTEM, QUESTION], "tools": [UNUSUAL]},
    "tools without a wrapper": {"messages": [QUESTION], "tools": [WEATHER["function"]]},
    "tools as variables": {
        "messages": [SYSTEM, QUESTION],
        "variables": {"functions": json.dumps([WEATHER], ensure_ascii=False), "datetime": "Noon§"},
    },
    "tool call": {
        "messages": [
            SYSTEM,
            QUESTION,
            message("assistant", None, tool_calls=[WEATHER_CALL]),
            WEATHER_RESULT,
        ],
        "tools": [WEATHER],
    },
    "tool call with reasoning": {
        "messages": [
            QUESTION,
            message("assistant", "", tool_calls=[SEARCH_CALL], reasoning_content=THOUGHT),
            SEARCH_RESULT,
            ANSWER | {"tool_calls": None},
            FOLLOW_UP,
        ],
        "tools": [SEARCH],
    },
    "parallel tool calls": {
        "messages": [
            SYSTEM,
            QUESTION,
            message("assistant", "I will look.§", tool_calls=[WEATHER_CALL, SEARCH_CALL]),
            WEATHER_RESULT,
            SEARCH_RESULT,
            ANSWER,
            FOLLOW_UP,
        ],
        "tools": [WEATHER, SEARCH],
    },
}
