"""--config, the flags that override it, and the settings that `weft info` prints."""

import re

import pytest
import yaml
from command_line import attempt, refusal, weft, weft_json
from locations import ROOT
from tiny_models import BASE
from transformers import AutoConfig, AutoModelForCausalLM

MANUAL = (ROOT / "docs" / "configuration.md").read_text()
FILE = {
    "max_batch_size": 3,
    "max_num_tokens": 100,
    "max_seq_len": 200,
    "dtype": "float32",
    "kv_cache_config": {
        "dtype": "int8",
        "max_attention_window": [64],
        "host_cache_size": 1000,
        "disk_cache_path": "from-file",
        "disk_cache_size": 2000,
    },
    "speculative_config": {
        "decoding_type": "DraftTarget",
        "speculative_model": "small",
        "max_draft_len": 2,
    },
}


@pytest.fixture
def write(tmp_path):
    def write_file(contents):
        path = tmp_path / "settings.yaml"
        path.write_text(contents if isinstance(contents, str) else yaml.safe_dump(contents))
        return path

    return write_file


def flat(settings):
    result = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            result |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            result[name] = value
    return result


def printed(*arguments, **options):
    return weft("info", *arguments, **options).out.split("\n\n")[1]


def resolved(*arguments, **options):
    return flat(yaml.safe_load(printed(*arguments, **options)))


def test_info_prints_the_file_over_the_defaults_in_a_form_that_reads_back(write):
    assert resolved("--config", write(FILE)) == resolved() | flat(FILE)
    text = printed("--config", write(FILE))
    assert printed("--config", write(text)) == text


NO_DISK = {"kv_cache_config.disk_cache_path": None, "kv_cache_config.disk_cache_size": 0}


@pytest.mark.parametrize(
    ("flag", "changes"),
    [
        ("--max-batch-size=64", {"max_batch_size": 64}),
        ("--max-num-tokens=512", {"max_num_tokens": 512}),
        ("--max-seq-len=0", {"max_seq_len": 0}),
        ("--dtype=auto", {"dtype": "auto"}),
        ("--kv-cache-dtype=auto", {"kv_cache_config.dtype": "auto"}),
        ("--max-attention-window=8,16, 32", {"kv_cache_config.max_attention_window": [8, 16, 32]}),
        ("--disk-cache=other", {"kv_cache_config.disk_cache_path": "other"}),
        ("--disk-cache-size=512M", {"kv_cache_config.disk_cache_size": 512 << 20}),
        ("--disk-cache-size=0", NO_DISK),
        (
            "--no-prefix-reuse",
            {"kv_cache_config.enable_block_reuse": False, "kv_cache_config.host_cache_size": 0}
            | NO_DISK,
        ),
        (
            "--speculate=ngram",
            {
                "speculative_config.decoding_type": "NGram",
                "speculative_config.speculative_model": None,
            },
        ),
        ("--draft-model=other", {"speculative_config.speculative_model": "other"}),
        ("--max-draft-len=15", {"speculative_config.max_draft_len": 15}),
    ],
)
def test_a_flag_overrides_the_file_from_either_side_and_leaves_the_rest(flag, changes, write):
    expected = resolved() | flat(FILE) | changes
    assert resolved(flag, "--config", write(FILE)) == expected
    assert resolved("--config", write(FILE), flag) == expected


def test_flags_switch_drafts_off_and_on(write):
    assert resolved("--config", write(FILE), "--speculate", "off")["speculative_config"] is None
    settings = resolved("--config", write("speculative_config: null"), "--draft-model", "small")
    assert settings["speculative_config.decoding_type"] == "DraftTarget"


def test_a_disk_cache_named_by_flag_takes_ten_gibibytes():
    assert resolved("--disk-cache", "kv")["kv_cache_config.disk_cache_size"] == 10 << 30


def test_a_flag_may_complete_what_the_file_leaves_open(write):
    path = write("kv_cache_config: {disk_cache_size: 1G}")
    assert "--disk-cache" in refusal("info", "--config", path)
    assert resolved("--config", path, "--disk-cache=kv")["kv_cache_config.disk_cache_size"] == 2**30


def test_a_tilde_is_the_home_folder(write, tmp_path):
    path = write("kv_cache_config: {disk_cache_path: ~/kv, disk_cache_size: 1e9}")
    for arguments in [("--config", path), ("--disk-cache=~/kv",)]:
        settings = resolved(*arguments, env={"HOME": str(tmp_path)})
        assert settings["kv_cache_config.disk_cache_path"] == f"{tmp_path}/kv"


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--max-attention-window", "8,"], 2, "--max-attention-window"),
        (["--max-attention-window", "0"], 1, "at least 1"),
        (["--disk-cache-size", "lots"], 2, "512M"),
        (["--disk-cache-size", "1G"], 1, "--disk-cache"),
        (["--disk-cache", "kv", "--no-prefix-reuse"], 1, "--no-prefix-reuse"),
        (["--speculate", "eagle"], 2, "off or ngram"),
        (["--speculate", "off", "--draft-model", "small"], 2, "excludes"),
        (["--kv-cache-dtype", "q4"], 1, "auto or int8"),
        (["--config", "absent.yaml"], 1, "cannot read absent.yaml"),
    ],
)
def test_a_bad_flag_is_named_before_the_model_is_looked_for(flags, status, message):
    assert message in refusal("run", "./absent.gguf", "-p", "Hi", *flags, status=status)


