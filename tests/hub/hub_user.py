"""A small repository, answers that a mock hub can give, and a user who runs locate_probe."""

import json
import random
import subprocess
from pathlib import Path

from locations import BIN
from mock_hub import blob_name

REPO = "acme/tiny"
WEIGHTS = random.Random(1).randbytes(600_000)
SMALL = {
    "config.json": b'{"model_type": "llama"}',
    "generation_config.json": b'{"eos_token_id": 2}',
    "tokenizer.json": b'{"model": {}}',
    "tokenizer_config.json": b'{"eos_token": "</s>"}',
    "special_tokens_map.json": b"",
    "chat_template.jinja": b"{{ messages }}",
    "additional_chat_templates/tool use.jinja": b"{{ tools }}",
}
MODEL = {**SMALL, "model.safetensors": WEIGHTS}
UNWANTED = {
    "README.md": b"read me",
    "onnx/model.onnx": b"onnx",
    "onnx/config.json": b"{}",
    "pytorch_model.bin": b"pickle",
    "consolidated.safetensors": b"consolidated",
    "original/model.safetensors": b"original",
}
SHARDS = {"a-1.safetensors": b"first", "a-2.safetensors": b"second"}
GGUFS = {
    "tiny-Q4_K_M.gguf": b"four",
    "tiny-Q8_0.gguf": b"eight",
    "mmproj-F16.gguf": b"projector",
    "F16/tiny-F16-00001-of-00002.gguf": b"part one",
    "F16/tiny-F16-00002-of-00002.gguf": b"part two",
}


def index_of(shards):
    weight_map = {f"tensor{i}": name for i, name in enumerate(shards)}
    return {"model.safetensors.index.json": json.dumps({"weight_map": weight_map}).encode()}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def status(code, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda handler: handler.send(code, b"a page about the error", named)


def cut_at(count):
    return lambda handler: handler.send_file(WEIGHTS, stop_at=count)


def stall_at(count):
    """Sends the rest only when the test releases the hub."""

    def answer(handler):
        handler.send(200, WEIGHTS, stop_at=count)
        handler.server.released.wait()
        handler.wfile.write(WEIGHTS[count:])

    return answer


def redirect_to(hub):
    return lambda handler: handler.send(302, headers={"Location": hub.url + handler.path})


class User:
    """Runs the probe with a home of its own, and no other setting than the mock's address."""

    def __init__(self, home, hub):
        self.home = home
        self.environment = {"HOME": str(home), "HF_ENDPOINT": hub.url}
        self.cache = home / ".cache/huggingface/hub"
        self.folder = self.cache / "models--acme--tiny"
        self.blob = self.folder / "blobs" / blob_name("model.safetensors", WEIGHTS)
        self.partial = self.blob.with_suffix(".incomplete")
        self.for_python = {"cache_dir": self.cache, "endpoint": hub.url, "token": False}

    def start(self, model=REPO, verb="locate", cancel_after=None, before=None, **variables):
        return subprocess.Popen(
            [BIN / "locate_probe", verb, model, *([str(cancel_after)] if cancel_after else [])],
            env={**self.environment, **variables},
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=before,
            restore_signals=False,
        )

    def finish(self, process, expected_status=0):
        output, self.log = process.communicate(timeout=60)
        assert process.returncode == expected_status, self.log
        self.lines = output.splitlines()
        return Path(self.lines[-1]) if expected_status == 0 else None

    def gets(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))

    def is_told(self, *arguments, **options):
        """The one line of the error, which follows any lines of the log."""
        self.finish(self.start(*arguments, **options), expected_status=1)
        (line,) = [line for line in self.log.splitlines() if not line.startswith("weft: ")]
        return line

    def leave_partial(self, data):
        self.partial.parent.mkdir(parents=True)
        self.partial.write_bytes(data)


def wait_for_progress(process, count):
    assert any(line.startswith(f"{count} {len(WEIGHTS)} ") for line in process.stdout)
