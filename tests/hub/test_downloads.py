"""Which files the hub client fetches, and the cache that it shares with huggingface_hub."""

import json
from pathlib import Path

import huggingface_hub as hf
import pytest
from filelock import FileLock
from hub_user import (
    GGUFS,
    MODEL,
    REPO,
    SHARDS,
    SMALL,
    UNWANTED,
    WEIGHTS,
    contents,
    index_of,
    status,
)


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