@pytest.mark.parametrize("command", ["run", "generate", "perplexity", "info", "bench"])
def test_every_command_that_loads_a_model_reads_the_file_first(command, write):
    path = write("dtype: auto\nmax_seq_length: 5\n")
    message = refusal(command, "./absent.gguf", "--config", path)
    assert message.endswith(f"{path}:2: unknown key 'max_seq_length'; the nearest is max_seq_len")


def test_the_file_may_be_a_pipe():
    assert resolved("--config", "/dev/stdin", stdin=b"max_seq_len: 9")["max_seq_len"] == 9


def test_a_file_written_for_tensorrt_llm_runs_with_a_warning_for_each_idle_key(babbler, write):
    path = write(
        "tensor_parallel_size: 1\n"
        "guided_decoding_backend: xgrammar\n"
        "cuda_graph_config: {padding_enabled: true, batch_sizes: [1, 2, 256]}\n"
        "kv_cache_config: {free_gpu_memory_fraction: 0.1}\n"
    )
    arguments = ["run", babbler, "-p", "Hi", "-n", 4]
    result = weft(*arguments, "--config", path)
    assert result.out == weft(*arguments).out
    assert re.findall(r"warning: \S+:(\d): (.*)", result.err) == [
        ("2", "guided_decoding_backend has no effect in Weft"),
        ("3", "padding_enabled is now enable_padding"),
    ]


def test_windows_from_the_file_or_the_flag_change_the_scores_alike(babbler, write):
    def score(*flags):
        text = ["-f", ROOT / "LICENSE", "-c", 64, "--chunks", 1]
        return weft_json("perplexity", babbler, *text, *flags)["perplexity"]

    path = write("kv_cache_config: {max_attention_window: 8}")
    assert score("--config", path) == score("--max-attention-window", 8) != score()
    assert score("--config", path, "--max-attention-window", 64) == score()


def plan_rows(*arguments):
    """The rows of each paragraph that follows the settings."""
    paragraphs = weft("info", *arguments).out.split("\n\n")[2:]
    return [{row[:14].strip(): row[14:] for row in text.splitlines()} for text in paragraphs]


def mebibytes(text):
    return int(re.search(r"(\d+) MiB", text)[1])


def test_info_gives_the_slots_of_each_layer_group(smollm2, write):
    path = write("kv_cache_config: {max_attention_window: [128, 128, 8192], tokens_per_block: 64}")
    model, _ = plan_rows(smollm2, "--config", path, "--max-seq-len", 4096, "--no-prefix-reuse")
    # A layer's block is 64 tokens of K and V for 3 heads of 64 in 2 bytes, which is 48 KiB.
    assert model["full"] == "10 layers, 64 slots of 480 KiB: 30 MiB"
    # 128 tokens lie in at most three blocks.
    assert model["window 128"] == "20 layers, 3 slots of 960 KiB: 3 MiB"
    assert model["cache"].endswith("one full context needs 33 MiB")


def rows_of_tiny(family, folder, **settings):
    config = AutoConfig.for_model(family, **BASE | settings)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return plan_rows(folder)[0]


def test_info_tells_layers_of_different_shapes_apart(tmp_path):
    rows = rows_of_tiny(
        "gemma4_text",
        tmp_path,
        num_hidden_layers=4,
        layer_types=["sliding_attention", "sliding_attention", "full_attention", "full_attention"],
        sliding_window=40,
        head_dim=32,
        global_head_dim=64,
        num_kv_shared_layers=1,
        hidden_size_per_layer_input=0,
    )
    assert rows["shape"] == (
        "4 layers, 128 wide, 4 heads (2 KV) of 32 in 2 layers, 4 heads (2 KV) of 64 in 1 layer, "
        "4 heads (2 KV, borrowed) of 64 in 1 layer, vocabulary of 301"
    )
    assert rows["window 40"].startswith("2 layers, ")
    assert rows["full"] == "1 layer, 64 slots of 16 KiB: 1 MiB"


def test_info_shows_recurrent_layers(tmp_path):
    rows = rows_of_tiny(
        "qwen3_5_text",
        tmp_path,
        num_hidden_layers=3,
        layer_types=["linear_attention", "linear_attention", "full_attention"],
        head_dim=64,
        linear_num_key_heads=2,
        linear_num_value_heads=6,
        linear_key_head_dim=32,
        linear_value_head_dim=16,
    )
    assert "6 recurrent heads of 32 by 16 in 2 layers, 4 heads (2 KV) of 64 in 1 " in rows["shape"]
    assert rows["recurrent"].startswith("2 layers, ")


def test_info_counts_the_draft_model_in_the_memory_needed(smollm2, babbler):
    _, alone = plan_rows(babbler)
    model, draft, total = plan_rows(babbler, "--draft-model", smollm2)
    assert (model["model"], draft["draft model"]) == (str(babbler), str(smollm2))
    assert draft["full"] == "30 layers, 64 slots of 720 KiB: 45 MiB"
    share = mebibytes(draft["weights"]) + mebibytes(draft["buffers"]) + 45
    added = mebibytes(total["memory needed"]) - mebibytes(alone["memory needed"])
    assert added == pytest.approx(share, abs=2)  # Each figure is rounded.


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda p: p.name)
def test_an_example_reads_without_a_warning(path):
    result = attempt("info", "--config", path)
    assert (result.status, result.err) == (0, "")


def test_the_manual_gives_every_key_with_its_default():
    documented = {}
    for section in MANUAL.split("\n### ")[1:]:
        prefix = section.split("`")[1] + "." if section.startswith("`") else ""
        for key, default in re.findall(r"^\| `(\w+)` \| `(.+?)` \|", section, re.MULTILINE):
            documented[prefix + key] = yaml.safe_load(default)
    assert documented == resolved()
