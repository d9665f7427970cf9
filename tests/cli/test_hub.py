"""The hub client, through locate_probe, against a mock hub and beside huggingface_hub."""

import json
import random
import resource
import socket
import ssl
import subprocess
from pathlib import Path

import huggingface_hub as hf
import pytest
from filelock import FileLock
from locations import BIN
from mock_hub import MockHub, blob_name, tree_entry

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


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    """With it, huggingface_hub also calls the real hub."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)


@pytest.fixture
def hub():
    with MockHub() as hub:
        hub.publish(REPO, {**UNWANTED, **MODEL})
        yield hub


@pytest.fixture
def mirror(hub):
    with MockHub() as mirror:
        mirror.heads, mirror.commits = hub.heads, hub.commits
        yield mirror


@pytest.fixture
def user(tmp_path, hub):
    (tmp_path / "home").mkdir()
    return User(tmp_path / "home", hub)


@pytest.fixture
def dead_endpoint():
    with socket.socket() as bound:  # Ours, and not listening.
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


class TestChoiceOfFiles:
    def test_only_the_needed_files_are_downloaded(self, hub, user):
        folder = user.gets()
        assert folder == user.folder / "snapshots" / hub.heads[REPO]
        assert contents(folder) == MODEL
        assert set(hub.downloads()) <= set(MODEL)

    def test_the_index_decides_which_shards_are_downloaded(self, hub, user):
        wanted = {**SMALL, **index_of(SHARDS), **SHARDS}
        hub.publish(REPO, {**UNWANTED, **wanted, "a-old.safetensors": b"stale"})
        assert contents(user.gets()) == wanted

    def test_a_shard_that_the_repository_lacks_is_named_before_any_is_fetched(self, hub, user):
        hub.publish(REPO, {**SMALL, **index_of(SHARDS), "a-1.safetensors": b"first"})
        assert "missing the shard a-2.safetensors" in user.is_told()
        assert not hub.requests_for("a-1.safetensors")

    def test_the_tokenizer_comes_without_weights_and_is_completed_later(self, hub, user):
        assert contents(user.gets(verb="tokenizer")) == SMALL
        hub.requests.clear()
        user.gets(verb="tokenizer")
        assert not hub.requests
        assert contents(user.gets()) == MODEL
        assert hub.downloads() == ["model.safetensors"]

    def test_a_tag_fetches_every_part_of_that_quantisation(self, hub, user):
        hub.publish(REPO, GGUFS)
        first = user.gets(f"{REPO}:f16")
        assert first.read_bytes() == b"part one"
        assert sorted(contents(first.parent).values()) == [b"part one", b"part two"]
        assert len(hub.downloads()) == 2

    def test_the_default_quantisation_is_logged_and_ignores_what_is_cached(self, hub, user):
        hub.publish(REPO, GGUFS)
        user.gets(f"{REPO}:Q8_0")
        assert user.gets().read_bytes() == b"four"
        assert f"using {REPO}:Q4_K_M" in user.log

    def test_a_tag_that_is_newer_than_the_cache_is_found(self, hub, user):
        hub.publish(REPO, GGUFS)
        user.gets()
        assert "it has F16, Q4_K_M, Q8_0" in user.is_told(f"{REPO}:Q6_K")
        hub.publish(REPO, {**GGUFS, "tiny-Q6_K.gguf": b"six"})
        assert user.gets(f"{REPO}:Q6_K").read_bytes() == b"six"
        assert user.gets(HF_HUB_OFFLINE="1").read_bytes() == b"four"


class TestCache:
    @pytest.mark.parametrize("files", [MODEL, GGUFS, {**SMALL, **index_of(SHARDS), **SHARDS}])
    def test_a_complete_snapshot_costs_no_request(self, hub, user, files):
        hub.publish(REPO, files)
        first = user.gets()
        hub.publish(REPO, {**files, "README.md": b"newer"})
        hub.requests.clear()
        assert user.gets() == first
        assert not hub.requests

    def test_pull_takes_the_newest_revision_and_fetches_only_what_changed(self, hub, user):
        user.gets()
        newer = {**MODEL, "config.json": b'{"newer": true}'}
        hub.publish(REPO, newer)
        hub.requests.clear()
        assert contents(user.gets(verb="pull")) == newer
        assert hub.downloads() == ["config.json"]
        assert contents(user.gets()) == newer

    def test_a_failed_pull_leaves_the_old_revision_in_use(self, hub, user):
        old = user.gets()
        hub.publish(REPO, {**MODEL, "model.safetensors": b"newer"})
        hub.script("model.safetensors", status(404))
        assert "model.safetensors of acme/tiny" in user.is_told(verb="pull")
        assert user.gets(HF_HUB_OFFLINE="1") == old

    def test_pull_replaces_a_blob_with_the_wrong_hash(self, user):
        user.gets()
        user.blob.write_bytes(bytes(len(WEIGHTS)))
        assert contents(user.gets(verb="pull")) == MODEL
        assert "model.safetensors differs" in user.log

    @pytest.mark.parametrize(
        "damage",
        [
            lambda user: user.blob.unlink(),
            lambda user: user.blob.write_bytes(WEIGHTS[:100]),
            lambda user: (user.folder / "refs/main").write_text("../../.."),
            lambda user: next((user.folder / "trees").iterdir()).write_text('{"format_ver'),
        ],
    )
    def test_a_damaged_cache_still_gives_the_model(self, user, damage):
        user.gets()
        damage(user)
        assert contents(user.gets()) == MODEL

    def test_an_edited_config_is_kept(self, user):
        config = user.gets() / "config.json"
        config.write_text('{"edited": "to lengthen the context"}')
        user.gets()
        assert "edited" in config.read_text()

    def test_offline_makes_no_request_and_says_what_is_missing(self, hub, user):
        assert "HF_HUB_OFFLINE" in user.is_told(HF_HUB_OFFLINE="true")
        assert "HF_HUB_OFFLINE" in user.is_told(verb="pull", HF_HUB_OFFLINE="1")
        assert not hub.requests
        user.gets(verb="tokenizer", HF_HUB_OFFLINE="0")
        assert "lacks model.safetensors" in user.is_told(HF_HUB_OFFLINE="1")

    @pytest.mark.parametrize(
        ("variables", "cache"),
        [
            ({"XDG_CACHE_HOME": "~/x", "HF_HOME": ""}, "x/huggingface/hub"),
            ({"XDG_CACHE_HOME": "~/x", "HF_HOME": "~/h"}, "h/hub"),
            ({"HF_HOME": "~/h", "HF_HUB_CACHE": "~/c"}, "c"),
        ],
    )
    def test_the_most_specific_variable_places_the_cache(self, user, variables, cache):
        assert user.gets(**variables).parents[2] == user.home / cache

    def test_a_cache_that_cannot_be_made_is_named(self, user):
        (user.home / "file").touch()
        assert f"cannot write {user.home}/file" in user.is_told(HF_HOME="~/file")


class TestSharingWithPython:
    def test_python_uses_what_weft_downloaded(self, hub, user):
        folder = user.gets()
        hub.requests.clear()
        options = {**user.for_python, "allow_patterns": list(MODEL)}
        assert Path(hf.snapshot_download(REPO, local_files_only=True, **options)) == folder
        assert Path(hf.snapshot_download(REPO, **options)) == folder
        assert not hub.requests_for("/resolve/")
        scan = hf.scan_cache_dir(user.cache)
        assert not scan.warnings
        assert [(repo.nb_files, set(repo.refs)) for repo in scan.repos] == [(len(MODEL), {"main"})]

    def test_both_leave_the_same_links_and_listing(self, user, tmp_path):
        def layout(folder):
            links = {
                p.relative_to(folder): p.readlink() for p in folder.rglob("*") if p.is_symlink()
            }
            listings = [json.loads(path.read_text()) for path in folder.glob("trees/*")]
            return links, listings, contents(folder / "blobs"), contents(folder / "refs")

        user.gets()
        options = {**user.for_python, "cache_dir": tmp_path / "python"}
        hf.snapshot_download(REPO, allow_patterns=list(MODEL), **options)
        assert layout(user.folder) == layout(tmp_path / "python" / user.folder.name)

    def test_weft_uses_a_snapshot_that_python_downloaded(self, hub, user):
        folder = hf.snapshot_download(REPO, **user.for_python)
        hub.requests.clear()
        assert user.gets() == Path(folder)
        assert not hub.requests

    def test_weft_uses_files_that_python_fetched_one_by_one(self, hub, user):
        files = {name: data for name, data in MODEL.items() if "template" not in name}
        hub.publish(REPO, files)
        for name in files:
            hf.hf_hub_download(REPO, name, **user.for_python)
        with pytest.raises(hf.errors.EntryNotFoundError):
            hf.hf_hub_download(REPO, "chat_template.jinja", **user.for_python)
        hub.requests.clear()
        assert contents(user.gets()) == files
        assert not hub.requests

    @pytest.mark.parametrize(
        "missing", ["model.safetensors", "chat_template.jinja", "generation_config.json"]
    )
    def test_what_python_left_out_is_fetched(self, hub, user, missing):
        for name in MODEL.keys() - {missing}:
            hf.hf_hub_download(REPO, name, **user.for_python)
        hub.requests.clear()
        assert contents(user.gets()) == MODEL
        assert hub.downloads() == [missing]

    def test_a_doubtful_snapshot_serves_with_a_warning_when_the_hub_is_down(
        self, user, dead_endpoint
    ):
        for name in MODEL.keys() - {"chat_template.jinja"}:
            hf.hf_hub_download(REPO, name, **user.for_python)
        assert (user.gets(HF_ENDPOINT=dead_endpoint) / "model.safetensors").exists()
        assert "may lack chat_template.jinja" in user.log

    def test_weft_waits_for_the_lock_that_python_holds(self, hub, user):
        lock = user.cache / ".locks" / user.folder.name / f"{user.blob.name}.lock"
        lock.parent.mkdir(parents=True)
        with FileLock(lock):
            process = user.start()
            assert "waiting for another download" in process.stderr.readline()
            assert not hub.requests_for("model.safetensors")
        assert contents(user.finish(process)) == MODEL


class TestInterruptions:
    def ranges(self, hub):
        return [request.range for request in hub.requests_for("model.safetensors")]

    def test_progress_rises_to_the_size_of_each_file(self, user):
        user.gets()
        reports = [line.split(" ", 2) for line in user.lines[:-1]]
        for name, data in MODEL.items():
            done = [int(done) for done, _, file in reports if file == name]
            assert done == sorted(done)
            assert not data or (done[-1], done.count(len(data))) == (len(data), 1)
        assert all(int(total) == len(MODEL[file]) for _, total, file in reports)

    def test_a_dropped_connection_resumes(self, hub, user):
        hub.script("model.safetensors", cut_at(1000), cut_at(500))
        assert contents(user.gets()) == MODEL
        assert self.ranges(hub) == [None, "bytes=1000-", "bytes=1500-"]

    def test_a_server_that_ignores_ranges_starts_the_file_again(self, hub, user):
        user.leave_partial(WEIGHTS[:1000])
        hub.script("model.safetensors", lambda handler: handler.send(200, WEIGHTS))
        assert contents(user.gets()) == MODEL
        assert self.ranges(hub) == ["bytes=1000-"]

    def test_a_stalled_download_times_out_and_resumes(self, hub, user):
        hub.script("model.safetensors", stall_at(1000))
        assert contents(user.gets(HF_HUB_DOWNLOAD_TIMEOUT="1")) == MODEL
        assert self.ranges(hub) == [None, "bytes=1000-"]

    def test_an_exception_from_the_callback_cancels_and_keeps_what_arrived(self, hub, user):
        hub.script("model.safetensors", stall_at(5000))
        user.finish(user.start(cancel_after=5000), expected_status=3)
        assert user.partial.read_bytes() == WEIGHTS[:5000]
        assert contents(user.gets()) == MODEL

    def test_a_killed_download_resumes(self, hub, user):
        hub.script("model.safetensors", stall_at(5000))
        process = user.start()
        wait_for_progress(process, 5000)
        process.kill()
        process.communicate()
        assert not user.blob.exists()
        assert not hf.scan_cache_dir(user.cache).warnings
        assert contents(user.gets()) == MODEL
        assert self.ranges(hub) == [None, "bytes=5000-"]

    def test_two_processes_download_a_file_once(self, hub, user):
        hub.script("model.safetensors", stall_at(5000))
        first = user.start()
        wait_for_progress(first, 5000)
        second = user.start()
        wait_for_progress(second, 5000)
        hub.released.set()
        assert contents(user.finish(first)) == contents(user.finish(second)) == MODEL
        assert self.ranges(hub) == [None]

    @pytest.mark.parametrize(
        ("leftover", "ranges"),
        [
            (b"corrupt", ["bytes=7-", None]),
            (bytes(len(WEIGHTS)), [None]),
            (WEIGHTS + b"more", [None]),
            (WEIGHTS, []),
        ],
        ids=["corrupt", "whole but corrupt", "too long", "whole"],
    )
    def test_any_leftover_ends_in_the_right_file(self, hub, user, leftover, ranges):
        user.leave_partial(leftover)
        assert contents(user.gets()) == MODEL
        assert self.ranges(hub) == ranges
        assert not list(user.folder.rglob("*.incomplete"))

    def test_a_failed_write_is_reported_and_resumed(self, hub, user):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

        assert f"cannot write {user.partial}" in user.is_told(before=limit_files)
        assert contents(user.gets()) == MODEL
        assert self.ranges(hub) == [None, "bytes=100000-"]

    def test_a_file_larger_than_the_free_space_is_refused_at_once(self, hub, user):
        entry = {**tree_entry("tiny.gguf", b""), "size": 10**18}
        hub.script("/tree/", lambda handler: handler.send_json([entry]))
        assert "tiny.gguf needs 1000000000000 MB" in user.is_told()
        assert not hub.downloads()


class TestRefusals:
    @pytest.mark.parametrize("code", [401, 404])
    def test_an_unknown_name_is_neither_local_nor_on_the_hub(self, hub, user, code):
        hub.script("/revision/", status(code))
        line = user.is_told("models/typo")
        assert "models/typo is not a local path" in line
        assert "no such model" in line
        assert len(hub.requests) == 1
        assert not user.cache.exists()

    @pytest.mark.parametrize(
        ("code", "token", "advice"), [(401, "", "HF_TOKEN"), (403, "t", "account")]
    )
    def test_a_gated_model_says_where_to_ask(self, hub, user, code, token, advice):
        hub.script("/resolve/", status(code, X_Error_Code="GatedRepo"))
        line = user.is_told(HF_TOKEN=token)
        assert "gated; ask for access at https://huggingface.co/acme/tiny" in line
        assert advice in line
        assert not contents(user.folder / "blobs")

    def test_hashes_hidden_by_a_gate_are_reported_as_the_gate(self, hub, user):
        entry = {**tree_entry("tiny.gguf", b"x"), "lfs": {"oid": "*" * 64}}
        hub.script("/tree/", lambda handler: handler.send_json([entry]))
        assert "is gated" in user.is_told()

    @pytest.mark.parametrize("route", ["/revision/", "/tree/", "model.safetensors"])
    def test_passing_failures_are_retried(self, hub, user, route):
        hub.script(route, status(503), status(429, Retry_After=0))
        assert contents(user.gets()) == MODEL

    @pytest.mark.parametrize("code", [429, 500])
    def test_retries_end(self, hub, user, code):
        hub.script("/revision/", *[status(code, Retry_After=0)] * 20)
        assert f"HTTP {code}" in user.is_told()
        assert len(hub.requests) == 6

    @pytest.mark.parametrize("header", [{"Retry_After": 240}, {"RateLimit": '"api";r=0;t=240'}])
    def test_a_long_wait_is_left_to_the_user(self, hub, user, header):
        hub.script("/revision/", status(429, **header))
        assert "again in 240 s" in user.is_told()

    def test_no_network_is_one_line(self, user, dead_endpoint):
        assert f"cannot reach {dead_endpoint}" in user.is_told(HF_ENDPOINT=dead_endpoint)

    @pytest.mark.parametrize(
        ("name", "value"),
        [
            ("HF_ENDPOINT", "127.0.0.1"),
            ("HF_HUB_DOWNLOAD_TIMEOUT", "1m"),
            ("HF_TOKEN", "a\r\nX: y"),
        ],
    )
    def test_a_bad_setting_is_named(self, hub, user, name, value):
        assert name in user.is_told(**{name: value})
        assert not hub.requests


class TestUntrustedReplies:
    @pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
    @pytest.mark.parametrize(
        "spoil",
        [lambda data: data[:-1] + b"?", lambda data: data[:-1], lambda data: data + b"?"],
        ids=["changed", "short", "long"],
    )
    def test_wrong_bytes_never_enter_the_cache(self, hub, user, name, spoil):
        hub.script(
            name.replace("config", "/config"), *[lambda h: h.send(200, spoil(MODEL[name]))] * 9
        )
        assert name in user.is_told()
        assert set(contents(user.folder / "blobs").values()) <= set(MODEL.values())
        assert not (user.folder / "refs/main").exists()

    def test_another_range_than_was_asked_for_is_refused(self, hub, user):
        user.leave_partial(WEIGHTS[:1000])
        hub.script("model.safetensors", status(206, Content_Range="bytes 10-31/600000"))
        assert "another part" in user.is_told()
        assert user.partial.read_bytes() == WEIGHTS[:1000]

    @pytest.mark.parametrize(
        ("change", "complaint"),
        [
            ({"path": "../../../../../../out.gguf"}, "unsafe file name"),
            ({"path": "a/../../out.gguf"}, "unsafe file name"),
            ({"path": "{home}/out.gguf"}, "unsafe file name"),
            ({"path": "a\0/out.gguf"}, "unsafe file name"),
            ({"path": "\x1b[2J.gguf"}, "nor a GGUF model"),
            ({"lfs": {"oid": "../../" + "a" * 58}}, "no valid hash"),
            ({"lfs": None, "oid": "../../" + "a" * 34}, "no valid hash"),
            ({"size": -1}, "no valid size"),
        ],
    )
    def test_a_bad_listing_writes_nothing(self, hub, user, change, complaint):
        entry = {**tree_entry("tiny.gguf", b"x"), **change}
        entry["path"] = entry["path"].format(home=user.home)
        hub.script("/tree/", lambda handler: handler.send_json([entry]))
        assert complaint in user.is_told()
        assert not list(user.home.iterdir())

    @pytest.mark.parametrize(
        "body", [b'{"sha": "../../../out"}', b'{"sha": 7}', b"[]", b"<html>Log in first</html>"]
    )
    def test_a_bad_commit_writes_nothing(self, hub, user, body):
        hub.script("/revision/", lambda handler: handler.send(200, body))
        assert f"the reply of {hub.url}" in user.is_told()
        assert not list(user.home.iterdir())

    def test_an_index_cannot_name_a_shard_elsewhere(self, hub, user):
        hub.publish(REPO, {**SMALL, **index_of(["../out.safetensors"])})
        assert "not a file name in its folder" in user.is_told()

    def test_endless_pages_end(self, hub, user):
        def again(handler):
            handler.send_json([], {"Link": f'<{hub.url}{handler.path}>; rel="next"'})

        hub.script("/tree/", *[again] * 1000)
        assert "pages" in user.is_told()

    def test_endless_redirects_end(self, hub, user):
        hub.script("/revision/", *[redirect_to(hub)] * 100)
        assert "redirected more than" in user.is_told()

    def test_a_redirect_cannot_read_a_local_file(self, hub, user):
        (user.home / "weights").write_bytes(WEIGHTS)
        hub.script("model.safetensors", status(302, Location=f"file://{user.home}/weights"))
        assert "not HTTPS" in user.is_told()


class TestToken:
    def tokens(self, hub):
        return {request.authorization for request in hub.requests}

    def test_the_variable_wins_over_the_file(self, hub, user):
        user.cache.mkdir(parents=True)
        (user.cache.parent / "token").write_text("from_file\n")
        user.gets()
        assert self.tokens(hub) == {"Bearer from_file"}
        hub.requests.clear()
        user.gets(verb="pull", HF_TOKEN="from_variable")
        assert self.tokens(hub) == {"Bearer from_variable"}

    def test_it_follows_a_redirect_only_within_the_hub(self, hub, mirror, user):
        hub.script("/old/name/", status(307, Location=f"/api/models/{REPO}/revision/main"))
        hub.heads["old/name"] = hub.heads[REPO]
        hub.script("model.safetensors", redirect_to(mirror))
        assert contents(user.gets("old/name", HF_TOKEN="secret")) == MODEL
        assert self.tokens(hub) == {"Bearer secret"}
        assert self.tokens(mirror) == {None}

    def test_it_does_not_follow_a_link_to_the_next_page(self, hub, mirror, user):
        link = {"Link": f'<{mirror.url}/page2>; rel="next"'}
        hub.script("/tree/", lambda handler: handler.send_json([], link))
        mirror.script("/page2", lambda handler: handler.send_json([]))
        user.is_told(HF_TOKEN="secret")
        assert self.tokens(mirror) == {None}

    def test_a_resumed_download_keeps_its_range_across_a_redirect(self, hub, mirror, user):
        user.leave_partial(WEIGHTS[:1000])
        hub.script("model.safetensors", redirect_to(mirror))
        assert contents(user.gets()) == MODEL
        assert [request.range for request in mirror.requests] == ["bytes=1000-"]


def test_https_needs_a_trusted_certificate_and_never_falls_to_http(hub, user, tmp_path):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "certificate.pem")
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=mock"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command.split() + options, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with MockHub(tls) as secure:
        secure.publish(REPO, MODEL)
        user.environment["HF_ENDPOINT"] = secure.url
        assert "SSL_CERT_FILE" in user.is_told()
        assert contents(user.gets(SSL_CERT_FILE=certificate)) == MODEL
        secure.script("/revision/", redirect_to(hub))
        assert "not HTTPS" in user.is_told(verb="pull", CURL_CA_BUNDLE=certificate)
    assert not hub.requests
