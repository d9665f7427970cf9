"""Who may use the server, and what its log gives away."""

import json
import socket
from pathlib import Path

import command_line
import pytest
from api_requests import GENERATING, POSTS, refusal
from serving import serve

KEY = "sk-a-key-for-tests"
BEARER = {"Authorization": f"Bearer {KEY}"}
FRIEND = "https://friend.example"
CHAT = "/v1/chat/completions"
PRIVATE = "pangolin"


@pytest.fixture(scope="module")
def guarded(babbler):
    with serve(babbler, "--api-key", KEY, "--allow-origin", FRIEND) as server:
        yield server


def test_only_loopback_is_listened_on_by_default(quick_server):
    listening = [
        fields[1]
        for table in Path("/proc/net").glob("tcp*")
        for fields in map(str.split, table.read_text().splitlines())
        if fields[3] == "0A" and fields[1].endswith(f":{quick_server.port:04X}")
    ]
    assert listening == [f"0100007F:{quick_server.port:04X}"]


def test_a_bad_address_is_reported_before_the_model_is_looked_for():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = command_line.refusal("serve", "/no/model", "--port", port)
    assert f"port {port} of 127.0.0.1 is already in use" in message
    assert "'127..1'" in command_line.refusal("serve", "/no/model", "--host", "127..1")


@pytest.mark.parametrize("path", POSTS)
def test_the_key_guards_each_route_that_uses_the_model(guarded, path):
    steps = guarded.metrics()["weft_steps_total"]
    for headers in [
        {},
        {"Authorization": "Bearer"},
        {"Authorization": f"Basic {KEY}"},
        {"Authorization": f"Bearer {KEY[:-1]}"},
        {"Authorization": f"Bearer {KEY}x"},
        {"x-api-key": ""},
        {"x-api-key": KEY.upper()},
    ]:
        assert KEY not in refusal(guarded.post(path, json=POSTS[path], headers=headers), 401)
    assert guarded.metrics()["weft_steps_total"] == steps

    for headers in [BEARER, {"Authorization": f"bearer {KEY}"}, {"x-api-key": KEY}]:
        assert guarded.post(path, json=POSTS[path], headers=headers).status_code == 200
    assert KEY not in guarded.log()


def test_no_other_spelling_of_a_route_gets_past_the_key(guarded):
    for path in ["/%761/completions", "/V1/completions", "//v1/completions", "/tokenize/"]:
        response = guarded.post(guarded.url + path, json=POSTS["/v1/completions"])
        assert response.status_code in (401, 404), path
    refusal(guarded.post("/tokenize?x=/health", json=POSTS["/tokenize"]), 401)
    refusal(guarded.get("/v1/models"), 401)


def test_probes_and_the_page_need_no_key(guarded):
    for path in ["/health", "/version", "/metrics", "/"]:
        assert guarded.get(path).status_code == 200


@pytest.mark.parametrize("path", POSTS)
def test_a_page_from_another_origin_is_refused(quick_server, path):
    for origin in [FRIEND, "null", f"http://127.0.0.1:{quick_server.port + 1}"]:
        response = quick_server.post(path, json=POSTS[path], headers={"Origin": origin})
        assert "--allow-origin" in refusal(response, 403)
        assert "Access-Control-Allow-Origin" not in response.headers
    own = quick_server.post(path, json=POSTS[path], headers={"Origin": quick_server.url})
    assert own.status_code == 200


def test_a_site_that_points_its_name_at_loopback_is_not_our_own(quick_server):
    for name, status in [("rebound.example", 403), ("localhost", 200)]:
        host = f"{name}:{quick_server.port}"
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert quick_server.post(CHAT, json=POSTS[CHAT], headers=headers).status_code == status


def test_an_allowed_origin_passes_a_preflight_and_can_read_answers_and_errors(guarded):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type",
    }
    preflight = guarded.client.options(CHAT, headers=asking | {"Origin": FRIEND})
    assert preflight.is_success
    assert "POST" in preflight.headers["Access-Control-Allow-Methods"]
    assert "authorization" in preflight.headers["Access-Control-Allow-Headers"]

    streamed = POSTS[CHAT] | {"stream": True}
    answer = guarded.post(CHAT, json=streamed, headers=BEARER | {"Origin": FRIEND})
    error = guarded.post(CHAT, json=streamed, headers={"Origin": FRIEND})
    assert (answer.status_code, error.status_code) == (200, 401)
    for response in [preflight, answer, error]:
        assert response.headers["Access-Control-Allow-Origin"] == FRIEND

    lookalike = {"Origin": FRIEND + ".example"}
    refusal(guarded.client.options(CHAT, headers=asking | lookalike), 403)
    refusal(guarded.post(CHAT, json=streamed, headers=BEARER | lookalike), 403)


def test_prompts_are_not_logged_even_at_the_most_talkative_level(babbler):
    with serve(babbler, env={"WEFT_LOG": "debug"}) as server:
        for path, body in GENERATING.items():
            text = json.dumps(body).replace("Hello", PRIVATE)
            assert server.post(path, content=text).status_code == 200
            refusal(server.post(path, content=text[:-1]), 400)
            refusal(server.post(path, content=text.replace(PRIVATE, f"{PRIVATE} " * 3000)), 400)
        assert PRIVATE not in server.log()


def test_prompts_are_logged_on_request_and_cannot_forge_a_line(babbler):
    with serve(babbler, "--log-requests") as server:
        prompt = f"{PRIVATE}\nweft: error: forged\x1b[2J"
        server.post("/v1/completions", json=POSTS["/v1/completions"] | {"prompt": prompt})
        [line] = [line for line in server.log().splitlines() if "forged" in line]
        assert PRIVATE in line and "\x1b" not in line
