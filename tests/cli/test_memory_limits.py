"""Under a limit on memory, `weft` gives the same answer or one clear line, and is never killed."""

import re

import pytest
from command_line import ASK, attempt, error_of, refusal, weft
from scarcity import memory_cgroup


def outcome(result, answer):
    if result.status != 0:
        assert re.search("not enough memory|out of memory|allocate memory", error_of(result))
        assert "download" not in result.err
        return "refused"
    assert result.out == answer
    assert ("run from the file" in result.err) == (" mapped, " in result.err)
    return "mapped" if " mapped, " in result.err else "repacked"


# An address-space limit also counts the mapped file and the libraries.
@pytest.mark.parametrize(
    ("resource", "mebibytes"), [("data", range(20, 520, 25)), ("as", range(100, 900, 40))]
)
def test_as_memory_grows_a_model_is_refused_then_mapped_then_repacked(resource, mebibytes, smollm2):
    command = ["run", smollm2, "--raw", *ASK, "--threads", 2]
    answer = weft(*command).out
    stages = ["refused", "mapped", "repacked"]
    outcomes = [
        outcome(attempt(*command, wrapper=["prlimit", f"--{resource}={limit << 20}"]), answer)
        for limit in mebibytes
    ]
    assert outcomes == sorted(outcomes, key=stages.index), dict(
        zip(mebibytes, outcomes, strict=True)
    )
    assert set(outcomes) == set(stages)


def test_a_cgroups_limit_is_kept(smollm2):
    command = ["run", smollm2, "--raw", *ASK, "--threads", 2]
    answer = weft(*command).out
    outcomes = []
    for mebibytes in [48, 200, 500]:
        with memory_cgroup(mebibytes << 20) as wrapper:
            outcomes.append(outcome(attempt(*command, wrapper=wrapper), answer))
    assert outcomes == ["refused", "mapped", "repacked"]


def test_a_context_that_was_asked_for_is_never_shortened_to_fit(smollm2):
    limit = ["prlimit", f"--data={200 << 20}"]
    assert "warning: memory holds a context of" in weft("run", smollm2, *ASK, wrapper=limit).err
    error = refusal("run", smollm2, *ASK, "--max-seq-len", 8192, wrapper=limit)
    assert re.search("not enough memory.*8192 tokens.*--max-seq-len", error)
