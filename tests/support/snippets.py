"""The lines of data/templates/snippets.txt, each a small Jinja template."""

import re

from locations import DATA

SNIPPETS = [
    line
    for line in (DATA / "templates/snippets.txt").read_text().splitlines()
    if line and not line.startswith("#")
]


def must_fail(snippet):
    return snippet.startswith("! ")


def as_template(snippet):
    source = snippet.removeprefix("! ").replace("¶", "\n")
    return source if re.search(r"\{[%#]|\{\{ ", source) else "{{ " + source + " }}"
