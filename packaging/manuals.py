"""manuals.py PROGRAM FOLDER writes man pages and shell completions from the program's --help."""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ENTRY = re.compile(r"^  (\S.*?)(?:(?: {2,}|\n {4,})(\S.*))?$", re.MULTILINE)


@dataclass
class Help:
    words: list[str]
    summary: str
    usage: str
    sections: dict[str, str]
    """By heading. Loose text has none."""

    @staticmethod
    def read(program: Path, *command: str) -> "Help":
        text = subprocess.check_output([program, *command, "--help"], text=True)
        summary, usage, rest = text.split("\n", 2)
        sections = {}
        for block in re.split(r"\n\n+", rest.strip()):
            heading, _, body = block.partition(":\n")
            sections[heading if body else ""] = body or block
        return Help([program.name, *command], summary, usage.removeprefix("Usage: "), sections)

    def entries(self, heading: str) -> list[tuple[str, str]]:
        return ENTRY.findall(self.sections.get(heading, ""))

    def flags(self) -> list[tuple[str, str]]:
        """Each long flag, with its description."""
        return [
            (flag, description)
            for heading in self.sections
            for term, description in self.entries(heading)
            for flag in term.split()[0].split(",")
            if flag.startswith("--")
        ]


def roff(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-")


def man_page(page: Help, version: str, others: list[Help]) -> str:
    name = "-".join(page.words)
    lines = [f'.TH {name.upper()} 1 "" "{version}"', ".SH NAME", roff(f"{name} - {page.summary}")]
    lines += [".SH SYNOPSIS", roff(page.usage)]
    for heading, body in page.sections.items():
        lines.append(f".SH {heading.upper()}" if heading else ".PP")
        if heading in ("", "Examples"):
            lines += [".nf", *(roff(line.strip()) for line in body.splitlines()), ".fi"]
            continue
        for term, description in page.entries(heading):
            lines += [".TP", rf"\fB{roff(term)}\fR", roff(description)]
    related = ["-".join(other.words) + "(1)" for other in others if other is not page]
    lines += [".SH SEE ALSO", roff(", ".join([*related, "/usr/share/doc/weft/docs"]))]
    return "\n".join(lines) + "\n"


def bash_completion(top: Help, commands: list[Help]) -> str:
    def flags(page: Help) -> str:
        return " ".join(flag for flag, _ in page.flags())

    name = top.words[0]
    cases = "".join(f"    {page.words[1]}) words='{flags(page)}' ;;\n" for page in commands)
    names = " ".join(page.words[1] for page in commands)
    return f"""_{name}() {{
  local words='{flags(top)}'
  case ${{COMP_WORDS[1]}} in
{cases}  esac
  if [[ $2 != -* ]]; then
    ((COMP_CWORD == 1)) && words='{names}' || words=
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _{name} {name}
"""


def zsh_completion(top: Help, commands: list[Help]) -> str:
    def offer(entries: list[tuple[str, str]]) -> str:
        return "offers=(" + " ".join(shlex.quote(":".join(entry)) for entry in entries) + ")"

    cases = "".join(f"  {page.words[1]}) {offer(page.flags())} ;;\n" for page in commands)
    return f"""#compdef {top.words[0]}
local -a offers
case $words[2] in
{cases}  *) {offer(top.flags())} ;;
esac
if [[ $PREFIX != -* ]]; then
  offers=()
  ((CURRENT == 2)) && {offer(top.entries("Subcommands"))}
fi
_describe argument offers || _files
"""


def fish_completion(top: Help, commands: list[Help]) -> str:
    start = f"complete -c {top.words[0]}"
    lines = [
        f"{start} -n __fish_use_subcommand -f -a {name} -d {shlex.quote(description)}"
        for name, description in top.entries("Subcommands")
    ]
    for page in [top, *commands]:
        condition = "" if page is top else f" -n '__fish_seen_subcommand_from {page.words[1]}'"
        for flag, description in page.flags():
            lines.append(f"{start}{condition} -l {flag[2:]} -d {shlex.quote(description)}")
    return "\n".join(lines) + "\n"


def main(program: Path, folder: Path) -> None:
    top = Help.read(program)
    commands = [Help.read(program, name) for name, _ in top.entries("Subcommands")]
    version = subprocess.check_output([program, "--version"], text=True).strip()
    files = {
        f"bash-completion/completions/{program.name}": bash_completion(top, commands),
        f"zsh/vendor-completions/_{program.name}": zsh_completion(top, commands),
        f"fish/vendor_completions.d/{program.name}.fish": fish_completion(top, commands),
    }
    for page in [top, *commands]:
        files[f"man/man1/{'-'.join(page.words)}.1"] = man_page(page, version, [top, *commands])
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
