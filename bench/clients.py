"""Streaming clients that share the server's cores, and so do almost nothing while the clock runs.

They only note when bytes arrive. Requests are encoded before, and replies are parsed after.
"""

import bisect
import itertools
import json
import selectors
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

HOST = "127.0.0.1"
PATIENCE_SECONDS = 900
READ_BYTES = 1 << 16

Json = dict[str, Any]


@dataclass
class Reply:
    sent: float
    text_times: list[float]
    """When each event with text arrived."""
    usage: Json

    @property
    def first_token_seconds(self) -> float:
        return self.text_times[0] - self.sent

    @property
    def gaps(self) -> list[float]:
        return [later - earlier for earlier, later in itertools.pairwise(self.text_times)]


@dataclass
class Run:
    seconds: float
    replies: list[Reply]

    @property
    def tokens_per_second(self) -> float:
        return sum(int(reply.usage["completion_tokens"]) for reply in self.replies) / self.seconds


@dataclass
class Recording:
    sent: float
    times: list[float]
    pieces: list[bytes]

    def events(self) -> Iterator[tuple[float, Json]]:
        """Each server-sent event, and when the HTTP chunk that ends it had arrived."""
        raw = b"".join(self.pieces)
        ends = list(itertools.accumulate(map(len, self.pieces)))
        head, _, _ = raw.partition(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 200") or b"chunked" not in head.lower():
            raise SystemExit(f"expected a stream, and got:\n{raw[:1000].decode(errors='replace')}")
        position, unfinished = len(head) + 4, b""
        while position < len(raw):
            start = raw.index(b"\r\n", position) + 2
            end = start + int(raw[position:start], 16)
            *lines, unfinished = (unfinished + raw[start:end]).split(b"\n")
            for line in lines:
                if line.startswith(b"data: {"):
                    yield self.times[bisect.bisect_left(ends, end)], json.loads(line[6:])
            position = end + 2

    def reply(self, tokens: int) -> Reply:
        reply = Reply(self.sent, [], {})
        event: Json = {}
        for arrived, event in self.events():
            reply.usage = event.get("usage") or reply.usage
            for choice in event.get("choices", []):
                if choice.get("text") or choice.get("delta", {}).get("content"):
                    reply.text_times.append(arrived)
        if reply.usage.get("completion_tokens") != tokens:
            raise SystemExit(f"expected a reply of {tokens} tokens, but it ended with {event}")
        return reply


def encode(port: int, path: str, fields: Json, tokens: int) -> bytes:
    length = {"max_tokens": tokens, "ignore_eos": True}
    stream = {"stream": True, "stream_options": {"include_usage": True}}
    body = json.dumps({"model": "bench", "temperature": 0} | length | stream | fields).encode()
    head = (
        f"POST {path} HTTP/1.1\r\nHost: {HOST}:{port}\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


def run_clients(
    port: int, path: str, requests: list[Json], *, clients: int, tokens: int, timed: bool = True
) -> Run:
    """Each client takes the next request as its last one ends. Replies are `tokens` long.

    Unless `timed`, a client sleeps until its reply is whole, and the times within it mean nothing.
    """
    waiting = [encode(port, path, fields, tokens) for fields in reversed(requests)]
    recordings: list[Recording] = []
    selector = selectors.DefaultSelector()

    def send_next() -> None:
        if not waiting:
            return
        recordings.append(Recording(time.perf_counter(), [], []))
        connection = socket.create_connection((HOST, port))
        if not timed:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, READ_BYTES)
        connection.sendall(waiting.pop())
        connection.setblocking(False)
        selector.register(connection, selectors.EVENT_READ, (connection, recordings[-1]))

    started = time.perf_counter()
    with selector:
        for _ in range(clients):
            send_next()
        while selector.get_map():
            ready = selector.select(PATIENCE_SECONDS)
            now = time.perf_counter()
            if not ready:
                raise SystemExit(f"the server sent nothing for {PATIENCE_SECONDS} seconds")
            for key, _ in ready:
                connection, recording = key.data
                if piece := connection.recv(READ_BYTES):
                    recording.times.append(now)
                    recording.pieces.append(piece)
                else:
                    selector.unregister(connection)
                    connection.close()
                    send_next()
    seconds = time.perf_counter() - started
    return Run(seconds, [recording.reply(tokens) for recording in recordings])
