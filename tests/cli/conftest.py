import shutil

import pytest


@pytest.fixture
def folder(babbler, tmp_path):
    """A copy that a test may spoil."""
    yield shutil.copytree(babbler, tmp_path / "model")
    shutil.rmtree(tmp_path / "model")
