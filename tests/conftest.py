"""Fixtures for all the Python tests, and the table of measured figures that ends a run."""

import collections
import os

import pytest
from locations import REFUSED, TEST_ALL, smollm2_folder
from porting import NEEDS_TOOL
from scarcity import mounted_small_disk

os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
# On small matrices or a busy machine, the threads of torch mostly wait for one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# So that "auto" is the CPU. The tests of GPUs name their back end, and show it the devices again.
os.environ.setdefault("WEFT_TEST_CUDA_DEVICES", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["HIP_VISIBLE_DEVICES"] = ""

LEFT_OUT = "slow repeats did not run: WEFT_TEST_ALL=1 adds them"
_figures = {}


def _note(label, value):
    _figures[label] = max(value, _figures.get(label, value))
    return value


@pytest.fixture(scope="session")
def smollm2():
    return smollm2_folder()


@pytest.fixture(scope="session")
def babbler(tmp_path_factory):
    """A tiny model with a real vocabulary: quick to start, and swayed by every prompt token."""
    import torch
    from chat_tokenizer import VOCABULARY, save_chat_tokenizer
    from tiny_models import Recipe, save

    folder = tmp_path_factory.mktemp("babbler")
    # With tied embeddings, it would only repeat the prompt's last token.
    settings = {"vocab_size": VOCABULARY, "hidden_size": 64, "tie_word_embeddings": False}
    save(Recipe("llama", settings), folder, torch.bfloat16)
    save_chat_tokenizer(folder)
    return folder


@pytest.fixture
def small_disk(tmp_path_factory):
    with mounted_small_disk(tmp_path_factory.mktemp("disk")) as disk:
        yield disk


@pytest.fixture(scope="session")
def record():
    """Notes a figure for the closing table, which shows the largest under each label."""
    return _note


def pytest_collection_modifyitems(items):
    """The slow folders first, so that the workers end together."""
    items.sort(key=lambda item: item.path.parent.name not in ("gpu", "port", "reference"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("thorough") and not TEST_ALL:
        pytest.skip(LEFT_OUT)


def pytest_sessionfinish(session):
    if hasattr(session.config, "workeroutput"):  # One of pytest-xdist's processes.
        session.config.workeroutput["figures"] = _figures


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    for label, value in getattr(node, "workeroutput", {}).get("figures", {}).items():
        _note(label, value)


def pytest_terminal_summary(terminalreporter):
    if _figures:
        terminalreporter.section("measured")
    for label, value in _figures.items():
        terminalreporter.line(f"{value:>12.6g}  {label}")
    skipped = terminalreporter.stats.get("skipped", [])
    unrun = collections.Counter()
    for report in skipped:
        reason = report.longrepr[2]
        if REFUSED in reason:
            unrun[f"tests on real weights did not run: {REFUSED}"] += 1
        elif LEFT_OUT in reason:
            unrun[LEFT_OUT] += 1
        elif NEEDS_TOOL in reason:
            unrun[f"tests of porting did not run: {reason.partition(NEEDS_TOOL)[2]}"] += 1
    if unrun:
        terminalreporter.section("not tested", yellow=True)
    for line, count in unrun.items():
        terminalreporter.line(f"{count} {line}")
