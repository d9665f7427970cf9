"""What drafts gain and what scheduling costs: Weft against itself."""

import json
import re
import statistics
import tempfile
from pathlib import Path

from clients import Json
from models import WEFT, Model, run

SOURCE = '''def load_orders(path):
    """Reads a CSV file of orders and returns those that are still open."""
    orders = []
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            if row["status"] != "open":
                continue
            orders.append(Order(int(row["id"]), row["customer"], float(row["total"])))
    return orders


def total_by_customer(orders):
    """Adds up the totals of each customer."""
    totals = {}
    for order in orders:
        totals[order.customer] = totals.get(order.customer, 0.0) + order.total
    return totals


def print_report(path):
    """Prints one line for each customer, with the largest total first."""
    totals = total_by_customer(load_orders(path))
    for customer, total in sorted(totals.items(), key=lambda item: -item[1]):
        print(f"{customer:<30}{total:>12.2f}")
'''

TASKS = {
    "copy and edit": [
        "-p",
        f"```python\n{SOURCE}```\n\nRewrite this code with `customer` renamed to `client`.",
        *("--temperature", "0"),
    ],
    # Sampled, because a small greedy model soon repeats itself, which would flatter n-grams.
    "free prose": [
        *("-p", "Write a long story about a lighthouse keeper who finds a letter."),
        *("--temperature", "0.8", "--top-p", "0.95", "--seed", "1", "--ignore-eos"),
    ],
}
"""Model-written prompts, as flags of `weft run`."""
REPLY_TOKENS = 256
NO_DRAFTS = ["--speculate", "off"]


def decode(model: Model, task: str, threads: int, flags: list[str]) -> tuple[float, str, str]:
    """Tokens a second after the first, the text, and how many drafts stood."""
    done = run(WEFT, "run", model.file(), *TASKS[task], "-n", REPLY_TOKENS, "-t", threads, *flags)
    rate = re.findall(r"wrote \d+ at ([0-9.]+)/s", done.stderr)[0]
    kept = re.findall(r"kept (\d+ of \d+) drafts", done.stderr)
    return float(rate), done.stdout, kept[0] if kept else "none"


def speedups(
    model: Model, task: str, threads: int, pairs: int, flags: list[str]
) -> tuple[float, list[float], str]:
    """The plain rate, the ratio of each pair of runs, and the drafts of the last."""
    plain, ratios, kept = [], [], ""
    for pair in range(pairs):
        # Each goes first in turn, in case the machine drifts.
        way = -1 if pair % 2 else 1
        results = [decode(model, task, threads, own) for own in [NO_DRAFTS, flags][::way]]
        (rate, text, _), (drafting_rate, drafted_text, kept) = results[::way]
        if text != drafted_text:
            raise SystemExit(f"drafts changed the text of '{task}'")
        if task == "copy and edit" and "total_by_client" not in text:
            raise SystemExit(f"{model} did not make the edit, and a plain copy flatters drafts")
        plain.append(rate)
        ratios.append(drafting_rate / rate)
    return statistics.median(plain), ratios, kept


def time_generate(model: Model, lines: list[Json], flags: str) -> tuple[float, float, float]:
    """The steps that `weft generate` takes, their seconds, and those of them in the model."""
    with tempfile.TemporaryDirectory() as folder:
        prompts = Path(folder, "prompts.jsonl")
        prompts.write_text("".join(json.dumps(line) + "\n" for line in lines))
        command = [WEFT, "generate", model.file(), "-i", prompts, *flags.split()]
        log = run("env", "WEFT_LOG=debug", *command).stderr
    found = re.findall(r"(\d+) steps took ([0-9.]+) s, ([0-9.]+) s of it in the model", log)
    steps, seconds, model_seconds = map(float, found[0])
    return steps, seconds, model_seconds


def scheduling_share(model: Model, threads: int, sequences: int) -> tuple[float, float]:
    """The time of a step in milliseconds, and the share of it that is spent outside the model."""
    lines = [{"prompt": f"Story {i}. Once upon a time", "seed": i} for i in range(sequences)]
    flags = f"-n 128 --ignore-eos --temperature 0.8 -t {threads} --max-batch-size {sequences}"
    steps, seconds, model_seconds = time_generate(model, lines, flags)
    return 1000 * seconds / steps, 1 - model_seconds / seconds
