"""Checks the manual: its C++ comes from files that the build compiles, and its links resolve.

Usage: check_docs.py <project folder> <compile_commands.json>
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

FENCE = re.compile(r"^[ \t]*(`{3,})[ \t]*([^\s`]*)[^\n]*\n(.*?)^[ \t]*\1[ \t]*$", re.MULTILINE | re.DOTALL)
INCLUDE = re.compile(r'^\s*#\s*include ["<](.+?)[">]', re.MULTILINE)
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^]]+\]:\s+(\S+)", re.MULTILINE)


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def unindented(code: str) -> str:
    """Starts and ends with a newline, so that only whole lines can match."""
    return "\n" + "".join(line.strip() + "\n" for line in code.strip().splitlines())


def compiled_files(root: Path, database: Path) -> set[Path]:
    """The build's sources and whatever they include of the project, which unfolds unity builds too."""
    waiting = [Path(entry["file"]) for entry in json.loads(read(database))]
    found: set[Path] = set()
    while waiting:
        path = waiting.pop().resolve()
        if path in found or not path.is_file():
            continue
        found.add(path)
        folders = [path.parent, *(root / name for name in ("include", "tests", "examples", "benchmarks"))]
        waiting += [folder / name for name in INCLUDE.findall(read(path)) for folder in folders]
    return found


def prose_of(page: Path) -> str:
    """The page without its code blocks, with line numbers kept."""
    return FENCE.sub(lambda block: "\n" * block[0].count("\n"), read(page))


def anchors_of(page: Path) -> set[str]:
    """The fragments that GitHub gives to a page's headings."""
    seen: Counter[str] = Counter()
    anchors = set()
    for heading in re.findall(r"^#+ +(.+?) *$", prose_of(page), re.MULTILINE):
        slug = re.sub(r"\]\(.*?\)|[^\w\- ]", "", heading.lower()).replace(" ", "-")
        anchors.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
        seen[slug] += 1
    return anchors


def line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def snippet_faults(page: Path, code: str) -> Iterator[str]:
    for block in FENCE.finditer(read(page)):
        if block[2].lower() in ("cpp", "c++", "cxx") and unindented(block[3]) not in code:
            stray = [line.strip() for line in block[3].splitlines() if unindented(line) not in code]
            why = f"none has the line: {stray[0]}" if stray else "none has these lines in a row"
            yield f"{page}:{line_of(block)}: this code is not from a compiled file; {why}"


def link_faults(page: Path) -> Iterator[str]:
    for link in LINK.finditer(re.sub(r"`[^`\n]*`", "", prose_of(page))):
        address = link[1] or link[2]
        if re.match(r"[a-z]+:", address):
            continue
        name, _, anchor = unquote(address).partition("#")
        target = page.parent / name if name else page
        if not target.exists():
            yield f"{page}:{line_of(link)}: there is no file {name}"
        elif anchor and target.suffix == ".md" and anchor not in anchors_of(target):
            yield f"{page}:{line_of(link)}: {target.name} has no heading for #{anchor}"


def faults_of(root: Path, database: Path) -> list[str]:
    code = "\0".join(unindented(read(path)) for path in compiled_files(root, database))
    pages = [page for place in ("*.md", "docs/**/*.md", "examples/**/*.md") for page in sorted(root.glob(place))]
    return [fault for page in pages for fault in (*snippet_faults(page, code), *link_faults(page))]


if __name__ == "__main__":
    sys.exit("\n".join(faults_of(Path(sys.argv[1]), Path(sys.argv[2]))) or None)
