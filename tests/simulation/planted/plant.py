"""Copies idem's headers with the bugs of bugs.toml written in, each behind a switch.

Usage: plant.py <include folder> <output folder>
"""

import json
import re
import shutil
import sys
import tomllib
from pathlib import Path

LAYERS = ("core", "protocol", "policies")


def pattern_of(at: str) -> re.Pattern[str]:
    def loosely(text: str) -> str:
        return r"\s*".join(map(re.escape, re.findall(r"\w+|\S", text)))

    before, expression, after = map(loosely, re.split("[«»]", at))
    return re.compile(rf"{before}\s*({expression})\s*{after}")


def plant(headers: dict[Path, str], number: int, name: str, bug: dict[str, str]) -> None:
    pattern = pattern_of(bug["at"])
    places = [(path, match) for path, text in headers.items() for match in pattern.finditer(text)]
    if len(places) != 1:
        sys.exit(f"bugs.toml: [{name}]: {bug['at']} must occur once in the headers, but occurs {len(places)} times")
    path, match = places[0]
    switch = f"(::idem::sim::planted({number}) ? ({bug['wrong']}) : ({match[1]}))"
    headers[path] = headers[path][: match.start(1)] + switch + headers[path][match.end(1) :]


def main(include: Path, output: Path) -> None:
    bugs = tomllib.loads(Path(__file__).with_name("bugs.toml").read_text(encoding="utf-8"))
    headers = {
        path.relative_to(include): path.read_text(encoding="utf-8")
        for layer in LAYERS
        for path in (include / "idem" / layer).rglob("*.hpp")
    }
    for number, (name, bug) in enumerate(bugs.items()):
        plant(headers, number, name, bug)

    shutil.rmtree(output, ignore_errors=True)
    for path, text in headers.items():
        (output / path).parent.mkdir(parents=True, exist_ok=True)
        (output / path).write_text(text, encoding="utf-8")
    rows = (f"Bug{{{json.dumps(name)}, {json.dumps(bug['breaks'])}}},\n" for name, bug in bugs.items())
    (output / "bugs.inc").write_text("".join(rows), encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
