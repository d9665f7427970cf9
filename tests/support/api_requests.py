"""The smallest request to each API, and a client that does nothing until it is told to."""

import http.client
import json

from serving import PATIENCE, wait_for

_CHAT = {"model": "m", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 2}
GENERATING = {
    "/v1/chat/completions": _CHAT,
    "/v1/completions": {"model": "m", "prompt": "Hello", "max_tokens": 2},
    "/v1/responses": {"model": "m", "input": "Hello", "max_output_tokens": 16},
    "/v1/messages": _CHAT,
}
POSTS = GENERATING | {
    "/v1/messages/count_tokens": {"model": "m", "messages": _CHAT["messages"]},
    "/tokenize": {"prompt": "Hello"},
    "/detokenize": {"tokens": [100, 200]},
}
# For a model with a long context.
ENDLESS = {"model": "m", "prompt": "Hello", "max_tokens": 130_000, "ignore_eos": True}

# The error types that Anthropic gives these statuses.
ANTHROPIC_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


def error_message(path, status, body):
    """Checks that an error has the shape of the path's API."""
    error = body["error"]
    if path.startswith("/v1/messages"):
        assert (body["type"], error["type"]) == ("error", ANTHROPIC_TYPES[status])
    else:
        assert error.keys() == {"message", "type", "param", "code"}
    return error["message"]


def refusal(response, status):
    assert response.status_code == status, response.text
    return error_message(response.url.path, status, response.json())


def await_metric(server, name, value):
    wait_for(lambda: server.metrics()[name] == value, f"{name} to be {value}")


class Call:
    """A request on a connection of its own. To leave its `with` block is to hang up."""

    def __init__(self, server, path, body, headers=None):
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)
        self._response = None
        sent = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._connection.request("POST", path, sent, headers or {})

    @property
    def response(self):
        self._response = self._response or self._connection.getresponse()
        return self._response

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._response:
            self._response.close()
        self._connection.close()
