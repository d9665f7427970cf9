"""Clients that hang up or stop reading, and a server that is told to stop."""

import contextlib
import http.client
import json
import random
import signal

import pytest
from api_requests import ENDLESS, GENERATING, Call, await_metric
from serving import PATIENCE, serve, wait_for

COMPLETIONS = "/v1/completions"
CANCELLED = 'weft_replies_total{finish="cancelled"}'
STEP_TOKENS = 16

streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def server(long_babbler):
    flags = ["--max-batch-size", 2, "--max-num-tokens", STEP_TOKENS, "--keep-alive-seconds", 0.05]
    with serve(long_babbler, *flags) as running:
        yield running


class Progress:
    """What a server's counters have gained since this was made."""

    def __init__(self, server):
        self._server = server
        self._start = server.metrics()

    def __getitem__(self, name):
        return self._server.metrics()[name] - self._start[name]

    def await_gain(self, name, gain):
        wait_for(lambda: self[name] >= gain, f"{name} to gain {gain}")


def pinned_pages(server):
    return sum(value for name, value in server.metrics().items() if 'state="pinned"' in name)


def check_that_work_stops(server):
    server.get("/health")  # By its answer, the server's thread has seen the client leave.
    since = Progress(server)
    server.wait_until_idle()
    assert since["weft_steps_total"] <= 1
    assert pinned_pages(server) == 0
    assert server.metrics()["vllm:kv_cache_usage_perc"] == 0


def long_prompt(seed):
    return random.Random(seed).choices(range(100, 40_000), k=100_000)


@streamed_or_not
def test_leaving_during_decode_stops_the_work_within_a_step(server, stream):
    progress = Progress(server)
    with Call(server, COMPLETIONS, ENDLESS | {"stream": stream, "n": 2}):
        progress.await_gain("weft_generated_tokens_total", 20)
        assert pinned_pages(server) > 0
    check_that_work_stops(server)
    assert progress[CANCELLED] == 2


@streamed_or_not
def test_leaving_during_prefill_stops_the_work_and_keeps_it_for_a_retry(server, stream):
    prompt = long_prompt(stream)
    progress = Progress(server)
    with Call(server, COMPLETIONS, ENDLESS | {"prompt": prompt, "max_tokens": 1, "stream": stream}):
        progress.await_gain("weft_steps_total", 20)
        assert pinned_pages(server) > 0
    check_that_work_stops(server)
    assert (progress[CANCELLED], progress["weft_generated_tokens_total"]) == (1, 0)

    computed = int(progress["weft_steps_total"]) * STEP_TOKENS
    retry = server.post(COMPLETIONS, json={"prompt": prompt[: computed + 100], "max_tokens": 1})
    assert retry.json()["usage"]["prompt_tokens_details"]["cached_tokens"] == computed


@streamed_or_not
def test_leaving_the_queue_frees_the_place_and_disturbs_nobody(server, stream):
    progress = Progress(server)
    with Call(server, COMPLETIONS, ENDLESS | {"n": 2}):
        await_metric(server, "vllm:num_requests_running", 2)
        with Call(server, COMPLETIONS, ENDLESS | {"stream": stream}) as queued:
            await_metric(server, "vllm:num_requests_waiting", 1)
            if stream:
                assert queued.response.status == 200
        await_metric(server, "vllm:num_requests_waiting", 0)
        assert server.metrics()["vllm:num_requests_running"] == 2
    check_that_work_stops(server)
    assert progress["weft_time_to_first_token_seconds_count"] == 2


@pytest.mark.parametrize("path", GENERATING)
def test_a_stream_sends_keep_alives_during_a_long_prefill(server, path):
    body = json.dumps(GENERATING[path] | {"stream": True}).replace("Hello", " la" * 100_000)
    progress = Progress(server)
    with Call(server, path, body.encode()) as call:
        keep_alives = 0
        while keep_alives < 3:
            line = call.response.readline()
            assert line, "the stream ended"
            keep_alives += line.startswith((b":", b"event: ping"))
        assert progress["weft_generated_tokens_total"] == 0
    check_that_work_stops(server)


def test_a_reader_that_has_stopped_stalls_nobody_and_is_dropped(long_babbler):
    wordy = ENDLESS | {"stream": True, "logprobs": 20, "n": 8}
    with (
        serve(long_babbler, "--idle-seconds", 1) as server,
        Call(server, COMPLETIONS, wordy) as stopped,
    ):

        def is_dropped():
            assert server.post(COMPLETIONS, json=GENERATING[COMPLETIONS]).status_code == 200
            return server.metrics()[CANCELLED] == 8

        wait_for(is_dropped, "the reader to be dropped")
        check_that_work_stops(server)
        with pytest.raises(http.client.IncompleteRead):
            stopped.response.read()


def await_closed_port(server):
    def is_closed():
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as probe:
            try:
                probe.connect()
            except ConnectionError:
                return True

    wait_for(is_closed, "the server to stop listening")


def test_sigterm_lets_running_and_waiting_requests_end(long_babbler):
    body = ENDLESS | {"max_tokens": 50}
    flags = ["--max-batch-size", 1, "--drain-seconds", PATIENCE]
    with serve(long_babbler, *flags) as server, contextlib.ExitStack() as calls:
        with Call(server, COMPLETIONS, ENDLESS):
            await_metric(server, "vllm:num_requests_running", 1)
            whole = calls.enter_context(Call(server, COMPLETIONS, body))
            streamed = calls.enter_context(Call(server, COMPLETIONS, body | {"stream": True}))
            await_metric(server, "vllm:num_requests_waiting", 2)
            server.process.terminate()
            await_closed_port(server)
        assert json.load(whole.response)["usage"]["completion_tokens"] == 50
        assert streamed.response.read().endswith(b"data: [DONE]\n\n")
        assert server.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("seconds, again", [(0.2, False), (10 * PATIENCE, True)])
def test_a_drain_ends_at_its_deadline_or_at_a_second_signal(long_babbler, seconds, again):
    with (
        serve(long_babbler, "--drain-seconds", seconds) as server,
        Call(server, COMPLETIONS, ENDLESS | {"stream": True}) as call,
    ):
        assert call.response.readline()
        server.process.send_signal(signal.SIGINT)
        await_closed_port(server)
        if again:
            server.process.send_signal(signal.SIGINT)
        with pytest.raises(http.client.IncompleteRead):
            call.response.read()
        assert server.process.wait(PATIENCE) == 0
