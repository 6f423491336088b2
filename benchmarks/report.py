"""Turns the benchmarks' samples into tables: medians, spread, and the ratio to the best peer."""

import argparse
import os
import platform
import re
import sys
from pathlib import Path

import chart
from results import Work, parse, times

PARTS = ["memory", "policies", "redis", "postgres", "mariadb", "mysql", "sqlite", "http", "compile", "scale"]

Table = list[list[str]]


def comparison(work: Work) -> list[str]:
    peer = work.best_peer
    return [work.title, str(work.own), peer or "", str(work.figures[peer]) if peer else "", times(work.ratio)]


def comparisons(works: list[Work]) -> Table:
    return [["Work", "idem", "Against", "Its cost", "Ratio"], *map(comparison, works)]


def targets(works: list[Work]) -> Table:
    rows = [
        [*comparison(w), times(w.limit), times(w.target.must_reach), times(w.target.goal), w.verdict]
        for w in works
        if w.target
    ]
    return [["Work", "idem", "Best peer", "Its cost", "Ratio", "Limit", "Must reach", "Goal", "Verdict"], *rows]


def matrix(corner: str, cells: dict[tuple[str, str], str]) -> Table:
    """Lays out cells that are keyed by row and column."""
    rows = list(dict.fromkeys(row for row, _ in cells))
    columns = list(dict.fromkeys(column for _, column in cells))
    return [[corner, *columns], *([row, *(cells.get((row, column), "") for column in columns)] for row in rows)]


def policies(works: list[Work]) -> Table:
    cells = {}
    for work in works:
        store, row = work.title.split(" / ")
        cells[row, store] = str(work.own)
        if work.best_peer:
            cells[row, work.best_peer] = str(work.figures[work.best_peer])
            cells[row, "Ratio"] = times(work.ratio)
    return matrix("Work", cells)


def fingerprints(works: list[Work]) -> Table:
    cells = {}
    for work in works:
        body, size = work.title.removeprefix("Fingerprint of ").split(": ")
        cells[body, size] = str(work.own)
    return matrix("Body", cells)


def section_of(work: Work) -> str:
    if work.target:
        return "targets"
    if " / " in work.name:
        return "policies"
    if work.name.startswith("Fingerprint of "):
        return "fingerprints"
    return "scale" if " rows" in work.name else "comparisons"


def markdown(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table)]
    rows = [table[0], ["-" * width for width in widths], *table[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def sections(works: list[Work]) -> dict[str, str]:
    layouts = dict(
        targets=targets, comparisons=comparisons, policies=policies, fingerprints=fingerprints, scale=comparisons
    )
    members = {name: [work for work in works if section_of(work) == name] for name in layouts}
    return {name: markdown(layout(members[name])) for name, layout in layouts.items() if members[name]}


def hardware(software: list[str]) -> str:
    cpu = dict(re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    model = cpu.get("model name", platform.machine())
    # A virtual machine may give one name to processors that are generations apart.
    if "cpu family" in cpu:
        model += f" (family {cpu['cpu family']}, model {cpu['model']})"
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    machine = f"{len(os.sched_getaffinity(0))} cores of {model}, {memory:.0f} GiB"
    return f"Measured on {machine}, {platform.freedesktop_os_release()['PRETTY_NAME']}.\n{'; '.join(software)}."


def filled(page: str, blocks: dict[str, str]) -> str:
    """The page with each block between its `<!-- name -->` and `<!-- /name -->`."""
    for name, block in blocks.items():
        before, start, rest = page.partition(f"<!-- {name} -->")
        _, end, after = rest.partition(f"<!-- /{name} -->")
        if not end:
            sys.exit(f"the page has no marks for '{name}'")
        page = f"{before}{start}\n\n{block}\n\n{end}{after}"
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="the folder that holds <part>.tsv")
    parser.add_argument("parts", nargs="*", help="by default, all that have samples")
    parser.add_argument("--write", type=Path, metavar="PAGE", help="fill in this page, and draw the chart beside it")
    arguments = parser.parse_args()

    files = [arguments.samples / f"{part}.tsv" for part in arguments.parts or PARTS]
    missing = [file.stem for file in files if not file.exists()]
    if len(missing) == len(files) or (missing and arguments.write):
        sys.exit(f"there are no samples yet of: {' '.join(missing)}")
    works, software = parse(line for file in files if file.exists() for line in file.read_text().splitlines())
    blocks = {"hardware": hardware(software), **sections(works)}
    print("\n" + "\n\n".join(blocks.values()))
    if arguments.write:
        page, picture = arguments.write, arguments.write.with_suffix(".svg")
        blocks["chart"] = f"![The ratios of the table below, as bars]({picture.name})"
        page.write_text(filled(page.read_text(encoding="utf-8"), blocks), encoding="utf-8")
        picture.write_text(chart.draw(works), encoding="utf-8")


if __name__ == "__main__":
    main()
