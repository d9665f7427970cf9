"""A small Hugging Face hub on the loopback address, which misbehaves on request."""

import hashlib
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


def is_lfs(path):
    return path.endswith((".safetensors", ".gguf", ".bin", ".onnx"))


def git_sha1(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def blob_name(path, data):
    return hashlib.sha256(data).hexdigest() if is_lfs(path) else git_sha1(data)


def tree_entry(path, data):
    entry = {"type": "file", "path": path, "size": len(data), "oid": git_sha1(data)}
    if is_lfs(path):
        entry["oid"] = git_sha1(b"pointer to " + data)
        entry["lfs"] = {"oid": blob_name(path, data), "size": len(data), "pointerSize": 134}
    return entry


@dataclass
class Request:
    path: str
    range: str | None
    authorization: str | None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def send(self, status, body=b"", headers=None, stop_at=None):
        """Sends a reply, or its body only up to `stop_at`."""
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:stop_at])
        self.close_connection = stop_at is not None

    def send_json(self, value, headers=None):
        self.send(200, json.dumps(value).encode(), headers)

    def send_file(self, data, headers=None, stop_at=None):
        if wanted := self.headers["Range"]:
            start = int(wanted.removeprefix("bytes=").removesuffix("-"))
            if start >= len(data):
                return self.send(416)
            span = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}
            return self.send(206, data[start:], {**(headers or {}), **span}, stop_at)
        return self.send(200, data, headers, stop_at)

    def do_GET(self):
        hub = self.server
        path = unquote(urlsplit(self.path).path)
        hub.requests.append(Request(path, self.headers["Range"], self.headers["Authorization"]))
        for part, answers in hub.scripts.items():
            if part in path and answers:
                return answers.pop(0)(self)
        return self.answer_normally()

    do_HEAD = do_GET

    def answer_normally(self):
        hub = self.server
        url = urlsplit(self.path)
        owner, name, route, *rest = unquote(url.path).removeprefix("/api/models")[1:].split("/")
        repo = f"{owner}/{name}"
        if repo not in hub.heads:
            return self.send(401, headers={"X-Error-Code": "RepoNotFound"})
        commit = hub.heads[repo] if rest[0] == "main" else rest[0]
        files = hub.commits[commit]
        if route == "revision":
            siblings = [{"rfilename": path} for path in files]
            return self.send_json({"id": repo, "sha": commit, "siblings": siblings})
        if route == "tree":
            return self.send_tree(url, files)
        path = "/".join(rest[1:])
        headers = {"X-Repo-Commit": commit}
        if path not in files:
            return self.send(404, headers={**headers, "X-Error-Code": "EntryNotFound"})
        return self.send_file(files[path], {**headers, "ETag": f'"{blob_name(path, files[path])}"'})

    def send_tree(self, url, files):
        hub = self.server
        folders = sorted({path.rpartition("/")[0] for path in files} - {""})
        entries = [{"type": "directory", "path": f, "size": 0, "oid": "0" * 40} for f in folders]
        entries += [tree_entry(path, data) for path, data in files.items()]
        start = int(parse_qs(url.query).get("cursor", ["0"])[0])
        end = start + hub.page_size
        link = {"Link": f'<{hub.url}{url.path}?recursive=true&cursor={end}>; rel="next"'}
        self.send_json(entries[start:end], link if end < len(entries) else None)


class MockHub(ThreadingHTTPServer):
    page_size = 5  # Small, so that most listings take several pages.

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.heads = {}
        self.commits = {}
        self.scripts = {}
        self.requests = []
        self.released = threading.Event()  # Stalled answers wait for this.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # Clients hang up on purpose here.

    def publish(self, repo, files):
        """Makes `files` the newest revision of `repo`, and returns its commit."""
        commit = git_sha1(f"{repo} {len(self.commits)}".encode())
        self.heads[repo] = commit
        self.commits[commit] = dict(files)
        return commit

    def script(self, part_of_path, *answers):
        """Has each of `answers`, a function of the Handler, serve one matching request."""
        self.scripts[part_of_path] = list(answers)

    def requests_for(self, part_of_path):
        return [request for request in self.requests if part_of_path in request.path]

    def downloads(self):
        return sorted(request.path.split("/", 5)[5] for request in self.requests_for("/resolve/"))
