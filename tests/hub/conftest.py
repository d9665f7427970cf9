"""A mock hub with one repository, and a user of it."""

import socket

import pytest
from hub_user import MODEL, REPO, UNWANTED, User
from mock_hub import MockHub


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
