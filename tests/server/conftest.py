import pytest
from serving import serve


@pytest.fixture(scope="session")
def server(smollm2):
    with serve(smollm2) as running:
        yield running


@pytest.fixture(scope="session")
def quick_server(babbler):
    with serve(babbler) as running:
        yield running
