"""Past each limit, a request is refused in its API's shape, and the server goes on."""

import contextlib
import json
import os
import resource
import socket
from pathlib import Path

import pytest
from api_requests import ENDLESS, GENERATING, POSTS, Call, await_metric, error_message, refusal
from serving import PATIENCE, serve, wait_for

BODY_BYTES = 100_000
BOTH_SHAPES = ["/v1/chat/completions", "/v1/messages"]


@pytest.fixture(scope="module")
def strict(long_babbler):
    flags = ["--max-body-bytes", BODY_BYTES, "--max-queue", 2, "--max-batch-size", 1]
    with serve(long_babbler, *flags) as server:
        yield server


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), PATIENCE)


def refusal_of_call(call, path, status):
    assert call.response.status == status
    return error_message(path, status, json.load(call.response))


@pytest.mark.parametrize("path", POSTS)
def test_a_body_may_reach_the_limit_but_not_pass_it(strict, path):
    body = json.dumps(POSTS[path]).encode()
    assert strict.post(path, content=body.ljust(BODY_BYTES)).status_code == 200
    assert str(BODY_BYTES) in refusal(strict.post(path, content=body.ljust(BODY_BYTES + 1)), 413)


@pytest.mark.parametrize("path", BOTH_SHAPES)
def test_a_large_body_is_refused_however_it_is_sent(strict, path):
    refusal(strict.post(path, content=b" " * 30_000_000), 413)
    refusal(strict.post(path, content=(b" " * 10_000 for _ in range(1000))), 413)
    with Call(strict, path, b"", {"Content-Length": str(10**15)}) as only_announced:
        refusal_of_call(only_announced, path, 413)


@pytest.mark.parametrize("path", POSTS)
def test_deep_json_is_refused(strict, path):
    for body in [b"[" * 90_000, b'{"a":' * 10_000 + b"1" + b"}" * 10_000]:
        assert "128 levels" in refusal(strict.post(path, content=body), 400)


@pytest.mark.parametrize("path", POSTS)
def test_a_body_that_is_no_json_object_is_refused(strict, path):
    for body in [b"", b"{", b"[]", b"null", b'{"prompt": "\xff"}', b'{"prompt": "\\ud800"}']:
        assert refusal(strict.post(path, content=body), 400)


def test_a_full_queue_refuses_without_waiting_and_recovers(strict):
    with contextlib.ExitStack() as calls:
        for _ in range(3):
            calls.enter_context(Call(strict, "/v1/completions", ENDLESS))
        await_metric(strict, "vllm:num_requests_running", 1)
        await_metric(strict, "vllm:num_requests_waiting", 2)
        for path, body in GENERATING.items():
            for stream in [False, True]:
                response = strict.post(path, json=body | {"stream": stream})
                assert "queue" in refusal(response, 429)
                assert int(response.headers["Retry-After"]) > 0
        assert strict.get("/health").status_code == 200
    strict.wait_until_idle()
    assert strict.post("/v1/completions", json=GENERATING["/v1/completions"]).status_code == 200


def test_each_reply_of_a_request_takes_a_place_in_the_queue(strict):
    def asking_for(n):
        return strict.post("/v1/completions", json=GENERATING["/v1/completions"] | {"n": n})

    with Call(strict, "/v1/completions", ENDLESS):
        await_metric(strict, "vllm:num_requests_running", 1)
        refusal(asking_for(3), 429)
        # No wait would make room for these.
        assert "from 1 to 3" in refusal(asking_for(4), 400)
    strict.wait_until_idle()
    assert len(asking_for(3).json()["choices"]) == 3


def test_connections_past_the_limit_are_refused_until_one_closes(babbler):
    with serve(babbler, "--max-connections", 2) as server:
        with connect(server), connect(server):
            for path in BOTH_SHAPES:
                response = server.post(path, json=POSTS[path])
                assert "2 connections" in refusal(response, 429)
                assert int(response.headers["Retry-After"]) > 0
        wait_for(lambda: server.get("/health").status_code == 200, "a free connection")


def test_idle_time_ends_silent_connections_and_unfinished_requests(babbler):
    with serve(babbler, "--idle-seconds", 0.3) as server, connect(server) as silent:
        for path in BOTH_SHAPES:
            with Call(server, path, b"{", {"Content-Length": "100"}) as unfinished:
                assert "0.3 seconds" in refusal_of_call(unfinished, path, 400)
        assert silent.recv(1) == b""


def test_without_file_descriptors_clients_wait_and_the_server_sleeps(babbler):
    with serve(babbler) as server:
        pid = server.process.pid
        most = len(os.listdir(f"/proc/{pid}/fd")) + 4
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (most, most))
        with contextlib.ExitStack() as crowd:
            for _ in range(20):
                crowd.enter_context(connect(server))
            wait_for(lambda: "Too many open files" in server.log(), "a warning")

            def sleeps():
                status = Path(f"/proc/{pid}/status").read_text()
                return int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])

            before = sleeps()
            wait_for(lambda: sleeps() > before + 5, "the server to sleep between its attempts")
        assert server.get("/health").status_code == 200
        assert server.log().count("Too many open files") == 1
