"""Downloads that are interrupted or refused."""

import resource

import huggingface_hub as hf
import pytest
from hub_user import MODEL, WEIGHTS, contents, cut_at, stall_at, status, wait_for_progress
from mock_hub import tree_entry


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

    def test_a_disk_that_fills_during_a_download_loses_nothing(self, hub, user, small_disk):
        user.environment["HF_HUB_CACHE"] = str(small_disk.path / "hub")
        hub.script("model.safetensors", stall_at(5000))
        process = user.start()
        wait_for_progress(process, 5000)
        small_disk.leave_free(0)
        hub.released.set()
        user.finish(process, expected_status=1)
        assert "No space left on device" in user.log
        small_disk.clear()
        assert contents(user.gets()) == MODEL
        assert self.ranges(hub) == [None, "bytes=8192-"]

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
