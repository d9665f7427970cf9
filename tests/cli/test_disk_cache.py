"""What one process leaves in `--disk-cache` for the next."""

import signal

import pytest
from batches import LONG_PROMPT, SHORT, generate, jsonl, said
from command_line import attempt, weft
from safetensors.torch import load_file, save_file
from tiny_models import edit_json

REQUEST = jsonl({"prompt": LONG_PROMPT})


def ask(model, *flags, salt=None, **options):
    """The cached tokens and the reply of a process of its own."""
    [result] = generate(model, [{"prompt": LONG_PROMPT, "cache_salt": salt}], *flags, **options)
    return result["usage"]["cached_tokens"], said(result["choices"][0])


@pytest.fixture
def disk(tmp_path):
    return tmp_path / "cache"


@pytest.mark.parametrize(
    "flags",
    [[], ["--kv-cache-dtype", "int8"], ["--max-attention-window", "40,2048"]],
    ids=["plain", "int8", "windowed"],
)
def test_a_second_process_finds_the_prompt_on_disk(flags, babbler, disk):
    first, reply = ask(babbler, "--disk-cache", disk, *flags)
    second, again = ask(babbler, "--disk-cache", disk, *flags, "--threads", 1)
    assert (first, again) == (0, reply)
    assert second >= 96


def test_damaged_entries_miss_and_are_written_again(babbler, disk):
    _, reply = ask(babbler, "--disk-cache", disk)
    for number, entry in enumerate(sorted(disk.iterdir())):
        contents = entry.read_bytes()
        entry.write_bytes(contents[:-1] if number % 2 else contents[:-64] + bytes(64))
    assert ask(babbler, "--disk-cache", disk) == (0, reply)
    tokens, again = ask(babbler, "--disk-cache", disk)
    assert (tokens >= 96, again) == (True, reply)


def test_any_one_damaged_entry_leaves_the_reply_right(babbler, disk):
    _, reply = ask(babbler, "--disk-cache", disk)
    hits = []
    for entry in sorted(disk.iterdir()):
        entry.write_bytes(entry.read_bytes()[:-64] + bytes(64))
        tokens, again = ask(babbler, "--disk-cache", disk)
        assert again == reply
        hits.append(tokens)
    assert sorted(hits)[:3] == [0, 32, 64]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--dtype", "float32"], {}),
        (["--kv-cache-dtype", "int8"], {}),
        (["--quantize", "q8_0"], {}),
        (["--max-attention-window", 40], {}),
        ([], {"salt": "other"}),
    ],
    ids=["dtype", "kv-cache-dtype", "quantize", "window", "salt"],
)
def test_entries_made_with_other_settings_miss(flags, options, babbler, disk):
    ask(babbler, "--disk-cache", disk)
    assert ask(babbler, "--disk-cache", disk, *flags, **options) == ask(babbler, *flags, **options)


def test_entries_made_by_other_kernels_miss(babbler, disk):
    ask(babbler, "--disk-cache", disk, env={"WEFT_CPU_ISA": "portable"})
    if "portable" in weft("run", babbler, "-p", "a", "-n", 1).err:
        pytest.skip("this processor runs only the portable kernels")
    assert ask(babbler, "--disk-cache", disk) == ask(babbler)


def test_entries_miss_after_one_weight_or_one_setting_of_the_model_changes(folder, disk):
    _, before = ask(folder, "--disk-cache", disk)
    weights = {name: w.clone() for name, w in load_file(folder / "model.safetensors").items()}
    weights["model.layers.0.self_attn.v_proj.weight"][17, 23] += 1
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    tuned = ask(folder)
    assert tuned[1] != before
    assert ask(folder, "--disk-cache", disk) == tuned

    edit_json(folder / "config.json", rms_norm_eps=0.1)
    assert ask(folder, "--disk-cache", disk) == ask(folder) != tuned


def test_a_process_killed_inside_a_write_leaves_nothing_that_lasts(babbler, disk):
    # The kernel kills a process whose file reaches this limit.
    wrapper = ["prlimit", "--fsize=1000", "--core=0"]
    killed = attempt(
        "generate", babbler, *SHORT, "--disk-cache", disk, stdin=REQUEST, wrapper=wrapper
    )
    assert killed.status == -signal.SIGXFSZ
    [unfinished] = disk.iterdir()
    assert unfinished.stat().st_size == 1000

    _, reply = ask(babbler)
    assert ask(babbler, "--disk-cache", disk) == (0, reply)
    assert not unfinished.exists()
    tokens, again = ask(babbler, "--disk-cache", disk)
    assert (tokens >= 96, again) == (True, reply)


def test_a_full_disk_costs_only_a_warning_and_is_used_once_it_has_room(babbler, small_disk):
    flags = ["--disk-cache", small_disk.path / "cache"]
    _, reply = ask(babbler)
    small_disk.leave_free(12 << 10)  # One block, and part of another.
    log = weft("generate", babbler, *SHORT, *flags, stdin=REQUEST).err
    assert log.count("No space left on device") == 1
    assert [entry.suffix for entry in flags[1].iterdir()] == [".weft-kv"]
    small_disk.clear()
    assert ask(babbler, *flags)[1] == reply
    tokens, again = ask(babbler, *flags)
    assert (tokens >= 96, again) == (True, reply)
