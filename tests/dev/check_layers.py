"""Fails if a header under include/idem includes one from a layer that it must not know."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2] / "include" / "idem"

# What each layer may include besides itself. Every folder not named here is an adapter.
BELOW: dict[str, set[str]] = {
    "core": set(),
    "store": {"core"},
    "stores": {"core", "store"},
    "protocol": {"core", "store"},
    "policies": {"core", "store", "protocol"},
    "adapters": {"core", "store", "protocol", "policies"},
    "testing": {"core", "store", "protocol", "policies", "stores", "adapters"},
    "idem.hpp": {"core", "store", "protocol", "policies", "stores", "adapters"},
}


def layer_of(header: str) -> str:
    first = header.split("/")[0]
    return first if first in BELOW else "adapters"


def faults_in(header: str) -> list[str]:
    text = (ROOT / header).read_text(encoding="utf-8")
    own = layer_of(header)
    faults = [
        f"{header}: {own} must not include <idem/{other}>"
        for other in re.findall(r"^\s*#\s*include <idem/(.+?)>", text, re.MULTILINE)
        if layer_of(other) not in BELOW[own] | {own}
    ]
    if re.search(r'^\s*#\s*include "', text, re.MULTILINE):
        faults.append(f"{header}: write includes as <idem/...>, so that their layer shows")
    return faults


def main() -> None:
    headers = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.rglob("*.hpp"))
    faults = [fault for header in headers for fault in faults_in(header)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
