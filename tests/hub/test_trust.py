"""A hub that lies, and where the token may go."""

import ssl
import subprocess

import pytest
from hub_user import MODEL, REPO, SMALL, WEIGHTS, contents, index_of, redirect_to, status
from mock_hub import MockHub, tree_entry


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
