import json
import shutil

import pytest
from api_clients import ReferenceText
from reciter import TEMPLATE, save_reciter
from serving import serve


@pytest.fixture(scope="session")
def server(smollm2):
    with serve(smollm2) as running:
        yield running


@pytest.fixture(scope="session")
def quick_server(babbler):
    with serve(babbler) as running:
        yield running


@pytest.fixture(scope="session")
def long_babbler(babbler, tmp_path_factory):
    """With a context so long that a reply which fills it does not end while a test watches."""
    folder = shutil.copytree(babbler, tmp_path_factory.mktemp("long") / "babbler")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 1 << 17}))
    return folder


@pytest.fixture(scope="session")
def reciter(babbler, tmp_path_factory):
    return save_reciter(babbler, tmp_path_factory.mktemp("reciter"))


@pytest.fixture(scope="session")
def tool_server(reciter):
    with serve(reciter, "--chat-template", TEMPLATE) as running:
        yield running


@pytest.fixture(scope="session")
def plain_text(babbler):
    return ReferenceText(babbler)


@pytest.fixture(scope="session", params=["smollm2", "reciter"])
def talker(request):
    """A server whose replies end, its reference, and a word it says when asked about France."""
    folder = request.getfixturevalue(request.param)
    if request.param == "smollm2":
        yield request.getfixturevalue("server"), ReferenceText(folder), "Paris"
    else:
        with serve(folder) as running:
            yield running, ReferenceText(folder), "sky"


@pytest.fixture(scope="session")
def tool_text(reciter):
    return ReferenceText(reciter, TEMPLATE)
