"""Reads the benchmarks' samples, and holds idem against its best peer and its targets."""

import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Target:
    """Ratios of the best peer's cost to idem's."""

    must_reach: float
    goal: float


LIMIT = "limit"

TARGETS = {
    r"Memory, 10000 keys, .*": Target(1.2, 2),
    r"Memory, 2000000 keys, .*: replay": Target(1.3, 2),
    r"Memory, 2000000 keys, .*": Target(2, 3),
    r"Memory, 2000000 keys: bytes per record": Target(1, 1 / 0.75),
    r"Memory, 2000000 keys: worst pause": Target(1, 4),
    r"Redis, \d+ callers?: first call": Target(1.25, 2),
    r"Redis, \d+ callers?: replay": Target(2, 3),
    r"Redis, batches of 100: .*": Target(2, 3),
    r"(PostgreSQL|MariaDB|MySQL) transact, .*: first call": Target(1.3, 2),
    r"(PostgreSQL|MariaDB|MySQL) insert_many, .*": Target(8, 25),
    r"SQLite \w+, 16 threads: (first call|insert)": Target(3, 5),
    r"HTTP route, .*": Target(0.85, 0.95),
    r"Compiling, .*: including idem.hpp": Target(1 / 3, 1 / 2),
}


def decimals(value: float) -> int:
    """How many give three digits in all."""
    return 2 if value < 9.995 else 1 if value < 99.95 else 0


@dataclass
class Figure:
    """One contender's samples of one work."""

    unit: str
    samples: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def spread(self) -> float:
        """Half the range, as a share of the median."""
        return (max(self.samples) - min(self.samples)) / 2 / self.median

    def __str__(self) -> str:
        value, unit = self.median, self.unit
        if unit == "ns":
            for larger in ("µs", "ms", "s"):
                if value >= 999.5:
                    value, unit = value / 1000, larger
        spread = f" ±{self.spread:.0%}" if len(self.samples) > 1 else ""
        return f"{value:.{decimals(value)}f} {unit}{spread}"


@dataclass
class Work:
    name: str
    figures: dict[str, Figure] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return re.sub(r"\b\d{5,}\b", lambda number: f"{int(number[0]):,}", self.name)

    @property
    def own(self) -> Figure:
        return self.figures["idem"]

    @property
    def limit(self) -> float | None:
        """The ratio of the contender that does only the bare work, with none of idem's checks."""
        return self.ratio_of(LIMIT) if LIMIT in self.figures else None

    @property
    def best_peer(self) -> str | None:
        peers = [name for name in self.figures if name not in ("idem", LIMIT)]
        return min(peers, key=lambda name: self.figures[name].median) if peers else None

    def ratio_of(self, contender: str) -> float | None:
        """Above 1, the contender is ahead of the best peer."""
        peer = self.best_peer
        return self.figures[peer].median / self.figures[contender].median if peer else None

    @property
    def ratio(self) -> float | None:
        return self.ratio_of("idem")

    @property
    def target(self) -> Target | None:
        return next((target for pattern, target in TARGETS.items() if re.fullmatch(pattern, self.name)), None)

    @property
    def verdict(self) -> str:
        if self.target is None or self.ratio is None:
            return ""
        if self.ratio >= self.target.goal:
            return "goal met"
        return "reached" if self.ratio >= self.target.must_reach else "missed"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{decimals(ratio)}f}×"


def parse(lines: Iterable[str]) -> tuple[list[Work], list[str]]:
    """The works in the order of their first samples, and the software that the comment lines name."""
    works: dict[str, Work] = {}
    software: dict[str, None] = {}
    for line in lines:
        if line.startswith("# "):
            software[line[2:]] = None
            continue
        name, contender, value, unit = line.split("\t")
        works.setdefault(name, Work(name)).figures.setdefault(contender, Figure(unit)).samples.append(float(value))
    return list(works.values()), list(software)
