"""The man pages and completions that the packages hold."""

import re
import subprocess
import sys

import pytest
from command_line import weft
from locations import BIN, ROOT


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    folder = tmp_path_factory.mktemp("share")
    script = ROOT / "packaging/manuals.py"
    subprocess.run([sys.executable, script, BIN / "weft", folder], check=True)
    return folder


@pytest.mark.parametrize("command", ["run", "serve", "generate", "bench"])
def test_a_man_page_has_every_word_of_the_help(share, command):
    page = (share / f"man/man1/weft-{command}.1").read_text()
    text = re.sub(r"\\(&|f[BR])", "", page).replace(r"\-", "-").replace(r"\e", "\\")
    help_text = re.sub(r"^(Usage: |\S.*:$)", "", weft(command, "--help").out, flags=re.MULTILINE)
    assert set(help_text.split()) <= set(text.split())


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("weft p", ["pull", "perplexity"]),
        ("weft serve model --al", ["--allow-origin"]),
        ("weft run model --al", []),
        ("weft run p", []),  # Bash then offers files.
    ],
)
def test_bash_completes_commands_and_their_own_flags(share, line, offers):
    script = """source "$1"; COMP_WORDS=($2); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _weft weft "${COMP_WORDS[-1]}"; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, "bash", share / "bash-completion/completions/weft", line]
    assert subprocess.check_output(command, text=True).split() == offers
